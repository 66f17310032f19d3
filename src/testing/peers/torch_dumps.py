"""Writes scripted dumps into a folder with the real torch.save, in the shapes that slime and Miles give them."""

import json
import pickle
import sys
from collections import OrderedDict, defaultdict
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import numpy as np
import torch

root = Path(sys.argv[1])
PROMPT = [151644, 872, 198, 3838, 374, 220, 17, 30, 151645, 198, 151644, 77091, 198]
REPLY = [11613, 13, 151645]
LOGPROBS = [-0.5, -0.25, -0.125]
QUESTION = [{"role": "user", "content": "What is 2?"}]


class Sample:
    class Status(Enum):
        TRUNCATED = "truncated"


@dataclass(frozen=True)
class Adapter:
    name: str
    slot: int


class Trap:
    def __reduce__(self):
        return (print, ("this must never run",))


def path_for(name):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    return root / name


def sample(index, **changes):
    return {
        "group_index": 0,
        "index": index,
        "rollout_id": 100 + index,
        "prompt": QUESTION,
        "tokens": PROMPT + REPLY,
        "response": "Two.<|im_end|>",
        "response_length": 3,
        "reward": float(index),
        "loss_mask": None,
        "rollout_log_probs": LOGPROBS,
        "remove_sample": False,
        "status": "completed",
        "metadata": {},
        **changes,
    }


def trainer_row(index):
    return {
        "tokens": torch.tensor(PROMPT + REPLY),
        "response_lengths": 3,
        "rewards": index - 0.5,
        "truncated": 0,
        "loss_masks": torch.ones(3, dtype=torch.int),
        "log_probs": torch.tensor(LOGPROBS, dtype=torch.bfloat16) - index,
        "advantages": torch.full((3,), index - 0.5),
    }


routes = torch.zeros(15, 2, 2, dtype=torch.int32)
samples = [sample(0, remove_sample=True), sample(1, status=Sample.Status.TRUNCATED, rollout_routed_experts=routes)]
torch.save({"rollout_id": 7, "samples": samples}, path_for("slime/rollout_data/7.pt"))
torch.save({"rollout_id": 7, "samples": [sample(0)]}, path_for("slime/rollout_data/eval_7.pt"))
rows = [{"sample_index": i, "rollout_position": i, **trainer_row(i)} for i in (0, 1)]
torch.save(
    {"format_version": 2, "rollout_id": 7, "rank": 0, "samples": rows, "dp_shards": [], "raw_reward": [0.0, 1.0]},
    path_for("slime/train_data/7.pt"),
)

samples = [sample(i, prompt="", adapter=Adapter("a", 0), rollout_routed_experts=routes.numpy()) for i in (0, 1)]
torch.save({"rollout_id": 7, "metadata": {}, "samples": samples}, path_for("miles/rollout_data/7.pt"))
columns = {key: [trainer_row(i)[key] for i in (1, 0)] for key in trainer_row(0)}
for rank in (0, 1):
    data = {**columns, "sample_indices": [1, 0], "raw_reward": [0.0, 1.0]}
    torch.save({"rollout_id": 7, "rank": rank, "rollout_data": data}, path_for(f"miles/train_data/7_{rank}.pt"))
messages = [*QUESTION, {"role": "assistant", "content": "Two."}]
lines = [
    {"sample_index": i, "group_index": 0, "status": "completed", "reward": i, "prompt": "", "messages": messages}
    for i in (0, 1)
]
path_for("miles/trajectory/7.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))

torch.manual_seed(0)
grid = torch.arange(24).reshape(2, 3, 4)
floats = torch.tensor([0.1, -1e-7, 6e4, float("inf"), float("nan")])
arrays = [
    *(floats.to(dtype) for dtype in (torch.bfloat16, torch.float16, torch.float32, torch.float64)),
    *((grid[0, 0] - 2).to(dtype) for dtype in (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32)),
    *(grid[1, 2].to(dtype) for dtype in (torch.uint16, torch.uint32, torch.uint64)),
    *(grid.permute(2, 0, 1), grid[1, 1:, ::2], grid[1, 2, 3], grid[:, :0], grid[0, 0].expand(2, 4)),
    torch.nn.Parameter(torch.randn(2)),
    *(np.array([1, -2, 300]).astype(code) for code in ("?", "u1", "i2", ">i4", "i8", "f2", ">f4", "f8")),
    *(grid.numpy(), np.asfortranarray(grid.numpy()), grid.numpy()[:, ::2], np.zeros(0), np.float32(0.1), np.bool_(1)),
]
plain = [None, True, -1, 2**40, -(2**40), "é😀" * 99, (1, "a"), [1, 0.5, None], [*range(250, 260), 70000, -0.5]]
plain += [OrderedDict(a=1), defaultdict(list, a=[1])]
for protocol in (2, 5):
    torch.save([arrays, plain, [Trap(), Adapter("a", 0)]], path_for(f"values-{protocol}.pt"), pickle_protocol=protocol)
path_for("values.txt").write_text(json.dumps([[each.tolist() for each in arrays], plain]) + "\n")
path_for("samples.pkl").write_bytes(pickle.dumps([sample(0, tokens=[*range(1001)])]))
