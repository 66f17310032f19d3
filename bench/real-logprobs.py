"""Real sampler and trainer logprobs from SmolLM2, for the mismatch scorecard.

Usage: real-logprobs.py FOLDER SAMPLE...

A sample is a seed and the longest reply, as in 100x512, and gives FOLDER/SAMPLE.json.
The sampler goes token by token with a KV cache, and each trainer makes one forward pass.
Every way of reading a pass's logits is kept, so that one pass serves many faults.
"""

import copy
import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SETTINGS = [
    {"temperature": 1.0},
    {"temperature": 0.6},
    {"temperature": 0.8},
    {"temperature": 1.2},
    {"temperature": 1.0, "top_p": 0.9},
    {"temperature": 0.7, "top_p": 0.95},
    {"temperature": 1.0, "top_k": 20},
]
REPLIES_PER_SETTING = 2
# Even seeds take the even prompts, so the scorecard's two halves share none.
PROMPTS = [
    "Write a long story about a lighthouse keeper.",
    "Write a long story about two rival bakers.",
    "Explain in detail how vaccines work.",
    "Explain in detail why empires fall.",
    "Write a Python class for a bank account, with tests.",
    "Write a Python module that parses dates, with tests.",
    "Plan a week in Japan, day by day.",
    "List twenty ways to save energy, and explain each.",
    "Solve 3x + 7 = 31 step by step, then set five more problems.",
    "Find the area of a circle of radius 9, then set five more problems.",
]

torch.set_num_threads(1)
torch.set_grad_enabled(False)
tokenizer = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).eval()


def kept_ids(logits, sampling):
    if "top_k" in sampling:
        return logits.topk(sampling["top_k"]).indices
    if "top_p" in sampling:
        sorted_p, ids = logits.softmax(-1).sort(descending=True)
        return ids[sorted_p.cumsum(-1) - sorted_p < sampling["top_p"]]
    return slice(None)


def read(logits, token, sampling, kept):
    tempered = logits / sampling["temperature"]
    return {
        "raw": logits[token] - logits.logsumexp(-1),
        "tempered": tempered[token] - tempered.logsumexp(-1),
        "cut": tempered[token] - tempered[kept].logsumexp(-1),
    }


def columns(readings):
    return {name: [each[name].item() for each in readings] for name in readings[0]}


def sample(seed, longest):
    settings = SETTINGS * REPLIES_PER_SETTING
    own = PROMPTS[seed % 2 :: 2]
    chats = [[{"role": "user", "content": own[(seed // 2 + row) % len(own)]}] for row in range(len(settings))]
    batch = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True)
    ids, mask, cache = batch["input_ids"], batch["attention_mask"], None
    rows = [
        {"sampling": sampling, "prompt": prompt[seen.bool()].tolist(), "ids": [], "kept": [], "read": []}
        for sampling, prompt, seen in zip(settings, ids, mask)
    ]
    live = rows
    for _ in range(longest):
        positions = (mask.cumsum(-1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        out = model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache, logits_to_keep=1)
        for row, logits in zip(live, out.logits[:, -1]):
            tempered = logits / row["sampling"]["temperature"]
            kept = kept_ids(tempered, row["sampling"])
            token = torch.arange(len(logits))[kept][torch.multinomial(tempered[kept].softmax(-1), 1)].item()
            row["ids"].append(token)
            row["kept"].append(kept)
            row["read"].append(read(logits, token, row["sampling"], kept))
        going = [index for index, row in enumerate(live) if row["ids"][-1] != tokenizer.eos_token_id]
        if not going:
            break
        cache = out.past_key_values
        if len(going) < len(live):
            cache.batch_select_indices(torch.tensor(going))
        live = [live[index] for index in going]
        ids = torch.tensor([row["ids"][-1:] for row in live])
        mask = torch.nn.functional.pad(mask[going], (0, 1), value=1)
    return rows


def score(trainer, row):
    logits = trainer(torch.tensor([row["prompt"] + row["ids"]]), logits_to_keep=len(row["ids"]) + 1).logits[0].float()
    unshifted = (logits[1:] / row["sampling"]["temperature"]).log_softmax(-1).gather(1, torch.tensor(row["ids"])[:, None])
    readings = [read(own, token, row["sampling"], kept) for own, token, kept in zip(logits, row["ids"], row["kept"])]
    return {**columns(readings), "unshifted": unshifted[:, 0].tolist()}


def moved(share):
    other = copy.deepcopy(model)
    for name, weight in other.named_parameters():
        if weight.ndim == 2 and "layers" in name:
            weight.add_(torch.randn_like(weight) * weight.std() * share)
    return other


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
bf16 = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.bfloat16).eval()
for name in sys.argv[2:]:
    seed, longest = map(int, name.split("x"))
    torch.manual_seed(seed)
    rows = sample(seed, longest)
    trainers = {"fp32": model, "bf16": bf16, "moved": moved([0.03, 0.06][seed // 2 % 2])}
    replies = [
        {
            "sampling": row["sampling"],
            "ids": row["ids"],
            "sampler": columns(row["read"]),
            **{kind: score(trainer, row) for kind, trainer in trainers.items()},
        }
        for row in rows
    ]
    (folder / f"{name}.json").write_text(json.dumps(replies))
    print(f"Sample {name}: {sum(len(row['ids']) for row in rows)} tokens", flush=True)
