"""The cases that a kind of device cannot run, each with the reason."""

import re

import numpy as np

from nbgpu.backends.vendor.device import VendorDevice
from tests.support import mock_hip

_HIPRTC_6 = {
    "three_dimensions": "hipRTC 6 cannot convert blockIdx to a uint3",
    "half": "hipRTC 6 has no atomicAdd for half",
    "float8": "hipRTC 6 has no hip_fp8.h built in",
    "bfloat16": "hipRTC 6 has no hip_bf16.h built in",
    "warp_reductions": "hipRTC 6 has no __reduce_add_sync",
    "cooperative_reduce_and_scan": "hipRTC 6 has no hip_reduce.h built in",
}
"""For a case in HIP, and for the port of one in CUDA."""
DIFFER_ON_64_LANES = {
    *("shuffles_at_sub_warp_widths", "votes_in_a_partial_warp", "warp_operations_inside_branches", "matches"),
    *("volatile_lockstep_rejoins_after_branches", "warp_reductions", "cooperative_reduce_and_scan"),
}
"""The CUDA cases whose right answer depends on the warp's width."""
# The code of the manual note that each of these gets in OpenCL C.
MANUAL_IN_OPENCL = {
    "recursion": "recursion",
    "virtual_functions": "virtual",
    "heap": "heap",
    "threads_wait_for_later_ones": "spin-wait",
    "blocks_wait_for_all_others": "spin-wait",
}


def for_port(case, target):
    if target == "opencl" and case.name in MANUAL_IN_OPENCL:
        return f"its port has a manual note: {MANUAL_IN_OPENCL[case.name]}"
    return None


def for_target(case, target):
    if target.compiler.startswith("hipRTC 6") and case.language != "opencl" and case.name in _HIPRTC_6:
        return _HIPRTC_6[case.name]
    if target.architecture in ("sm_70", "sm_75") and re.search(r"bfloat16|__reduce_\w+_sync", case.source):
        return "it needs compute capability 8.0"
    if not target.doubles and re.search(r"\bdouble", case.source):
        return "the device has no doubles"
    return None


def for_device(case, device):
    if not isinstance(device, VendorDevice):
        return None
    if case.language != device.backend and (reason := for_port(case, device.backend)):
        return reason
    block = case.prepare(np.random.default_rng(7), device.warp_size).configuration[1]
    if np.prod(block) > device.limits.threads:
        return f"the device takes {device.limits.threads} threads in a block"
    is_mock = mock_hip.FOLDER and device.backend == "hip"  # It has ROCm 7's name, and the compiler of 6.3.
    return for_target(case, device.info.target._replace(compiler="hipRTC 6.3") if is_mock else device.info.target)


NOT_AS_LANES = {
    *("recursion", "barrier_in_recursion_behind_a_pointer", "cooperative_groups"),
    *("lock_taken_by_every_thread", "uneven_loops_then_a_lock", "threads_wait_for_later_ones"),
    *("blocks_poll_earlier_blocks", "blocks_wait_for_all_others"),
    *("a_lock", "local_and_constant_arrays_through_device_functions"),
}
"""The cases that run as threads even when lanes are asked for."""
