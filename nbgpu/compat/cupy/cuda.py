"""`cupy.cuda`: its one device, its streams and its events."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from nbgpu.api import adapters, library_streams
from nbgpu.errors import DeviceError
from nbgpu.runtime.commands import HostWork
from nbgpu.runtime.ordering.callers import CUPY

_ODD_NAMES = {
    "MultiprocessorCount": "MultiProcessorCount",
    "MaxThreadsPerMultiprocessor": "MaxThreadsPerMultiProcessor",
    "MultiGpuBoard": "IsMultiGpuBoard",
}
_PROPERTIES = {
    "maxThreadsPerBlock": "MAX_THREADS_PER_BLOCK",
    "sharedMemPerBlock": "MAX_SHARED_MEMORY_PER_BLOCK",
    "sharedMemPerBlockOptin": "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN",
    "sharedMemPerMultiprocessor": "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR",
    "totalConstMem": "TOTAL_CONSTANT_MEMORY",
    "regsPerBlock": "MAX_REGISTERS_PER_BLOCK",
    "regsPerMultiprocessor": "MAX_REGISTERS_PER_MULTIPROCESSOR",
    "warpSize": "WARP_SIZE",
    "major": "COMPUTE_CAPABILITY_MAJOR",
    "minor": "COMPUTE_CAPABILITY_MINOR",
    "multiProcessorCount": "MULTIPROCESSOR_COUNT",
    "maxThreadsPerMultiProcessor": "MAX_THREADS_PER_MULTIPROCESSOR",
    "maxBlocksPerMultiProcessor": "MAX_BLOCKS_PER_MULTIPROCESSOR",
    "clockRate": "CLOCK_RATE",
    "memoryClockRate": "MEMORY_CLOCK_RATE",
    "memoryBusWidth": "GLOBAL_MEMORY_BUS_WIDTH",
    "l2CacheSize": "L2_CACHE_SIZE",
    "concurrentKernels": "CONCURRENT_KERNELS",
    "managedMemory": "MANAGED_MEMORY",
}


def _choose(device: int) -> None:
    if device:
        raise DeviceError(
            f"invalid device ordinal: {device}", "there is one device, and its number is 0", code="no-device"
        )


class Device(adapters.Partial):
    _stands_for = "cupy.cuda.Device"

    def __init__(self, device: Any = None) -> None:
        self.id = int(device or 0)

    def use(self) -> Device:
        _choose(self.id)
        return self

    def synchronize(self) -> None:
        self.use()
        library_streams.synchronize()

    @property
    def compute_capability(self) -> str:
        properties = getDeviceProperties(self.id)
        return f"{properties['major']}{properties['minor']}"

    @property
    def mem_info(self) -> tuple[int, int]:
        self.use()
        return adapters.memory_info()

    @property
    def attributes(self) -> dict[str, int]:
        self.use()
        named = {name.title().replace("_", ""): value for name, value in adapters.attributes().items()}
        return {_ODD_NAMES.get(name, name): value for name, value in named.items()}

    __enter__ = use

    def __exit__(self, *exception: object) -> None:
        pass

    def __int__(self) -> int:
        return self.id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and other.id == self.id

    def __hash__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        return f"<CUDA Device {self.id}: {adapters.device_name()}>"


class Event(library_streams.LibraryEvent):
    _stands_for, done = "cupy.cuda.Event", property(library_streams.LibraryEvent._has_ended)

    def __init__(self, block: bool = False, disable_timing: bool = False, interprocess: bool = False) -> None:
        self._is_timed = not disable_timing

    def record(self, stream: Any = None) -> None:
        self._record(stream or current_stream())

    def synchronize(self) -> None:
        self._synchronize()


def get_elapsed_time(start_event: Event, end_event: Event) -> float:
    return library_streams.milliseconds(start_event, end_event)


_entered: list[Stream | None] = [None]
"""The last is current. None is the default stream."""


def current_stream() -> Stream | None:
    return _entered[-1]


class _Default:
    """`Stream.null`, which is made anew as the current device may have changed."""

    def __get__(self, instance: object, owner: type[Stream]) -> Stream:
        return owner(null=True)


class Stream(library_streams.LibraryStream):
    _stands_for, _library, device_id = "cupy.cuda.Stream", CUPY, 0
    done = property(library_streams.LibraryStream.query)
    null: ClassVar[Any] = _Default()
    ptds: ClassVar[Any] = _Default()

    def __init__(
        self, null: bool = False, non_blocking: bool = False, ptds: bool = False, priority: Any = None
    ) -> None:
        super().__init__(null or ptds, not non_blocking)
        self.ptr, self.is_non_blocking, self.priority = 0 if null else id(self), non_blocking, priority or 0

    def use(self) -> Stream:
        _entered[-1] = self
        return self

    def record(self, event: Event | None = None) -> Any:
        event = event or Event(disable_timing=True)
        event._record(self)
        return event

    def wait_event(self, event: Event) -> None:
        event._wait_on(self)

    def launch_host_func(self, callback: Callable[[Any], None], arg: Any) -> None:
        self.submit(HostWork(lambda: callback(arg)))

    def add_callback(self, callback: Callable[[Stream, int, Any], None], arg: Any) -> None:
        self.submit(HostWork(lambda: callback(self, 0, arg)))

    def __enter__(self) -> Stream:
        _entered.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.pop()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and other.ptr == self.ptr

    def __hash__(self) -> int:
        return self.ptr


def get_current_stream(device_id: int = -1) -> Stream:
    return current_stream() or Stream(null=True)


def getDeviceProperties(device: int) -> dict[str, Any]:
    _choose(device)
    known = adapters.attributes()
    return {
        "name": adapters.device_name().encode(),
        "totalGlobalMem": adapters.memory_info()[1],
        "maxThreadsDim": tuple(known[f"MAX_BLOCK_DIM_{axis}"] for axis in "XYZ"),
        "maxGridSize": tuple(known[f"MAX_GRID_DIM_{axis}"] for axis in "XYZ"),
        **{name: known[attribute] for name, attribute in _PROPERTIES.items()},
    }


RUNTIME: dict[str, Any] = {
    "is_hip": False,
    "getDeviceCount": lambda: 1,
    "getDevice": lambda: 0,
    "setDevice": _choose,
    "getDeviceProperties": getDeviceProperties,
    "deviceSynchronize": library_streams.synchronize,
    "memGetInfo": adapters.memory_info,
    **dict.fromkeys(("runtimeGetVersion", "driverGetVersion"), lambda: adapters.CUDA_VERSION_NUMBER),
    "CUDARuntimeError": DeviceError,
}
