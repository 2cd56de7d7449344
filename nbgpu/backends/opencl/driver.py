"""An OpenCL device, through PyOpenCL."""

from __future__ import annotations

import contextlib
import itertools
import re
import tempfile
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl

from nbgpu.backends.device import HostArray, Local, Resources
from nbgpu.backends.driver import (
    AllocationHandle,
    DeviceInfo,
    Driver,
    DriverError,
    DriverLaunch,
    ImageValue,
    Loaded,
    Ordering,
    Progress,
    Value,
)
from nbgpu.backends.opencl import images, probe
from nbgpu.frontends.images import Sampler
from nbgpu.frontends.vendor.target import Compiled, Job

cl: Any = pyopencl  # Its annotations differ from one release to the next.

_OUT_OF_MEMORY = re.compile("MEM_OBJECT_ALLOCATION_FAILURE|OUT_OF_HOST_MEMORY|INVALID_BUFFER_SIZE")
_TOO_LARGE = re.compile("OUT_OF_RESOURCES|INVALID_WORK_(GROUP|ITEM)_SIZE|INVALID_GLOBAL_WORK_SIZE")
_NANOSECOND = 1e-9
_APPLE_TICK = 1 / 24e6
"""On Apple silicon, events count the ticks of a 24 MHz clock where OpenCL asks for nanoseconds."""


def connect(info: DeviceInfo) -> Driver:
    with _translated():
        devices = list(probe.all_devices())[info.number :]
        if not devices or devices[0].name.strip() != info.name:
            raise DriverError("other", f"OpenCL's list of devices has changed, and {info.name} is not where it was")
        return OpenCLDriver(devices[0])


class OpenCLDriver(Driver):
    def __init__(self, device: Any) -> None:
        self._device = device
        self._context = cl.Context([device])
        self._queue = cl.CommandQueue(self._context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        self._numbers = itertools.count(1)
        self._buffers: dict[int, Any] = {}
        self._modules: dict[int, dict[str, Any]] = {}
        self._latest: tuple[Job, Any] | None = None
        self._event: Any = None
        self._arguments: list[Any] = []
        """Those of the running kernel, which must stay alive."""
        self._enqueued = 0.0
        is_apple_silicon = device.platform.name.strip() == "Apple" and re.match(r"Apple [AM]\d", device.name)
        self._tick = _APPLE_TICK if is_apple_silicon else _NANOSECOND

    def allocate(self, nbytes: int, zeroed: bool) -> AllocationHandle:
        if nbytes > (most := self._device.max_mem_alloc_size):
            raise DriverError("memory", f"one array there can have at most {most} bytes")
        with _translated():
            buffer = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, max(nbytes, 1))
            if zeroed and nbytes:
                cl.enqueue_fill_buffer(self._queue, buffer, np.uint8(0), 0, nbytes).wait()
        self._buffers[number := next(self._numbers)] = buffer
        return AllocationHandle(number, 0)

    def free(self, number: int) -> None:
        del self._buffers[number]

    def write(self, number: int, offset: int, source: HostArray, ordering: Ordering) -> None:
        with _translated():
            cl.enqueue_copy(self._queue, self._buffers[number], source, dst_offset=offset)

    def read(
        self, number: int, offset: int, nbytes: int, ordering: Ordering, target: HostArray | None = None
    ) -> HostArray:
        target = np.empty(nbytes, np.uint8) if target is None else target
        with _translated():
            cl.enqueue_copy(self._queue, target, self._buffers[number], src_offset=offset)
        return target

    def compile(self, job: Job) -> Compiled:
        """The binary is empty: asking PoCL for one makes it compile all kernels, and drivers have caches."""
        try:
            program = self._build(job)
        except cl.Error as error:
            return Compiled(None, re.split(r"Build on <.*>:\n", str(error))[-1], {})
        with _translated():
            log = program.get_build_info(self._device, cl.program_build_info.LOG)
            names = program.get_info(cl.program_info.KERNEL_NAMES).split(";")
        return Compiled(b"", log, {name: name for name in job.names if name in names})

    def _build(self, job: Job) -> Any:
        if self._latest and self._latest[0] == job:
            return self._latest[1]
        with contextlib.ExitStack() as cleanup:
            cleanup.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore")  # That the log is not empty.
            options = [_quoted(option) for option in job.options]
            if self._device.version.startswith("OpenCL 3"):  # Most have the features of 2.0 only under this name.
                options = [option.replace("-cl-std=CL2.0", "-cl-std=CL3.0") for option in options]
            if job.headers:
                folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="nbgpu-"))
                for name, text in job.headers.items():
                    Path(folder, name).write_text(text, "utf-8")
                options.append(_quoted(f"-I{folder}"))
            program = cl.Program(self._context, job.text).build(options, cache_dir=False)
        self._latest = job, program
        return program

    def load(self, job: Job, binary: bytes, kernels: Sequence[str], variables: Mapping[str, int]) -> Loaded:
        with _translated():
            program = self._build(job)
            module = {name: cl.Kernel(program, name) for name in kernels}
            resources = {name: self._resources(kernel) for name, kernel in module.items()}
        self._modules[number := next(self._numbers)] = module
        return Loaded(number, resources, {})

    def _resources(self, kernel: Any) -> Resources:
        info = cl.kernel_work_group_info
        shared_bytes = kernel.get_work_group_info(info.LOCAL_MEM_SIZE, self._device)
        return Resources(shared_bytes, kernel.get_work_group_info(info.WORK_GROUP_SIZE, self._device))

    def unload(self, number: int) -> None:
        del self._modules[number]

    def start(self, launch: DriverLaunch) -> None:
        function, geometry = self._modules[launch.module][launch.kernel], launch.geometry
        size, block = geometry.extent[: geometry.dimensions], geometry.block[: geometry.dimensions]
        with _translated(launching=True):
            self._arguments = list(map(self._argument, launch.values))
            for index, argument in enumerate(self._arguments):
                function.set_arg(index, argument)
            self._enqueued = time.perf_counter()
            self._event = cl.enqueue_nd_range_kernel(self._queue, function, size, block)
            for value, image in zip(launch.values, self._arguments, strict=True):
                if isinstance(value, ImageValue) and value.is_written:
                    images.copy_back(self._queue, value.layout, image, self._buffers[value.number])
            self._queue.flush()

    def _argument(self, value: Value) -> Any:
        if isinstance(value, ImageValue):
            return images.filled(self._queue, value.layout, self._buffers[value.number])
        if isinstance(value, Sampler):
            return images.sampler(self._context, value)
        if isinstance(value, Local):
            return cl.LocalMemory(max(value.nbytes, 1))
        return self._buffers[value] if isinstance(value, int) else value

    def progress(self) -> Progress:
        states = cl.command_execution_status
        try:
            status = self._event.command_execution_status
            if status > states.COMPLETE:
                return Progress(status == states.RUNNING)  # Before that, PoCL is still compiling.
            self._queue.finish()  # What the kernel printed comes out here.
            self._arguments = []
            if status == states.COMPLETE:
                return Progress(True, self._seconds(self._event.profile.end - self._event.profile.start))
        except cl.Error as error:
            raise DriverError("fault", str(error), fatal=True) from None
        raise DriverError("fault", f"the kernel ended with status {status}", fatal=True)

    def _seconds(self, ticks: int) -> float:
        """No kernel takes longer than we have waited for it, so a driver that seems to say so counts nanoseconds."""
        if ticks * self._tick > time.perf_counter() - self._enqueued:
            self._tick = _NANOSECOND
        return ticks * self._tick


def _quoted(option: str) -> str:
    """The driver is given its options as one string."""
    return f'-I "{option[2:]}"' if option.startswith("-I") and " " in option else option


@contextlib.contextmanager
def _translated(launching: bool = False) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        text = str(error)
        too_large = launching and _TOO_LARGE.search(text)
        raise DriverError(
            "memory" if _OUT_OF_MEMORY.search(text) else "resources" if too_large else "other", text
        ) from None
