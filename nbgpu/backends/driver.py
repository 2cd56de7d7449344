"""What a vendor's library must do for one device. Only plain data passes, so a driver can live in another process."""

from __future__ import annotations

import abc
import importlib
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nbgpu.backends.device import Geometry, HostArray, Local, Resources
from nbgpu.backends.specs import DeviceKind, DeviceSpec, Limits
from nbgpu.frontends.images import ImageLayout, Sampler
from nbgpu.frontends.vendor.target import Compiled, Job, VendorTarget

LIBRARIES = {"cuda": "cupy", "hip": "cupy", "opencl": "pyopencl"}
WITH_STREAMS = frozenset({"cuda", "hip"})
"""The backends whose driver is a `StreamDriver`."""

_PACKAGES = {"cupy": "nbgpu.backends.cupy", "pyopencl": "nbgpu.backends.opencl"}
"""Each is imported only in the process that holds the driver."""
PATIENCE = 0.02
_BUSY_WAIT = 0.0005


class ImageValue(NamedTuple):
    """An image whose pixels are the allocation `number`."""

    number: int
    layout: ImageLayout
    is_written: bool


Value = bytes | int | Local | ImageValue | Sampler | None
"""A kernel's argument. An integer is the number of an allocation;
where that is its address, a view's has its offset added."""


class DeviceInfo(NamedTuple):
    """A device, as its driver describes it."""

    backend: str
    number: int
    name: str
    kind: DeviceKind
    total_memory: int
    limits: Limits
    target: VendorTarget
    details: str
    problem: str = ""
    """A key of `remedies`, if the device cannot be used."""
    prefix: str = ""
    """What a notebook on another machine puts before its id."""

    @property
    def id(self) -> str:
        return f"{self.prefix}{self.backend}:{self.number}"

    @property
    def spec(self) -> DeviceSpec:
        """Numba's kernels cannot be ported, so it is for the device to refuse them."""
        return DeviceSpec(
            id=self.id,
            name=self.name,
            backend=self.backend,
            kind=self.kind,
            total_memory=self.total_memory,
            warp_size=self.target.warp_size,
            limits=self.limits,
            languages=(self.backend, "numba"),
            has_doubles=self.target.doubles,
            details=self.details,
        )


class Survey(NamedTuple):
    """What one library finds on this machine."""

    devices: Sequence[DeviceInfo] = ()
    problem: str = ""
    """A key of `remedies`, if it finds none."""
    evidence: str = ""
    """The library's own words."""
    backend: str = ""
    """The one that this build of the library is for, if that is known."""


class AllocationHandle(NamedTuple):
    number: int
    address: int
    """Zero where kernels are not given addresses, as in OpenCL."""


class Loaded(NamedTuple):
    number: int
    kernels: dict[str, Resources]
    variables: dict[str, AllocationHandle]


class Progress(NamedTuple):
    started: bool
    seconds: float | None = None
    """By the device's clock, once the kernel has ended. For an event it is zero."""


class Ordering(NamedTuple):
    """Where a launch or a copy goes. A stream is known by its handle, and 0 is the default one."""

    stream: int = 0
    others: tuple[int, ...] = ()
    """Other libraries' streams, whose work so far comes before it and whose later work after it."""


class DriverLaunch(NamedTuple):
    module: int
    kernel: str
    geometry: Geometry
    values: Sequence[Value]
    cooperative: bool
    ordering: Ordering


class DriverError(Exception):
    """`kind` is memory, resources, fault or other. After a `fatal` one the process cannot use the device again."""

    def __init__(self, kind: str, text: str, fatal: bool = False) -> None:
        super().__init__(kind, text, fatal)
        self.kind, self.text, self.fatal = kind, text, fatal


class Driver(abc.ABC):
    """Its methods raise DriverError. Copies have ended when they return."""

    @abc.abstractmethod
    def allocate(self, nbytes: int, zeroed: bool) -> AllocationHandle: ...

    @abc.abstractmethod
    def free(self, number: int) -> None: ...

    @abc.abstractmethod
    def write(self, number: int, offset: int, source: HostArray, ordering: Ordering) -> None:
        """`source` is contiguous bytes."""

    @abc.abstractmethod
    def read(
        self, number: int, offset: int, nbytes: int, ordering: Ordering, target: HostArray | None = None
    ) -> HostArray:
        """Into `target`, which is contiguous bytes, or else into a new array."""

    @abc.abstractmethod
    def compile(self, job: Job) -> Compiled: ...

    @abc.abstractmethod
    def load(self, job: Job, binary: bytes, kernels: Sequence[str], variables: Mapping[str, int]) -> Loaded: ...

    @abc.abstractmethod
    def unload(self, number: int) -> None: ...

    @abc.abstractmethod
    def start(self, launch: DriverLaunch) -> None:
        """One at a time: `progress` tells of the latest."""

    @abc.abstractmethod
    def progress(self) -> Progress: ...

    def is_busy(self) -> bool:
        """Whether a kernel has yet to end."""
        return self.progress().seconds is None

    def owns(self, address: int) -> bool:
        """Whether another library's pointer is one into this device's memory."""
        return False

    def usage(self) -> tuple[int, int] | None:
        """The bytes that are used and free."""
        return None

    def launch(self, launch: DriverLaunch) -> Progress:
        self.start(launch)
        return self.wait()

    def wait(self) -> Progress:
        """For a moment only. A driver's own wait could not be interrupted."""
        begun = time.perf_counter()
        while (progress := self.progress()).seconds is None and (elapsed := time.perf_counter() - begun) < PATIENCE:
            pause(elapsed)
        return progress


class StreamDriver(Driver):
    """One with streams, which all wait for the default stream as it does for them.

    A mark is the number of an event or of a queued launch. Later ones have higher numbers.
    """

    @abc.abstractmethod
    def open_stream(self) -> int: ...

    @abc.abstractmethod
    def close_stream(self, stream: int) -> None: ...

    @abc.abstractmethod
    def enqueue(self, launch: DriverLaunch) -> int:
        """Gives its mark."""

    @abc.abstractmethod
    def record(self, stream: int) -> int:
        """Gives its mark."""

    @abc.abstractmethod
    def follow(self, stream: int, mark: int) -> None:
        """The stream's later work comes after the mark."""

    @abc.abstractmethod
    def progress_of(self, mark: int) -> Progress: ...

    @abc.abstractmethod
    def seconds_between(self, first: int, second: int) -> float:
        """The device has come to both marks."""

    @abc.abstractmethod
    def forget(self, mark: int) -> None: ...

    @abc.abstractmethod
    def lend(self, number: int, streams: Sequence[int]) -> None:
        """Another library has the allocation's address from now on. Its `streams` wait for all our work so far."""


def pause(elapsed: float) -> None:
    """Between two looks at the device. It lengthens a wait by a twentieth at most."""
    if elapsed > _BUSY_WAIT:
        time.sleep(min(elapsed, PATIENCE) / 20)


def survey(library: str) -> Survey:
    found: Survey = importlib.import_module(f"{_PACKAGES[library]}.probe").survey()
    return found


def connect(info: DeviceInfo) -> Driver:
    driver: Driver = importlib.import_module(f"{_PACKAGES[LIBRARIES[info.backend]]}.driver").connect(info)
    return driver
