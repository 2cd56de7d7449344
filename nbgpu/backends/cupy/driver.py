"""An NVIDIA or AMD GPU, through CuPy's bindings.

Not through its RawModule, which flushes denormals whatever the options say, loses the log on a cache hit,
and gives equal sources the same variables.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nbgpu.backends.device import Geometry, HostArray, Local, Resources
from nbgpu.backends.driver import AllocationHandle, DeviceInfo, Driver, DriverError, Loaded, Progress, Value
from nbgpu.frontends.vendor.target import Compiled, Job

# These numbers are the same in CUDA and HIP.
_MAX_THREADS, _SHARED_BYTES, _REGISTERS, _MAX_DYNAMIC_SHARED = 0, 1, 4, 8
_TO_DEVICE, _TO_HOST = 1, 2
_NOT_READY = 600
_KINDS = {2: "memory", 9: "resources", 701: "resources", 720: "resources"}
_FAULTS = {700, 702, 710, 714, 715, 716, 717, 718, 719}
_UNASKED_SHARED = 48 << 10


def connect(info: DeviceInfo) -> Driver:
    os.environ.setdefault("HIP_SKIP_ABORT_ON_GPU_ERROR", "1")  # Or ROCm ends the process on a bad pointer.
    import cupy

    return CupyDriver(cupy.cuda, info)


class CupyDriver(Driver):
    def __init__(self, cuda: Any, info: DeviceInfo) -> None:
        self._cuda, self._runtime, self._info = cuda, cuda.runtime, info
        self._numbers = itertools.count(1)
        self._allocations: dict[int, Any] = {}
        self._modules: dict[int, tuple[Any, dict[str, Any]]] = {}
        with self._current():
            self._events = cuda.Event(), cuda.Event()

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        """On our device, leaving the user's choice of one as it was."""
        try:
            with self._cuda.Device(self._info.number):
                yield
        except MemoryError as error:
            raise DriverError("memory", str(error)) from None
        except (self._runtime.CUDARuntimeError, self._cuda.driver.CUDADriverError) as error:
            faulted = error.status in _FAULTS
            raise DriverError("fault" if faulted else _KINDS.get(error.status, "other"), str(error), faulted) from None

    @contextlib.contextmanager
    def _in_order(self) -> Iterator[None]:
        """After whatever another library has queued on any stream, and before whatever it queues next."""
        with self._current():
            self._runtime.deviceSynchronize()
            yield
            self._runtime.deviceSynchronize()

    def allocate(self, nbytes: int, zeroed: bool) -> AllocationHandle:
        """An allocation's number is its address, so another library's memory needs no entry here."""
        with self._in_order():
            pointer = self._cuda.alloc(max(nbytes, 1))
            if zeroed:
                self._runtime.memset(pointer.ptr, 0, nbytes)
        self._allocations[pointer.ptr] = pointer
        return AllocationHandle(pointer.ptr, pointer.ptr)

    def free(self, number: int) -> None:
        del self._allocations[number]

    def write(self, number: int, offset: int, source: HostArray) -> None:
        with self._in_order():
            self._runtime.memcpy(number + offset, source.ctypes.data, source.nbytes, _TO_DEVICE)

    def read(self, number: int, offset: int, nbytes: int, target: HostArray | None = None) -> HostArray:
        target = np.empty(nbytes, np.uint8) if target is None else target
        with self._in_order():
            self._runtime.memcpy(target.ctypes.data, number + offset, nbytes, _TO_HOST)
        return target

    def owns(self, address: int) -> bool:
        try:
            with self._current():
                attributes = self._runtime.pointerGetAttributes(address)
        except DriverError:
            return False
        return bool(attributes.devicePointer == address and attributes.device == self._info.number)

    def compile(self, job: Job) -> Compiled:
        return compile(self._cuda.nvrtc, job)

    def load(self, job: Job, binary: bytes, kernels: Sequence[str], variables: Mapping[str, int]) -> Loaded:
        with self._current():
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
        ask = self._cuda.driver.funcGetAttribute
        return Resources(*(ask(attribute, function.ptr) for attribute in (_SHARED_BYTES, _MAX_THREADS, _REGISTERS)))

    def unload(self, number: int) -> None:
        with self._current():
            del self._modules[number]

    def start(self, module: int, kernel: str, geometry: Geometry, values: Sequence[Value], cooperative: bool) -> None:
        function, stream = self._modules[module][1][kernel], self._cuda.Stream.null
        grid, block, shared_bytes, _ = geometry
        arguments = tuple(map(_by_value, values))
        with self._current():
            self._make_room(function, geometry, cooperative)
            self._runtime.deviceSynchronize()
            self._events[0].record(stream)
            function(grid, block, arguments, shared_bytes, stream, cooperative)
            self._events[1].record(stream)

    def _make_room(self, function: Any, geometry: Geometry, cooperative: bool) -> None:
        grid, block, shared_bytes, _ = geometry
        driver = self._cuda.driver
        if self._info.backend == "hip":
            if any(blocks * threads >= 2**32 for blocks, threads in zip(grid, block, strict=True)):
                raise DriverError("resources", "HIP takes fewer than 2**32 threads in each dimension")
            return
        if shared_bytes and shared_bytes + driver.funcGetAttribute(_SHARED_BYTES, function.ptr) > _UNASKED_SHARED:
            driver.funcSetAttribute(function.ptr, _MAX_DYNAMIC_SHARED, shared_bytes)
        if cooperative:  # CuPy would run fewer blocks than it was asked to.
            each = driver.occupancyMaxActiveBlocksPerMultiprocessor(function.ptr, math.prod(block), shared_bytes)
            most = each * self._runtime.getDeviceProperties(self._info.number)["multiProcessorCount"]
            if math.prod(grid) > most:
                raise DriverError("resources", f"a kernel that synchronises its grid can have at most {most} blocks")

    def progress(self) -> Progress:
        with self._current():
            if self._runtime.eventQuery(self._events[1].ptr) == _NOT_READY:
                return Progress(True)
            self._runtime.deviceSynchronize()  # This raises a fault, and writes what the kernel printed.
            return Progress(True, self._cuda.get_elapsed_time(*self._events) * 1e-3)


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


def _by_value(value: Value) -> HostArray:
    """CuPy passes the bytes of a host array that has one element."""
    assert not isinstance(value, Local)
    content = value if isinstance(value, bytes) else (value or 0).to_bytes(8, "little")
    return np.frombuffer(content or b"\0", f"V{len(content) or 1}")
