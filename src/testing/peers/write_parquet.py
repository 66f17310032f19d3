"""Writes scripted rollouts into a folder: with ART's own logging function, and with pyarrow in each of its ways."""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from art import Trajectory, TrajectoryGroup
from art.utils.trajectory_logging import write_trajectory_groups_parquet
from openai.types.chat.chat_completion import Choice

folder = Path(sys.argv[1])
question = {"role": "user", "content": "What is 2?"}


def choice(text, **tokens):
    entries = [{"token": text, "logprob": -0.5, "bytes": None, "top_logprobs": []}]
    message = {"role": "assistant", "content": text}
    return {"index": 0, "finish_reason": "stop", "message": message, "logprobs": {"content": entries}, **tokens}


def exchange(second, messages, reply):
    time = f"2026-01-01T00:00:0{second}Z"
    response = {"id": f"c{second}", "object": "chat.completion", "created": 0, "model": "m", "choices": [reply]}
    return {"request": {"model": "m", "messages": messages}, "response": response, "start_time": time, "end_time": time}


first = choice("Two", prompt_token_ids=[1, 2], token_ids=[3])
again = [question, first["message"], {"role": "user", "content": "Sure?"}]
calls = [exchange(1, [question], first), exchange(2, again, choice("Yes", prompt_token_ids=[1, 2, 3, 4], token_ids=[5]))]
example = [{"role": "user", "content": "What is 1?"}, {"role": "assistant", "content": "One"}]
groups = [
    TrajectoryGroup(
        [
            Trajectory(messages_and_choices=[question, Choice(**first)], reward=1, metrics={"correct": True}),
            Trajectory(exchanges={"chat_completions": calls}, reward=0.5),
        ]
    ),
    TrajectoryGroup(
        [
            Trajectory(
                messages_and_choices=[*example, question, Choice(**choice("Deux"))],
                additional_histories=[{"messages_and_choices": [{"role": "user", "content": "Aside"}, Choice(**choice("Ok"))]}],
                metadata={"scenario_id": "french"},
            )
        ]
    ),
    TrajectoryGroup([], exceptions=[TimeoutError("too slow")]),
]
(folder / "art/trajectories/val").mkdir(parents=True, exist_ok=True)
write_trajectory_groups_parquet(groups, folder / "art/trajectories/val/0003.parquet")

rows = [
    {
        "id": f"r{n}",
        "token_ids": [n * 10 + k for k in range(n % 7 + 2)],
        "mask": [k > 0 for k in range(n % 7 + 2)],
        "logprobs": [None if k == 0 else -k / 4 for k in range(n % 7 + 2)],
        "messages": None if n % 3 else [{"role": "user", "content": f"é{n}"}],
        "reward": None if n % 5 == 4 else n / 2,
        "metrics": {"size": n},
    }
    for n in range(24)
]
table = pa.Table.from_pylist(rows)
small_pages = {"data_page_size": 1, "write_batch_size": 16, "write_statistics": False, "store_schema": False}
pq.write_table(table, folder / "snappy.parquet", data_page_version="1.0", **small_pages)
pq.write_table(table, folder / "zstd.parquet", compression="zstd", row_group_size=10, data_page_version="2.0", **small_pages)
pq.write_table(table, folder / "gzip.parquet", compression="gzip", use_dictionary=False, **small_pages)
pq.write_table(table.select(["id"]), folder / "brotli.parquet", compression="brotli", store_schema=False)
