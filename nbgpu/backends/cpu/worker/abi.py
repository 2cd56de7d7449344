"""What the worker, which imports nothing else of nbgpu, needs of the ABI.

Written by `make abi` from the C in engine/native/, which explains each part. Do not edit.
"""

from ctypes import Structure, c_uint64


class Region(Structure):
    _fields_ = (
        ("base", c_uint64),
        ("size", c_uint64),
        ("id", c_uint64),
    )


class LaunchDescriptor(Structure):
    _fields_ = (
        ("grid", c_uint64 * 3),
        ("block", c_uint64 * 3),
        ("dimensions", c_uint64),
        ("warp_size", c_uint64),
        ("missing", c_uint64 * 3),
        ("takes_strips", c_uint64),
        ("chunk", c_uint64),
        ("stack_size", c_uint64),
        ("stack_reserve", c_uint64),
        ("slot_count", c_uint64),
        ("slot_stride", c_uint64),
        ("slot_start", c_uint64),
        ("print_capacity", c_uint64),
        ("heap_size", c_uint64),
        ("entry", c_uint64),
        ("arguments", c_uint64),
        ("symbols", c_uint64),
        ("slots", c_uint64),
        ("constants", c_uint64),
        ("allocations", c_uint64),
        ("allocation_count", c_uint64),
        ("control", c_uint64),
        ("heap", c_uint64),
        ("stalled", c_uint64),
        ("next_block", c_uint64),
        ("end_block", c_uint64),
        ("lock", c_uint64),
        ("observer", c_uint64),
        ("results", c_uint64),
        ("marks", c_uint64),
        ("traits", c_uint64),
        ("scratch", c_uint64),
        ("scratch_size", c_uint64),
        ("is_cooperative", c_uint64),
        ("syncs_grid", c_uint64),
        ("warps_may_part", c_uint64),
        ("residents", c_uint64),
        ("resident_size", c_uint64),
        ("first_block", c_uint64),
        ("phase", c_uint64),
        ("children", c_uint64),
        ("is_family", c_uint64),
        ("block_base", c_uint64),
        ("parent_base", c_uint64),
        ("parent_blocks", c_uint64),
        ("known", c_uint64),
        ("scratch_committed", c_uint64),
        ("commit", c_uint64),
    )
