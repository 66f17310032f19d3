"""Writes scripted rollouts into the folder given, with verl's and SkyRL's own functions."""

import ast
import json
import logging
import os
import sys
from importlib.metadata import distribution
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def load(package, file, *names):
    """Compiles only these functions, since the modules around them import Ray and CUDA."""
    tree = ast.parse(distribution(package).locate_file(f"{package}/{file}").read_text())
    found = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name in names]
    scope = {"json": json, "os": os, "np": np, "logger": logging.getLogger()}
    exec("from __future__ import annotations\n" + "\n".join(map(ast.unparse, found)), scope)
    return scope[names[0]]


out = Path(sys.argv[1])

write = load("verl", "trainer/ppo/v1/trainer_base.py", "_write_generations")
asked = "user\nWhat is 2 + 2?\nassistant\n"
write(
    inputs=[asked, "user\nSummary: it is even\nassistant\n", asked, asked],
    outputs=["Even…", "Four.", "Five.", "4"],
    gts=["4"] * 4,
    scores=[1.0, 1.0, 0.0, np.float32(0.5)],
    reward_extra_infos_dict={"uid": ["a_0_0", "a_0_1", "a_1_0", "b_0_0"]},
    dump_path=out / "verl/rollout_data",
    global_steps=3,
)
write([asked], ["Four."], ["4"], [1.0], {"uid": ["c_0_0"], "acc": [np.bool_(True)]}, out / "verl/validation_data", 3)

write = load("skyrl", "train/utils/trainer_utils.py", "dump_per_dataset_eval_results", "sanitize_data_source")
folder = out / "skyrl/dumped_evals/global_step_5_evals"
folder.mkdir(parents=True)
generated = {
    "prompt_token_ids": [b"2 + 2?", b"2 + 2?", b"Spell 4."],
    "response_ids": [b"4", b"Well", b"four"],
    "rewards": [[1.0], [0.0, 0.25, 0.0, 0.25], 1.0],
    "stop_reasons": ["stop", "length", "stop"],
}
tokenizer = SimpleNamespace(decode=bytes.decode)
write(folder, tokenizer, generated, ["demo/sums", "demo/sums", None], ["demo"] * 3, [{}] * 3, {"eval/all/avg_score": 0.8})
