"""The versions of OpenCL C, which `-cl-std` chooses among, and what each has here."""

from __future__ import annotations

import re
from collections.abc import Sequence

DEFAULT = 120
NAMES = ("CL1.0", "CL1.1", "CL1.2", "CL2.0", "CL3.0")
UNIFORM_FLAG = "-cl-uniform-work-group-size"

_EXTENSIONS = """3d_image_writes byte_addressable_store fp16 fp64 global_int32_base_atomics
    global_int32_extended_atomics int64_base_atomics int64_extended_atomics local_int32_base_atomics
    local_int32_extended_atomics"""
_LATER_EXTENSIONS = """subgroups subgroup_ballot subgroup_clustered_reduce subgroup_extended_types
    subgroup_non_uniform_arithmetic subgroup_non_uniform_vote subgroup_shuffle subgroup_shuffle_relative"""
_FEATURES = """atomic_order_acq_rel atomic_order_seq_cst atomic_scope_all_devices atomic_scope_device fp64
    generic_address_space program_scope_global_variables subgroups work_group_collective_functions
    images 3d_image_writes read_write_images"""
_FLOAT_ATOMICS = [
    f"__opencl_c_ext_{real}_{memory}_atomic_{operation}"
    for real in ("fp32", "fp64")
    for memory in ("global", "local")
    for operation in ("add", "min_max")
]


def chosen(flags: Sequence[str]) -> int:
    """As `__OPENCL_C_VERSION__` has it. The last flag counts, and an earlier version is read as 1.2."""
    named = [match for flag in flags if (match := re.fullmatch(r"(?i)-cl-std=CL(\d)\.(\d)", flag))]
    return max(100 * int(named[-1][1]) + 10 * int(named[-1][2]), DEFAULT) if named else DEFAULT


def named(flags: Sequence[str]) -> list[str]:
    """The flag that names a version, if there is one."""
    return [flag for flag in flags if flag.startswith("-cl-std")][-1:]


def replaced(flags: Sequence[str], version: Sequence[str] = ()) -> list[str]:
    """With `version`, which `named` gave, in place of their own."""
    return [*(flag for flag in flags if not named([flag])), *version]


def allows_uneven_groups(flags: Sequence[str]) -> bool:
    return chosen(flags) >= 200 and UNIFORM_FLAG not in flags


def macros(version: int) -> list[str]:
    """Those that announce an extension or an optional feature."""
    names = [f"cl_khr_{name}" for name in _EXTENSIONS.split()]
    if version >= 200:
        names += [f"cl_khr_{name}" for name in _LATER_EXTENSIONS.split()]
        names += [*(f"__opencl_c_{name}" for name in _FEATURES.split()), "cl_ext_float_atomics", *_FLOAT_ATOMICS]
    return names
