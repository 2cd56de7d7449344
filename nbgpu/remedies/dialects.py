"""How each language writes the code that a remedy proposes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from nbgpu.remedies.model.trace import Memory

_CUDA_POSITIONS = {
    "thread": "threadIdx.{axis}",
    "block": "blockIdx.{axis}",
    "block_size": "blockDim.{axis}",
    "grid_size": "gridDim.{axis}",
    "global": "blockIdx.{axis} * blockDim.{axis} + threadIdx.{axis}",
    "global_size": "blockDim.{axis} * gridDim.{axis}",
}
_OPENCL_POSITIONS = {
    "thread": "get_local_id({number})",
    "block": "get_group_id({number})",
    "block_size": "get_local_size({number})",
    "grid_size": "get_num_groups({number})",
    "global": "get_global_id({number})",
    "global_size": "get_global_size({number})",
}
_NUMBA_POSITIONS = {
    name: " ".join(f"cuda.{word}" if "." in word else word for word in text.split())
    for name, text in _CUDA_POSITIONS.items()
}


class Dialect(NamedTuple):
    """The defaults are CUDA's and HIP's."""

    positions: Mapping[str, str] = _CUDA_POSITIONS
    position_type: str = "u4"
    barrier_form: str = "__syncthreads();"
    atomic_form: str = "atomic{Operation}(&{element}, {value})"
    real_atomics: tuple[str, ...] = ("add", "exch")
    """Those that it has for floating-point numbers."""
    guard_form: str = "if ({})"
    choice_form: str = "{condition} ? {value} : 0"
    conjunction: str = " && "
    disjunction: str = " || "
    division: str = "/"
    end: str = ";"
    shared_form: str = "the size goes third, in bytes: `[grid, block, {}]`"
    has_global_sizes: bool = False
    """Its host code counts a launch's threads, and not its blocks."""

    @property
    def some_atomic(self) -> str:
        return self.atomic_form.partition("(")[0].format(operation="add", Operation="Add")

    def position(self, what: str, axis: str) -> str:
        return self.positions[what].format(axis=axis, number="xyz".index(axis))

    def barrier(self, *memories: Memory) -> str:
        flags = sorted({"CLK_LOCAL_MEM_FENCE" if each.is_shared else "CLK_GLOBAL_MEM_FENCE" for each in memories})
        return self.barrier_form.format(" | ".join(flags) or "CLK_LOCAL_MEM_FENCE")


DIALECTS = {
    "cuda": Dialect(),
    "hip": Dialect(real_atomics=("add", "exch", "min", "max")),
    "opencl": Dialect(
        _OPENCL_POSITIONS,
        "u8",
        "barrier({});",
        "atomic_{operation}(&{element}, {value})",
        ("exch",),
        has_global_sizes=True,
    ),
    "numba": Dialect(
        _NUMBA_POSITIONS,
        "i8",
        "cuda.syncthreads()",
        "cuda.atomic.{operation}({array}, {index}, {value})",
        ("add", "min", "max"),
        "if {}:",
        "{value} if {condition} else 0",
        " and ",
        " or ",
        "//",
        "",
        "the size goes fourth, in bytes: `[grid, block, 0, {}]`",
    ),
}
