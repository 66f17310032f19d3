"""Reads an export with the real packages and prints what they found, as JSON.

Usage: read_export.py verifiers FOLDER... | pyarrow FILE | csv FILE | duckdb SQL
"""

import json
import sys
from pathlib import Path


def read_verifiers(*folders):
    from verifiers.v1.utils.trace_store import read_episodes
    from verifiers.v1.trace import WireTrace

    def describe(trace):
        return {
            "id": trace.id,
            "reward": trace.reward,
            "ok": trace.ok,
            "truncated": trace.is_truncated,
            "turns": trace.num_turns,
            "trainable": trace.agent.trainable,
            "task": trace.task.model_dump(mode="json"),
            "tools": [tool.model_dump(mode="json") for tool in trace.tools],
            "branches": [
                {
                    "token_ids": branch.token_ids,
                    "mask": branch.sampled_mask,
                    "logprobs": branch.logprobs,
                    # verifiers fills in 0.0 for a token without a logprob.
                    "has_logprob": branch.spread(lambda node: [1.0] * len(node.logprobs)),
                    "advantages": branch.advantages,
                    "trainable": branch.trainable,
                    "messages": [message.model_dump(mode="json") for message in branch.messages],
                }
                for branch in trace.branches
            ],
        }

    return [
        [
            {"id": episode.id, "ok": episode.ok, "traces": [describe(trace) for trace in episode.traces]}
            for episode in read_episodes(Path(folder), WireTrace)
        ]
        for folder in folders
    ]


def read_pyarrow(path):
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(path)
    return {"groups": file.num_row_groups, "columns": file.read().to_pydict()}


def read_csv(path):
    import csv

    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, strict=True))


def read_duckdb(sql):
    import duckdb

    return duckdb.sql(sql).fetchall()


READERS = {"verifiers": read_verifiers, "pyarrow": read_pyarrow, "csv": read_csv, "duckdb": read_duckdb}

print(json.dumps(READERS[sys.argv[1]](*sys.argv[2:]), default=bytes.hex))
