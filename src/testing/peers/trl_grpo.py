"""Three GRPO steps of a tiny random model, with Tokenloupe's logger.

usage: trl_grpo.py TOKENIZER OUT_DIR plain|unlogged|accumulated|sampler|tools|crash
Writes what the loss was given to OUT_DIR/loss-<process>.json, and leaves the log in OUT_DIR/run.
"""

import json
import os
import sys
from pathlib import Path

import torch
from datasets import Dataset
from tokenloupe_logger import log_grpo
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig
from trl import GRPOConfig, GRPOTrainer
from trl.chat_template_utils import qwen3_chat_template

tokenizer_folder, out, mode = sys.argv[1:]
torch.set_num_threads(1)
torch.manual_seed(0)
tokenizer = AutoTokenizer.from_pretrained(tokenizer_folder)
tokenizer.name_or_path = "HuggingFaceTB/SmolLM2-135M-Instruct"
eos = tokenizer.eos_token_id
shape = dict(hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2)
config = LlamaConfig(vocab_size=len(tokenizer), eos_token_id=eos, initializer_range=0.3, **shape)
AutoModelForCausalLM.from_config(config).save_pretrained(f"{out}/model-{os.getpid()}")
questions = ["Why does ice float?", "What do bees make from the nectar of flowers?", "Which planet is red?", "Hi"]
rows = Dataset.from_list([{"prompt": [{"role": "user", "content": q}], "answer": len(q)} for q in questions])


def parity(completion_ids, **_):
    return [float(ids[0] % 2) for ids in completion_ids]


def sometimes(completion_ids, **_):
    return [None if ids[0] % 3 == 0 else 1.0 for ids in completion_ids]


def rollout(prompts, trainer):
    """Scripted, in the form that vLLM's output takes: two turns, a missing logprob, and one reply cut short."""
    prompt_ids = [tokenizer.apply_chat_template(p, add_generation_prompt=True, return_dict=False) for p in prompts]
    ids = [[300 + i, 301, 400, 401, 302, 303 if i == 0 else eos] for i in range(len(prompts))]
    logprobs = [[-1.5, None, 0.0, 0.0, -0.25, -0.5] for _ in prompts]
    return {"prompt_ids": prompt_ids, "completion_ids": ids, "logprobs": logprobs, "env_mask": [[1, 1, 0, 0, 1, 1]] * len(ids)}


def add(a: int, b: int) -> int:
    """Adds two numbers.

    Args:
        a: The first.
        b: The second.
    """
    return a + b


seen = []


class Watched(GRPOTrainer):
    def _generate_single_turn(self, prompt_ids, *args, **kwargs):
        if mode != "tools":
            return super()._generate_single_turn(prompt_ids, *args, **kwargs)
        # Scripted, since a random model calls no tool.
        call = '<tool_call>\n{"name": "add", "arguments": {"a": 1, "b": 2}}\n</tool_call>'
        texts = ["3" if "<tool_response>" in tokenizer.decode(ids) else call for ids in prompt_ids]
        return [[*tokenizer.encode(text), eos] for text in texts], None, None

    def _compute_loss(self, model, inputs):
        if mode == "crash":
            raise MemoryError("scripted")
        for i in range(len(inputs["prompt_ids"])):
            ids = torch.cat([inputs["prompt_ids"][i], inputs["completion_ids"][i]])
            kept = torch.cat([inputs["prompt_mask"][i], inputs["completion_mask"][i]]).bool()
            mask = inputs["completion_mask"][i] * inputs.get("tool_mask", inputs["completion_mask"])[i]
            mask = torch.cat([inputs["prompt_mask"][i] * 0, mask])[kept].bool()
            # Worked out apart from TRL, on the unpadded sequence.
            with torch.no_grad():
                logits = self.model(ids[kept][None]).logits[0, :-1] / self.temperature
            logprobs = logits.log_softmax(-1).gather(1, ids[kept][1:, None])[:, 0][mask[1:]]
            seen.append(dict(ids=ids[kept].tolist(), mask=mask.int().tolist(), logprobs=logprobs.tolist(), advantage=inputs["advantages"][i].item()))
        return super()._compute_loss(model, inputs)


settings = dict(per_device_train_batch_size=4, num_generations=4, max_completion_length=6)
extra = {}
if mode == "accumulated":
    # With two processes, each group has rollouts in both.
    settings.update(per_device_train_batch_size=1, gradient_accumulation_steps=2, beta=0.1, eval_strategy="steps", eval_steps=3, per_device_eval_batch_size=1, num_generations_eval=2)
if mode == "sampler":
    settings.update(mask_truncated_completions=True, num_iterations=2)
    extra = dict(rollout_func=rollout)
if mode == "tools":
    tokenizer.chat_template = qwen3_chat_template
    settings.update(max_completion_length=128)
    extra = dict(tools=[add])
args = GRPOConfig(
    output_dir=f"{out}/run", max_steps=3, learning_rate=0.01, temperature=0.9, reward_weights=[1, 0.5], seed=0, use_cpu=True, bf16=False,
    log_completions=True, num_completions_to_print=1, logging_steps=1, report_to="none", save_strategy="no", gradient_checkpointing=False, **settings,
)
trainer = Watched(f"{out}/model-{os.getpid()}", [parity, sometimes], args, rows, eval_dataset=rows, processing_class=tokenizer, **extra)
if mode != "unlogged":
    log_grpo(trainer)
trainer.train()
weights = sum(p.double().abs().sum().item() for p in trainer.model.parameters())
Path(out, f"loss-{trainer.accelerator.process_index}.json").write_text(json.dumps({"rows": seen, "weights": weights}))
