"""The one platform, its one device, and contexts."""

from __future__ import annotations

import functools
import re
import struct

from nbgpu.backends.cpu import machine
from nbgpu.backends.cpu.control import PRINT_CAPACITY
from nbgpu.frontends.opencl.frontend import OpenClFrontend
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.programs.cuda_api.state import serves
from nbgpu.programs.opencl_api.calls import Info, Uint, numbered, text, uint, ulong
from nbgpu.programs.opencl_api.host import Host, as_list
from nbgpu.programs.opencl_api.objects import Context, Device, Platform
from nbgpu.programs.opencl_api.statuses import Failure, Status
from nbgpu.toolchain.version import VERSION

ALIGNMENT = 128
"""Of a buffer's start, in bytes."""

_DEFAULT, _CPU, _GPU, _ACCELERATOR, _CUSTOM = (1 << bit for bit in range(5))
_CONTEXT_PLATFORM, _INTEROP_USER_SYNC = 0x1084, 0x1085
_TITLE, _NUMBER = "OpenCL 3.0 nbgpu", 3 << 22
_C_VERSIONS = [1 << 22 | minor << 12 for minor in range(3)]
# Denormals, infinities and NaNs, rounding to nearest, and a fused multiply-add.
_FLOATS = ulong(0b100111)
_NO, _YES = uint(0), uint(1)
_TYPES = ("CHAR", "SHORT", "INT", "LONG", "FLOAT", "DOUBLE")


def _extensions(warp_size: int) -> list[str]:
    """Those that a kernel is compiled with."""
    flags = OpenClFrontend().dialect(Unit(Source("", ""), {}, "opencl", Options()), warp_size).flags
    return re.findall(r"\+(cl_\w+)", " ".join(flags))


def _versioned(names: list[str], versions: list[int]) -> bytes:
    return b"".join(struct.pack("I64s", version, name.encode()) for name, version in zip(names, versions, strict=True))


class Platforms:
    def __init__(self, host: Host) -> None:
        self._host = host

    @serves("clGetPlatformIDs")
    def platforms(self, room: Uint, result: int, count_result: int) -> None:
        self._list(self._host.platform.handle, room, result, count_result)

    @serves("clGetDeviceIDs")
    def devices(self, platform: int, type: int, room: Uint, result: int, count_result: int) -> None:
        self._require_platform(platform)
        self._host.give(count_result, "I", 0)
        _require_type(type)
        self._list(self._host.device.handle, room, result, count_result)

    def _list(self, handle: int, room: int, result: int, count_result: int) -> None:
        if (result and not room) or not (result or count_result):
            raise Failure(Status.INVALID_VALUE, "has no room for its answer", help="pass 1, and a variable's address")
        self._host.give(result, "Q", handle)
        self._host.give(count_result, "I", 1)

    def _require_platform(self, handle: int) -> None:
        """Null stands for the only one."""
        if handle:
            self._host.handles.find(handle, Platform)

    @serves("clGetPlatformInfo")
    def platform_info(self, platform: int) -> Info:
        self._require_platform(platform)
        return numbered(
            0x900, PROFILE=text("FULL_PROFILE"), VERSION=text(_TITLE), NAME=text("nbgpu"), VENDOR=text("nbgpu"),
            EXTENSIONS=text(""), HOST_TIMER_RESOLUTION=ulong(0), NUMERIC_VERSION=uint(_NUMBER),
            EXTENSIONS_WITH_VERSION=b"",
        )  # fmt: skip

    @serves("clGetDeviceInfo")
    def device_info(self, device: Device) -> Info:
        return self._device_info

    @functools.cached_property
    def _device_info(self) -> Info:
        device, memory = self._host.state.device, ulong(machine.stated_memory())
        limits, none, extensions = device.limits, ulong(0), _extensions(device.warp_size)
        return numbered(
            0x1000, TYPE=ulong(_GPU), VENDOR_ID=uint(0), MAX_COMPUTE_UNITS=uint(device.cores),
            MAX_WORK_ITEM_DIMENSIONS=uint(3), MAX_WORK_GROUP_SIZE=ulong(limits.threads),
            MAX_WORK_ITEM_SIZES=ulong(*limits.block), **{f"PREFERRED_VECTOR_WIDTH_{name}": uint(1) for name in _TYPES},
            MAX_CLOCK_FREQUENCY=uint(1000), ADDRESS_BITS=uint(64), MAX_READ_IMAGE_ARGS=uint(0),
            MAX_WRITE_IMAGE_ARGS=uint(0), MAX_MEM_ALLOC_SIZE=memory, IMAGE2D_MAX_WIDTH=none, IMAGE2D_MAX_HEIGHT=none,
            IMAGE3D_MAX_WIDTH=none, IMAGE3D_MAX_HEIGHT=none, IMAGE3D_MAX_DEPTH=none, IMAGE_SUPPORT=_NO,
            MAX_PARAMETER_SIZE=ulong(4096), MAX_SAMPLERS=uint(0), MEM_BASE_ADDR_ALIGN=uint(8 * ALIGNMENT),
            MIN_DATA_TYPE_ALIGN_SIZE=uint(ALIGNMENT), SINGLE_FP_CONFIG=_FLOATS, GLOBAL_MEM_CACHE_TYPE=uint(0),
            GLOBAL_MEM_CACHELINE_SIZE=uint(ALIGNMENT), GLOBAL_MEM_CACHE_SIZE=none, GLOBAL_MEM_SIZE=memory,
            MAX_CONSTANT_BUFFER_SIZE=ulong(64 << 10), MAX_CONSTANT_ARGS=uint(8), LOCAL_MEM_TYPE=uint(1),
            LOCAL_MEM_SIZE=ulong(limits.shared_bytes), ERROR_CORRECTION_SUPPORT=_NO,
            PROFILING_TIMER_RESOLUTION=ulong(1), ENDIAN_LITTLE=_YES, AVAILABLE=_YES, COMPILER_AVAILABLE=_YES,
            EXECUTION_CAPABILITIES=ulong(1), QUEUE_ON_HOST_PROPERTIES=ulong(0b11), NAME=text(f"nbgpu {device.name}"),
            VENDOR=text("nbgpu"), DRIVER_VERSION=text(VERSION), PROFILE=text("FULL_PROFILE"), VERSION=text(_TITLE),
            EXTENSIONS=text(" ".join(extensions)), PLATFORM=ulong(self._host.platform.handle), DOUBLE_FP_CONFIG=_FLOATS,
            HALF_FP_CONFIG=_FLOATS, PREFERRED_VECTOR_WIDTH_HALF=uint(1), HOST_UNIFIED_MEMORY=_NO,
            **{f"NATIVE_VECTOR_WIDTH_{name}": uint(1) for name in (*_TYPES, "HALF")},
            OPENCL_C_VERSION=text("OpenCL C 1.2 "), LINKER_AVAILABLE=_NO, BUILT_IN_KERNELS=text(""),
            IMAGE_MAX_BUFFER_SIZE=none, IMAGE_MAX_ARRAY_SIZE=none, PARENT_DEVICE=none,
            PARTITION_MAX_SUB_DEVICES=uint(0), PARTITION_PROPERTIES=none, PARTITION_AFFINITY_DOMAIN=none,
            PARTITION_TYPE=none, REFERENCE_COUNT=uint(1), PREFERRED_INTEROP_USER_SYNC=_YES,
            PRINTF_BUFFER_SIZE=ulong(PRINT_CAPACITY), IMAGE_PITCH_ALIGNMENT=uint(0),
            IMAGE_BASE_ADDRESS_ALIGNMENT=uint(0), MAX_READ_WRITE_IMAGE_ARGS=uint(0), MAX_GLOBAL_VARIABLE_SIZE=none,
            QUEUE_ON_DEVICE_PROPERTIES=none, QUEUE_ON_DEVICE_PREFERRED_SIZE=uint(0), QUEUE_ON_DEVICE_MAX_SIZE=uint(0),
            MAX_ON_DEVICE_QUEUES=uint(0), MAX_ON_DEVICE_EVENTS=uint(0), SVM_CAPABILITIES=none,
            GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE=none, MAX_PIPE_ARGS=uint(0), PIPE_MAX_ACTIVE_RESERVATIONS=uint(0),
            PIPE_MAX_PACKET_SIZE=uint(0), PREFERRED_PLATFORM_ATOMIC_ALIGNMENT=uint(0),
            PREFERRED_GLOBAL_ATOMIC_ALIGNMENT=uint(0), PREFERRED_LOCAL_ATOMIC_ALIGNMENT=uint(0), IL_VERSION=text(""),
            MAX_NUM_SUB_GROUPS=uint(0), SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS=_NO, NUMERIC_VERSION=uint(_NUMBER),
        ) | numbered(
            0x1060, EXTENSIONS_WITH_VERSION=_versioned(extensions, [1 << 22] * len(extensions)), ILS_WITH_VERSION=b"",
            BUILT_IN_KERNELS_WITH_VERSION=b"", ATOMIC_MEMORY_CAPABILITIES=ulong(0b10001),
            ATOMIC_FENCE_CAPABILITIES=ulong(0b10011), NON_UNIFORM_WORK_GROUP_SUPPORT=_NO,
            OPENCL_C_ALL_VERSIONS=_versioned(["OpenCL C"] * len(_C_VERSIONS), _C_VERSIONS),
            PREFERRED_WORK_GROUP_SIZE_MULTIPLE=ulong(device.warp_size), WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT=_NO,
            GENERIC_ADDRESS_SPACE_SUPPORT=_NO,
        ) | numbered(
            0x106F, OPENCL_C_FEATURES=b"", DEVICE_ENQUEUE_CAPABILITIES=none, PIPE_SUPPORT=_NO,
            LATEST_CONFORMANCE_VERSION_PASSED=text("v0000-01-01-00"),
        )  # fmt: skip

    @serves("clRetainDevice", "clReleaseDevice")
    def keep_device(self, device: Device) -> None:
        """Only a sub-device is counted."""

    @serves("clUnloadCompiler", "clUnloadPlatformCompiler")
    @serves("clGetExtensionFunctionAddress", "clGetExtensionFunctionAddressForPlatform")
    def nothing(self) -> None:
        """0 is both success and the address of a function that is not there."""

    @serves("clCreateContext")
    def create_context(self, properties: int, count: Uint, devices: int, callback: int, data: int) -> Context:
        if not (count or devices):
            raise Failure(Status.INVALID_VALUE, "was given no device", help="pass the one from `clGetDeviceIDs`")
        self._host.require_devices(count, devices)
        return self.create_context_of_type(properties, _DEFAULT, callback, data)

    @serves("clCreateContextFromType")
    def create_context_of_type(self, properties: int, type: int, callback: int, data: int) -> Context:
        given = self._host.properties(properties)
        if data and not callback:
            raise Failure(Status.INVALID_VALUE, "was given data for a callback, and no callback")
        for name in given.keys() - {_CONTEXT_PLATFORM, _INTEROP_USER_SYNC}:
            help = "the cpu device takes `CL_CONTEXT_PLATFORM`, and shares nothing with OpenGL or Direct3D"
            raise Failure(Status.INVALID_PROPERTY, f"was given the property {name:#x}", help=help)
        self._require_platform(given.get(_CONTEXT_PLATFORM, 0))
        _require_type(type)
        return self._host.handles.add(Context(as_list(properties, given)))

    @serves("clGetContextInfo")
    def context_info(self, context: Context) -> Info:
        return numbered(
            0x1080, REFERENCE_COUNT=uint(context.references), DEVICES=ulong(self._host.device.handle),
            PROPERTIES=ulong(*context.properties), NUM_DEVICES=uint(1),
        )  # fmt: skip

    @serves("clSetContextDestructorCallback")
    def at_contexts_end(self, context: Context, function: int, data: int) -> None:
        self._host.call_back_at_end(context, function, data)


def _require_type(type: int) -> None:
    if not type & (_DEFAULT | _CPU | _GPU | _ACCELERATOR | _CUSTOM):
        raise Failure(Status.INVALID_DEVICE_TYPE, f"was given {type:#x} as a type of device")
    if not type & (_DEFAULT | _CPU | _GPU):  # No mistake: programs ask for each type in turn.
        raise Failure(Status.DEVICE_NOT_FOUND)
