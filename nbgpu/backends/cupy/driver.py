"""An NVIDIA or AMD GPU, through CuPy's bindings.

Not through its RawModule, which flushes denormals whatever the options say, loses the log on a cache hit,
and gives equal sources the same variables.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import itertools
import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np

from nbgpu.backends.cupy.blocks import Blocks
from nbgpu.backends.cupy.current_device import CurrentDevice
from nbgpu.backends.device import Geometry, HostArray, Resources
from nbgpu.backends.driver import (
    AllocationHandle,
    DeviceInfo,
    Driver,
    DriverError,
    DriverLaunch,
    Loaded,
    Ordering,
    Progress,
    StreamDriver,
    Value,
)
from nbgpu.frontends.vendor.target import Compiled, Job

P = ParamSpec("P")
T = TypeVar("T")

# These numbers are the same in CUDA and HIP.
_MAX_THREADS, _SHARED_BYTES, _REGISTERS, _MAX_DYNAMIC_SHARED = 0, 1, 4, 8
_TO_DEVICE, _TO_HOST = 1, 2
_BLOCKING, _NON_BLOCKING = 0, 1
_TIMED, _UNTIMED = 0, 2
_NOT_READY = 600
_KINDS = {2: "memory", 9: "resources", 701: "resources", 720: "resources"}
_FAULTS = {700, 702, 710, 714, 715, 716, 717, 718, 719}
_UNASKED_SHARED = 48 << 10

_WAITED_FOR = 0
"""The mark of the launch that `start` made."""


def connect(info: DeviceInfo) -> Driver:
    os.environ.setdefault("HIP_SKIP_ABORT_ON_GPU_ERROR", "1")  # Or ROCm ends the process on a bad pointer.
    import cupy

    return CupyDriver(cupy, info)


class _Events(NamedTuple):
    """Those of a mark."""

    end: int
    begin: int | None = None
    """Only a launch has it."""


def _on_device(method: Callable[Concatenate[CupyDriver, P], T]) -> Callable[Concatenate[CupyDriver, P], T]:
    """The method runs with the driver's device current, and CuPy's errors become DriverError."""

    @functools.wraps(method)
    def call(self: CupyDriver, /, *args: P.args, **named: P.kwargs) -> T:
        try:
            return self._current.run(lambda: method(self, *args, **named))
        except MemoryError as error:
            raise DriverError("memory", str(error)) from None
        except (self._runtime.CUDARuntimeError, self._driver.CUDADriverError) as error:
            faulted = error.status in _FAULTS
            raise DriverError("fault" if faulted else _KINDS.get(error.status, "other"), str(error), faulted) from None

    return call


class CupyDriver(StreamDriver):
    def __init__(self, cupy: Any, info: DeviceInfo) -> None:
        self._cuda, self._runtime, self._driver, self._info = cupy.cuda, cupy.cuda.runtime, cupy.cuda.driver, info
        self._current = CurrentDevice(self._runtime, info.number)
        self._blocks = Blocks(self._runtime, lambda: cupy.get_default_memory_pool().free_all_blocks())
        self._numbers = itertools.count(1)
        self._modules: dict[int, tuple[Any, dict[str, Any]]] = {}
        self._unloaded: list[object] = []
        self._marks: dict[int, _Events] = {}
        self._running: set[int] = set()
        """The marks of launches that have not been seen to end."""
        self._set_up()

    @_on_device
    def _set_up(self) -> None:
        self._marks[_WAITED_FOR] = _Events(self._new_event(), self._new_event())
        self._baton = self._new_event(_UNTIMED)
        self._chores = self._runtime.streamCreateWithFlags(_NON_BLOCKING)

    def _new_event(self, flags: int = _TIMED) -> int:
        event: int = self._runtime.eventCreateWithFlags(flags)
        return event

    def _order(self, first: Sequence[int], then: Sequence[int]) -> None:
        """Later work on the streams `then` comes after the work so far on `first`. The host does not wait."""
        for earlier in first if then else ():
            self._runtime.eventRecord(self._baton, earlier)
            for later in then:
                if later != earlier:
                    self._runtime.streamWaitEvent(later, self._baton)

    def _give_back(self) -> None:
        """The driver waits for the whole device to take back memory or code, so not while a kernel of ours runs."""
        if not self._running:
            self._unloaded.clear()
            self._blocks.trim()

    # Memory.

    @_on_device
    def allocate(self, nbytes: int, zeroed: bool) -> AllocationHandle:
        """An allocation's number is its address, so another library's memory needs no entry here."""
        address = self._blocks.take(nbytes, is_busy=bool(self._running))
        if zeroed and nbytes:
            self._runtime.memsetAsync(address, 0, nbytes, self._chores)
            self._runtime.streamSynchronize(self._chores)
        return AllocationHandle(address, address)

    @_on_device
    def free(self, number: int) -> None:
        self._blocks.put_back(number)
        self._give_back()

    def write(self, number: int, offset: int, source: HostArray, ordering: Ordering) -> None:
        self._copy(number + offset, source.ctypes.data, source.nbytes, _TO_DEVICE, ordering)

    def read(
        self, number: int, offset: int, nbytes: int, ordering: Ordering, target: HostArray | None = None
    ) -> HostArray:
        target = np.empty(nbytes, np.uint8) if target is None else target
        self._copy(target.ctypes.data, number + offset, nbytes, _TO_HOST, ordering)
        return target

    @_on_device
    def _copy(self, target: int, source: int, nbytes: int, kind: int, ordering: Ordering) -> None:
        self._order(ordering.others, [ordering.stream])
        self._runtime.memcpyAsync(target, source, nbytes, kind, ordering.stream)
        self._runtime.streamSynchronize(ordering.stream)

    @_on_device
    def owns(self, address: int) -> bool:
        try:
            attributes = self._runtime.pointerGetAttributes(address)
        except self._runtime.CUDARuntimeError as error:
            if error.status in _FAULTS:
                raise
            return False
        return bool(attributes.devicePointer == address and attributes.device == self._info.number)

    @_on_device
    def lend(self, number: int, streams: Sequence[int]) -> None:
        self._blocks.lend(number)
        self._order([0], streams)

    @_on_device
    def usage(self) -> tuple[int, int]:
        free, total = self._runtime.memGetInfo()
        return total - free, free

    # Code.

    def compile(self, job: Job) -> Compiled:
        return compile(self._cuda.nvrtc, job)

    @_on_device
    def load(self, job: Job, binary: bytes, kernels: Sequence[str], variables: Mapping[str, int]) -> Loaded:
        module = self._cuda.Module()
        module.load(binary)
        functions = {name: module.get_function(name) for name in kernels}
        resources = {name: self._resources(function) for name, function in functions.items()}
        addresses = {name: module.get_global_var(name) for name in variables}
        self._modules[number := next(self._numbers)] = module, functions
        return Loaded(
            number, resources, {name: AllocationHandle(address, address) for name, address in addresses.items()}
        )

    def _resources(self, function: Any) -> Resources:
        ask = self._driver.funcGetAttribute
        return Resources(*(ask(attribute, function.ptr) for attribute in (_SHARED_BYTES, _MAX_THREADS, _REGISTERS)))

    @_on_device
    def unload(self, number: int) -> None:
        self._unloaded.append(self._modules.pop(number))
        self._give_back()

    # Launches.

    @_on_device
    def start(self, launch: DriverLaunch) -> None:
        self._launch(launch, _WAITED_FOR)

    @_on_device
    def enqueue(self, launch: DriverLaunch) -> int:
        self._marks[mark := next(self._numbers)] = _Events(self._new_event(), self._new_event())
        try:
            self._launch(launch, mark)
        except Exception:
            self._destroy(mark)
            raise
        return mark

    def _launch(self, launch: DriverLaunch, mark: int) -> None:
        """Not through CuPy's Function, which would pack the arguments between the two events."""
        function, (stream, others) = self._modules[launch.module][1][launch.kernel].ptr, launch.ordering
        grid, block, shared_bytes, *_ = launch.geometry
        self._make_room(function, launch.geometry, launch.cooperative)
        parameters = _Parameters(launch.values)
        arguments = function, *grid, *block, shared_bytes, stream, parameters.address
        if launch.cooperative:
            run = functools.partial(self._driver.launchCooperativeKernel, *arguments)
        else:
            run = functools.partial(self._driver.launchKernel, *arguments, 0)
        (end, begin), record = self._marks[mark], self._runtime.eventRecord
        self._order(others, [stream])
        self._running.add(mark)
        try:
            record(begin, stream)
            run()
        except self._driver.CUDADriverError:
            self._running.discard(mark)
            raise
        finally:
            record(end, stream)
        self._order([stream], others)

    def _make_room(self, function: int, geometry: Geometry, cooperative: bool) -> None:
        grid, block, shared_bytes, *_ = geometry
        driver = self._driver
        if self._info.backend == "hip":
            if any(blocks * threads >= 2**32 for blocks, threads in zip(grid, block, strict=True)):
                raise DriverError("resources", "HIP takes fewer than 2**32 threads in each dimension")
            return
        if shared_bytes and shared_bytes + driver.funcGetAttribute(_SHARED_BYTES, function) > _UNASKED_SHARED:
            driver.funcSetAttribute(function, _MAX_DYNAMIC_SHARED, shared_bytes)
        if cooperative:  # The driver's own refusal would not say how many fit.
            each = driver.occupancyMaxActiveBlocksPerMultiprocessor(function, math.prod(block), shared_bytes)
            most = each * self._runtime.getDeviceProperties(self._info.number)["multiProcessorCount"]
            if math.prod(grid) > most:
                raise DriverError("resources", f"a kernel that synchronises its grid can have at most {most} blocks")

    def progress(self) -> Progress:
        return self.progress_of(_WAITED_FOR)

    @_on_device
    def is_busy(self) -> bool:
        ends = {mark: self._marks[mark].end for mark in self._running}
        self._running = {mark for mark, end in ends.items() if self._runtime.eventQuery(end) == _NOT_READY}
        return bool(self._running)

    # Streams.

    @_on_device
    def open_stream(self) -> int:
        stream: int = self._runtime.streamCreateWithFlags(_BLOCKING)
        return stream

    @_on_device
    def close_stream(self, stream: int) -> None:
        self._runtime.streamDestroy(stream)

    @_on_device
    def record(self, stream: int) -> int:
        self._marks[mark := next(self._numbers)] = _Events(self._new_event())
        self._runtime.eventRecord(self._marks[mark].end, stream)
        return mark

    @_on_device
    def follow(self, stream: int, mark: int) -> None:
        self._runtime.streamWaitEvent(stream, self._marks[mark].end)

    @_on_device
    def progress_of(self, mark: int) -> Progress:
        end, begin = self._marks[mark]
        if self._runtime.eventQuery(end) == _NOT_READY:
            return Progress(begin is not None and self._runtime.eventQuery(begin) != _NOT_READY)
        self._runtime.eventSynchronize(end)  # This raises a fault, and writes what the kernel printed.
        seconds = 0.0 if begin is None else self._runtime.eventElapsedTime(begin, end) * 1e-3
        self._running.discard(mark)
        self._give_back()
        return Progress(True, seconds)

    @_on_device
    def seconds_between(self, first: int, second: int) -> float:
        milliseconds: float = self._runtime.eventElapsedTime(self._marks[first].end, self._marks[second].end)
        return milliseconds * 1e-3

    @_on_device
    def forget(self, mark: int) -> None:
        self._destroy(mark)

    def _destroy(self, mark: int) -> None:
        self._running.discard(mark)
        for event in filter(None, self._marks.pop(mark)):
            self._runtime.eventDestroy(event)


class _Parameters:
    """A launch's arguments as the driver takes them: `address` is that of an array of pointers, one to each."""

    def __init__(self, values: Sequence[Value]) -> None:
        self._values = [ctypes.create_string_buffer(_bytes_of(value)) for value in values]
        self._pointers = (ctypes.c_void_p * (len(values) + 1))(*map(ctypes.addressof, self._values))
        self.address = ctypes.addressof(self._pointers)


def _bytes_of(value: Value) -> bytes:
    assert value is None or isinstance(value, bytes | int)
    return value if isinstance(value, bytes) else (value or 0).to_bytes(8, "little")


def compile(nvrtc: Any, job: Job) -> Compiled:
    """Needs no GPU. On ROCm, CuPy's `nvrtc` is hipRTC."""
    texts, names = [text.encode() for text in job.headers.values()], [name.encode() for name in job.headers]
    program = nvrtc.createProgram(job.text, "nbgpu.cu", texts, names)
    try:
        for name in job.names:
            nvrtc.addNameExpression(program, name)
        try:
            nvrtc.compileProgram(program, list(job.options))
        except nvrtc.NVRTCError as error:
            return Compiled(None, nvrtc.getProgramLog(program) or f"error: {error}", {})
        lowered = {}
        for name in job.names:
            with contextlib.suppress(nvrtc.NVRTCError):
                lowered[name] = nvrtc.getLoweredName(program, name)
        is_cubin = any("arch" in option and "sm_" in option for option in job.options)
        binary = nvrtc.getCUBIN(program) if is_cubin else nvrtc.getPTX(program)
        # CuPy drops the last byte, which it takes for the end of a string.
        return Compiled(binary + b"\0", nvrtc.getProgramLog(program), lowered)
    finally:
        nvrtc.destroyProgram(program)
