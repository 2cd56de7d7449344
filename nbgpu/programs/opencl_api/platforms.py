"""The one platform, its devices, which are all alike, and contexts."""

from __future__ import annotations

import functools
import struct
from collections.abc import Sequence

from nbgpu.backends.cpu import machine
from nbgpu.backends.cpu.control import PRINT_CAPACITY
from nbgpu.frontends import opencl_versions
from nbgpu.programs.cuda_api.state import serves
from nbgpu.programs.opencl_api.calls import Info, Uint, numbered, text, uint, ulong
from nbgpu.programs.opencl_api.host import Host, as_list
from nbgpu.programs.opencl_api.objects import Context, Device, Object, Platform
from nbgpu.programs.opencl_api.statuses import Failure, Status
from nbgpu.toolchain.version import VERSION

ALIGNMENT = 128
"""Of a buffer's start, in bytes."""
MOST_PIXELS, MOST_PIXELS_IN_3D, MOST_PIXELS_OF_A_BUFFER, MOST_LAYERS = 16384, 2048, 1 << 27, 2048
"""Along an axis of an image."""

_DEFAULT, _CPU, _GPU, _ACCELERATOR, _CUSTOM = (1 << bit for bit in range(5))
_CONTEXT_PLATFORM, _INTEROP_USER_SYNC = 0x1084, 0x1085
_TITLE, _NUMBER = "OpenCL 3.0 nbgpu", 3 << 22
# 2.0 is compiled too, but to list it would promise pipes and queues on the device, which 3.0 made optional.
_C_VERSIONS = [*(1 << 22 | minor << 12 for minor in range(3)), _NUMBER]
# Denormals, infinities and NaNs, rounding to nearest, and a fused multiply-add.
_FLOATS = ulong(0b100111)
_NO, _YES = uint(0), uint(1)
_TYPES = ("CHAR", "SHORT", "INT", "LONG", "FLOAT", "DOUBLE")
_MACROS = opencl_versions.macros(300)
_EXTENSIONS = [*(name for name in _MACROS if name.startswith("cl_")), "cl_khr_image2d_from_buffer"]
_FEATURES = [*(name for name in _MACROS if name.startswith("__")), "__opencl_c_int64"]
# Every order; the scopes of a work-group, the device and all devices, and for a fence that of a work-item.
_ATOMICS, _FENCES = ulong(0b1110111), ulong(0b1111111)
# Sums, minima and maxima, in global and in local memory.
_FLOAT_ATOMICS = ulong(0b110 | 0b110 << 16)


def _versioned(names: list[str], versions: list[int]) -> bytes:
    return b"".join(struct.pack("I64s", version, name.encode()) for name, version in zip(names, versions, strict=True))


class Platforms:
    def __init__(self, host: Host) -> None:
        self._host = host

    @serves("clGetPlatformIDs")
    def platforms(self, room: Uint, result: int, count_result: int) -> None:
        self._list([self._host.platform], room, result, count_result)

    @serves("clGetDeviceIDs")
    def devices(self, platform: int, type: int, room: Uint, result: int, count_result: int) -> None:
        self._require_platform(platform)
        self._host.give(count_result, "I", 0)
        self._list(self._of_type(type), room, result, count_result)

    def _of_type(self, type: int) -> list[Device]:
        _require_type(type)
        return self._host.devices[: 1 if type == _DEFAULT else None]

    def _list(self, things: Sequence[Object], room: int, result: int, count_result: int) -> None:
        if (result and not room) or not (result or count_result):
            raise Failure(Status.INVALID_VALUE, "has no room for its answer", help="pass 1, and a variable's address")
        self._host.give(result, f"{len(things[:room])}Q", *(thing.handle for thing in things[:room]))
        self._host.give(count_result, "I", len(things))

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
        limits, none, side, side_in_3d = device.limits, ulong(0), ulong(MOST_PIXELS), ulong(MOST_PIXELS_IN_3D)
        return numbered(
            0x1000, TYPE=ulong(_GPU), VENDOR_ID=uint(0), MAX_COMPUTE_UNITS=uint(device.cores),
            MAX_WORK_ITEM_DIMENSIONS=uint(3), MAX_WORK_GROUP_SIZE=ulong(limits.threads),
            MAX_WORK_ITEM_SIZES=ulong(*limits.block), **{f"PREFERRED_VECTOR_WIDTH_{name}": uint(1) for name in _TYPES},
            MAX_CLOCK_FREQUENCY=uint(1000), ADDRESS_BITS=uint(64), MAX_READ_IMAGE_ARGS=uint(128),
            MAX_WRITE_IMAGE_ARGS=uint(64), MAX_MEM_ALLOC_SIZE=memory, IMAGE2D_MAX_WIDTH=side, IMAGE2D_MAX_HEIGHT=side,
            IMAGE3D_MAX_WIDTH=side_in_3d, IMAGE3D_MAX_HEIGHT=side_in_3d, IMAGE3D_MAX_DEPTH=side_in_3d,
            IMAGE_SUPPORT=_YES, MAX_PARAMETER_SIZE=ulong(4096), MAX_SAMPLERS=uint(32),
            MEM_BASE_ADDR_ALIGN=uint(8 * ALIGNMENT),
            MIN_DATA_TYPE_ALIGN_SIZE=uint(ALIGNMENT), SINGLE_FP_CONFIG=_FLOATS, GLOBAL_MEM_CACHE_TYPE=uint(0),
            GLOBAL_MEM_CACHELINE_SIZE=uint(ALIGNMENT), GLOBAL_MEM_CACHE_SIZE=none, GLOBAL_MEM_SIZE=memory,
            MAX_CONSTANT_BUFFER_SIZE=ulong(64 << 10), MAX_CONSTANT_ARGS=uint(8), LOCAL_MEM_TYPE=uint(1),
            LOCAL_MEM_SIZE=ulong(limits.shared_bytes), ERROR_CORRECTION_SUPPORT=_NO,
            PROFILING_TIMER_RESOLUTION=ulong(1), ENDIAN_LITTLE=_YES, AVAILABLE=_YES, COMPILER_AVAILABLE=_YES,
            EXECUTION_CAPABILITIES=ulong(1), QUEUE_ON_HOST_PROPERTIES=ulong(0b11), NAME=text(f"nbgpu {device.name}"),
            VENDOR=text("nbgpu"), DRIVER_VERSION=text(VERSION), PROFILE=text("FULL_PROFILE"), VERSION=text(_TITLE),
            EXTENSIONS=text(" ".join(_EXTENSIONS)), PLATFORM=ulong(self._host.platform.handle),
            DOUBLE_FP_CONFIG=_FLOATS,
            HALF_FP_CONFIG=_FLOATS, PREFERRED_VECTOR_WIDTH_HALF=uint(1), HOST_UNIFIED_MEMORY=_NO,
            **{f"NATIVE_VECTOR_WIDTH_{name}": uint(1) for name in (*_TYPES, "HALF")},
            OPENCL_C_VERSION=text("OpenCL C 1.2 "), LINKER_AVAILABLE=_NO, BUILT_IN_KERNELS=text(""),
            IMAGE_MAX_BUFFER_SIZE=ulong(MOST_PIXELS_OF_A_BUFFER), IMAGE_MAX_ARRAY_SIZE=ulong(MOST_LAYERS),
            PARENT_DEVICE=none,
            PARTITION_MAX_SUB_DEVICES=uint(0), PARTITION_PROPERTIES=none, PARTITION_AFFINITY_DOMAIN=none,
            PARTITION_TYPE=none, REFERENCE_COUNT=uint(1), PREFERRED_INTEROP_USER_SYNC=_YES,
            PRINTF_BUFFER_SIZE=ulong(PRINT_CAPACITY), IMAGE_PITCH_ALIGNMENT=uint(1),
            IMAGE_BASE_ADDRESS_ALIGNMENT=uint(1), MAX_READ_WRITE_IMAGE_ARGS=uint(64), MAX_GLOBAL_VARIABLE_SIZE=memory,
            QUEUE_ON_DEVICE_PROPERTIES=none, QUEUE_ON_DEVICE_PREFERRED_SIZE=uint(0), QUEUE_ON_DEVICE_MAX_SIZE=uint(0),
            MAX_ON_DEVICE_QUEUES=uint(0), MAX_ON_DEVICE_EVENTS=uint(0), SVM_CAPABILITIES=none,
            GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE=memory, MAX_PIPE_ARGS=uint(0), PIPE_MAX_ACTIVE_RESERVATIONS=uint(0),
            PIPE_MAX_PACKET_SIZE=uint(0), PREFERRED_PLATFORM_ATOMIC_ALIGNMENT=uint(0),
            PREFERRED_GLOBAL_ATOMIC_ALIGNMENT=uint(0), PREFERRED_LOCAL_ATOMIC_ALIGNMENT=uint(0), IL_VERSION=text(""),
            MAX_NUM_SUB_GROUPS=uint(limits.threads // device.warp_size), SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS=_YES,
            NUMERIC_VERSION=uint(_NUMBER),
        ) | numbered(
            0x1060, EXTENSIONS_WITH_VERSION=_versioned(_EXTENSIONS, [1 << 22] * len(_EXTENSIONS)), ILS_WITH_VERSION=b"",
            BUILT_IN_KERNELS_WITH_VERSION=b"", ATOMIC_MEMORY_CAPABILITIES=_ATOMICS,
            ATOMIC_FENCE_CAPABILITIES=_FENCES, NON_UNIFORM_WORK_GROUP_SUPPORT=_YES,
            OPENCL_C_ALL_VERSIONS=_versioned(["OpenCL C"] * len(_C_VERSIONS), _C_VERSIONS),
            PREFERRED_WORK_GROUP_SIZE_MULTIPLE=ulong(device.warp_size), WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT=_YES,
            GENERIC_ADDRESS_SPACE_SUPPORT=_YES,
        ) | numbered(
            0x106F, OPENCL_C_FEATURES=_versioned(_FEATURES, [_NUMBER] * len(_FEATURES)),
            DEVICE_ENQUEUE_CAPABILITIES=none, PIPE_SUPPORT=_NO,
            LATEST_CONFORMANCE_VERSION_PASSED=text("v0000-01-01-00"),
        ) | numbered(
            0x4231, SINGLE_FP_ATOMIC_CAPABILITIES=_FLOAT_ATOMICS, DOUBLE_FP_ATOMIC_CAPABILITIES=_FLOAT_ATOMICS,
            HALF_FP_ATOMIC_CAPABILITIES=none,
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
        return self._create_context(properties, self._host.require_devices(count, devices), callback, data)

    @serves("clCreateContextFromType")
    def create_context_of_type(self, properties: int, type: int, callback: int, data: int) -> Context:
        return self._create_context(properties, self._of_type(type), callback, data)

    def _create_context(self, properties: int, devices: Sequence[Device], callback: int, data: int) -> Context:
        given = self._host.properties(properties)
        if data and not callback:
            raise Failure(Status.INVALID_VALUE, "was given data for a callback, and no callback")
        for name in given.keys() - {_CONTEXT_PLATFORM, _INTEROP_USER_SYNC}:
            help = "the cpu device takes `CL_CONTEXT_PLATFORM`, and shares nothing with OpenGL or Direct3D"
            raise Failure(Status.INVALID_PROPERTY, f"was given the property {name:#x}", help=help)
        self._require_platform(given.get(_CONTEXT_PLATFORM, 0))
        return self._host.handles.add(Context(as_list(properties, given), devices))

    @serves("clGetContextInfo")
    def context_info(self, context: Context) -> Info:
        return numbered(
            0x1080, REFERENCE_COUNT=uint(context.references), DEVICES=ulong(*context.device_handles),
            PROPERTIES=ulong(*context.properties), NUM_DEVICES=uint(len(context.device_handles)),
        )  # fmt: skip

    @serves("clSetContextDestructorCallback")
    def at_contexts_end(self, context: Context, function: int, data: int) -> None:
        self._host.call_back_at_end(context, function, data)


def _require_type(type: int) -> None:
    if not type & (_DEFAULT | _CPU | _GPU | _ACCELERATOR | _CUSTOM):
        raise Failure(Status.INVALID_DEVICE_TYPE, f"was given {type:#x} as a type of device")
    if not type & (_DEFAULT | _CPU | _GPU):  # No mistake: programs ask for each type in turn.
        raise Failure(Status.DEVICE_NOT_FOUND)
