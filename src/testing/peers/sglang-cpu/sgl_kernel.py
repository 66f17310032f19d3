"""Stands in for SGLang's compiled kernels, which PyPI has only for CUDA.

SGLang imports them on a CPU too, but without Intel AMX it computes in plain PyTorch. So each name exists, and fails if it is
called. The two things that it still lacks then are supplied at the end.
"""

import sys
from types import ModuleType

import numpy
import torch


def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)

    def missing(*args, **kwargs):
        raise NotImplementedError(f"sgl_kernel.{name} was called, and there is no CPU build of it.")

    return missing


kvcacheio = sys.modules["sgl_kernel.kvcacheio"] = ModuleType("sgl_kernel.kvcacheio")
kvcacheio.__getattr__ = __getattr__


@torch.library.custom_op("sgl_kernel::murmur_hash32_cpu", mutates_args=())
def murmur_hash32(seeds: torch.Tensor, positions: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """MurmurHash3 of each row's seed and position with each column, from which seeded sampling draws its noise."""

    def rotate(word, bits):
        return (word << bits) | (word >> (32 - bits))

    row_seeds = seeds.numpy().astype(numpy.uint64)[:, None]
    state = numpy.uint32(0)
    for block in [row_seeds, row_seeds >> 32, positions.numpy()[:, None], columns.numpy()[None, :]]:
        mixed = rotate(block.astype(numpy.uint32) * 0xCC9E2D51, 15) * 0x1B873593
        state = rotate(state ^ mixed, 13) * 5 + 0xE6546B64
    state ^= 16
    state = (state ^ (state >> 16)) * 0x85EBCA6B
    state = (state ^ (state >> 13)) * 0xC2B2AE35
    return torch.from_numpy(state ^ (state >> 16))


# When scoring, 0.5.12 asks for pinned memory, which exists only beside a GPU.
make_tensor = torch.tensor
torch.tensor = lambda *args, pin_memory=False, **kwargs: make_tensor(*args, **kwargs)
