"""Makes the models that tests and benchmarks run, and asks `transformers` what they should say."""

import json
import runpy
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def smol(folder):
    """Exported with Optimum and quantised with ONNX Runtime, as the hub's own files are."""
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from optimum.exporters.onnx import main_export

    main_export(SMOL, folder, task="text-generation-with-past", do_validation=False)
    quantize_dynamic(f"{folder}/model.onnx", f"{folder}/model_quantized.onnx", weight_type=QuantType.QInt8)


def qwen(folder, gguf_path, tokenizer_folder):
    """The tiny Qwen3, in the other style of export on the hub: fused attention, with the weights in a second file."""
    from transformers import AutoConfig, GenerationConfig

    source = Path(gguf_path)
    config = AutoConfig.from_pretrained(source.parent, gguf_file=source.name)
    config.update({"head_dim": 32, "architectures": ["Qwen3ForCausalLM"]})
    loaded = AutoModelForCausalLM.from_pretrained(source.parent, gguf_file=source.name, config=config)
    model = AutoModelForCausalLM.from_config(config)
    model.load_state_dict(loaded.state_dict())
    model.generation_config = GenerationConfig(do_sample=True, temperature=0.6, top_p=0.95, top_k=20, eos_token_id=[151645, 151643])
    model.save_pretrained(folder)
    for name in ["tokenizer.json", "tokenizer_config.json"]:
        Path(folder, name).write_bytes(Path(tokenizer_folder, name).read_bytes())
    # In this process, where PyTorch has already loaded conda's C++ library rather than the system's older one.
    sys.argv[1:] = ["-i", folder, "-o", f"{folder}/onnx", "-p", "fp32", "-e", "cpu", "-c", f"{folder}/scratch"]
    runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__", alter_sys=True)


def smol_gguf(path):
    """The same weights for llama.cpp, whose conda package has no converter."""
    import gguf

    model, tokenizer = AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32), AutoTokenizer.from_pretrained(SMOL)
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_rope_freq_base(config.rope_theta)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    ids = range(config.vocab_size)
    writer.add_token_list(tokenizer.convert_ids_to_tokens(ids))
    writer.add_token_types([gguf.TokenType.CONTROL if id in tokenizer.added_tokens_decoder else gguf.TokenType.NORMAL for id in ids])
    writer.add_token_merges([" ".join(pair) for pair in json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    head_size = config.hidden_size // config.num_attention_heads
    for name, weight in model.named_parameters():
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring rows, and transformers the two halves of a head.
            weight = weight.reshape(-1, 2, head_size // 2, weight.shape[1]).transpose(1, 2).reshape(weight.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.detach().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()


def reference():
    """For each case on stdin, the prompt's ids and the logprobs of the given completion."""
    answers = []
    for group in json.load(sys.stdin):
        name = group["model"]
        model, tokenizer = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32), AutoTokenizer.from_pretrained(name)
        for case in group["cases"]:
            kwargs = case.get("chat_template_kwargs", {})
            prompt = tokenizer.apply_chat_template(case["messages"], tools=case.get("tools"), add_generation_prompt=True, **kwargs)
            completion = case["completion"]
            with torch.no_grad():
                logprobs = model(torch.tensor([prompt + completion])).logits[0, len(prompt) - 1 :].log_softmax(-1)
            answers.append({"prompt": prompt, "logprobs": [logprobs[step, id].item() for step, id in enumerate(completion)]})
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    {"smol": smol, "qwen": qwen, "smol-gguf": smol_gguf, "reference": reference}[sys.argv[1]](*sys.argv[2:])
