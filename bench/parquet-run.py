"""Writes a run in the minimal format's columns: python parquet-run.py FILE GIGABYTES."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

path, gigabytes = sys.argv[1], float(sys.argv[2])
PROMPT, TOKENS, DISTINCT = 1000, 4000, 512
random = np.random.default_rng(0)
offsets = pa.array(np.arange(DISTINCT + 1) * TOKENS, pa.int32())
lists = {
    "token_ids": random.integers(0, 150_000, DISTINCT * TOKENS),
    "mask": np.tile(np.arange(TOKENS) >= PROMPT, DISTINCT),
    "logprobs": -random.exponential(0.5, DISTINCT * TOKENS).astype("float32"),
}
block = pa.table({name: pa.ListArray.from_arrays(offsets, values) for name, values in lists.items()})


def write(blocks):
    # The copies share their memory, so the table can be larger than it.
    table = pa.concat_tables([block] * blocks)
    rows = np.arange(len(table))
    for name, values in {"step": rows // 512, "task": rows // 8, "reward": rows % 3 / 2}.items():
        table = table.append_column(name, pa.array(values))
    pq.write_table(table, path)
    return pa.OSFile(path).size()


write(round(gigabytes * 1e9 / (write(4) / 4)) or 1)
