"""Makes the default model's ONNX graph, without weights, and the description of the models that it fits.

After `node scripts/setup.js models`, run: .cache/torch/bin/python scripts/model-graph.py
"""

import json
import re
import tempfile
from pathlib import Path

# First, so that conda's C++ library is loaded rather than the system's older one.
import torch  # isort: skip
import onnx
from huggingface_hub import snapshot_download
from onnx import TensorProto, helper, numpy_helper
from onnxruntime_genai.models.builder import create_model
from transformers import AutoConfig
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OUT = Path(__file__).parent.parent / "src/server/local-model"
# The settings that change the arithmetic.
SETTINGS = """model_type hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads head_dim
hidden_act rms_norm_eps vocab_size max_position_embeddings tie_word_embeddings attention_bias mlp_bias rope_theta""".split()
EMBEDDING = "model.embed_tokens.weight"


def export():
    source = snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])
    with tempfile.TemporaryDirectory() as folder:
        # Each node then reads one whole tensor of the checkpoint.
        plain = {"disable_qkv_fusion": True, "shared_embeddings": False}
        create_model(MODEL, source, folder, "fp32", "cpu", f"{folder}/scratch", hf_token="false", hf_remote=False, **plain)
        return onnx.load(f"{folder}/model.onnx", load_external_data=False)


def checkpoint_name(name):
    """What transformers calls the tensor that the builder calls `name`."""
    if name == "lm_head.MatMul.weight":
        return EMBEDDING
    if "final_norm" in name:
        return "model.norm.weight"
    return name.replace(".attn.", ".self_attn.").replace(".MatMul.", ".")


def detach_weights(graph):
    """Makes each weight an external file of its own, with its name and layout in the checkpoint. Returns their shapes."""
    weights = {tensor.name: list(tensor.dims) for tensor in graph.initializer if tensor.name.endswith(".weight")}
    shapes = {}
    for node in graph.node:
        for place, name in enumerate(node.input):
            if name not in weights:
                continue
            node.input[place] = checkpoint_name(name)
            shapes[node.input[place]] = weights[name]
            if node.op_type == "MatMul":
                # The builder stores matrices transposed. This is the same kernel, told that they are not.
                node.op_type, node.domain = "FusedMatMul", "com.microsoft"
                node.attribute.append(helper.make_attribute("transB", 1))
                shapes[node.input[place]] = weights[name][::-1]
    del graph.initializer[:]
    for name, shape in shapes.items():
        tensor = graph.initializer.add(name=name, dims=shape, data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
        tensor.external_data.add(key="location", value=name)
    return shapes


def compute_rotary_tables(graph, config):
    """The builder stores 2 MB of sines and cosines. The runtime works these out once, while it loads."""
    frequencies = LlamaRotaryEmbedding(config).inv_freq.numpy()
    nodes = [
        helper.make_node("Constant", [], ["rope.start"], value_float=0.0),
        helper.make_node("Constant", [], ["rope.end"], value_float=float(config.max_position_embeddings)),
        helper.make_node("Constant", [], ["rope.step"], value_float=1.0),
        helper.make_node("Constant", [], ["rope.axis"], value_ints=[1]),
        helper.make_node("Constant", [], ["rope.frequencies"], value=numpy_helper.from_array(frequencies)),
        helper.make_node("Range", ["rope.start", "rope.end", "rope.step"], ["rope.positions"]),
        helper.make_node("Unsqueeze", ["rope.positions", "rope.axis"], ["rope.column"]),
        helper.make_node("Mul", ["rope.column", "rope.frequencies"], ["rope.angles"]),
        helper.make_node("Cos", ["rope.angles"], ["cos_cache"]),
        helper.make_node("Sin", ["rope.angles"], ["sin_cache"]),
        *graph.node,
    ]
    del graph.node[:]
    graph.node.extend(nodes)


config, model = AutoConfig.from_pretrained(MODEL), export()
tensors = detach_weights(model.graph)
compute_rotary_tables(model.graph, config)
del model.graph.value_info[:]
(OUT / "smollm2-135m.onnx").write_bytes(model.SerializeToString())
description = {
    "config": {name: getattr(config, name) for name in SETTINGS} | {"rope_type": "default"},
    # Every layer has the same tensors.
    "tensors": {re.sub(r"\.\d+\.", ".N.", name): shape for name, shape in tensors.items()},
}
(OUT / "smollm2-135m.json").write_text(json.dumps(description, indent=2) + "\n")
