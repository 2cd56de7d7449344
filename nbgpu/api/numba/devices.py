"""Numba's one GPU and its context, which are nbgpu's current device."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from nbgpu.api import adapters, library_streams
from nbgpu.api.numba import streams
from nbgpu.errors import DeviceError
from nbgpu.runtime import context


class CudaSupportError(DeviceError, ImportError):
    """Numba raises it where there is no GPU, so programs catch it. It is never raised here."""


class CudaAPIError(DeviceError):
    """The same for a call that the driver refuses."""


class MemoryInfo(NamedTuple):
    free: int
    total: int


class _Name(str):
    """Numba's older versions give bytes."""

    def decode(self, *how: Any) -> str:
        return str(self)


class Device(adapters.Partial):
    _stands_for = "numba.cuda.cudadrv.driver.Device"
    id = 0
    uuid = "GPU-00000000-0000-0000-0000-000000000000"
    supports_float16, supports_bfloat16, supports_fp8 = True, False, False

    @property
    def name(self) -> str:
        return _Name(adapters.device_name())

    @property
    def compute_capability(self) -> tuple[int, int]:
        return self.COMPUTE_CAPABILITY_MAJOR, self.COMPUTE_CAPABILITY_MINOR

    def __getattr__(self, name: str) -> Any:
        known = adapters.attributes()
        return known[name] if name in known else super().__getattr__(name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *adapters.attributes()]

    def get_primary_context(self) -> Context:
        return _CONTEXT

    def reset(self) -> None:
        """Arrays are freed with their last reference, and stay good until then."""

    def __enter__(self) -> Device:
        return self

    def __exit__(self, *exception: object) -> None:
        """There is no other to go back to."""

    def __repr__(self) -> str:
        return f"<CUDA device 0 '{self.name}'>"


class _Deallocations(list[None]):
    """None is ever pending."""


class Context(adapters.Partial):
    _stands_for = "numba.cuda.cudadrv.driver.Context"
    device = Device()
    deallocations = _Deallocations()

    def get_memory_info(self) -> MemoryInfo:
        return MemoryInfo(*adapters.memory_info())

    def synchronize(self) -> None:
        library_streams.synchronize()

    def reset(self) -> None:
        self.device.reset()

    def create_stream(self) -> streams.NumbaStream:
        return streams.new_stream()

    def get_default_stream(self) -> streams.NumbaStream:
        return streams.NumbaStream(streams.DEFAULT)

    def create_event(self, timing: bool = True) -> streams.NumbaEvent:
        return streams.NumbaEvent(timing)

    def defer_cleanup(self) -> contextlib.AbstractContextManager[None]:
        return _nothing()


class _Devices(tuple[Device]):
    current = Context.device
    lst = property(list)


_CONTEXT, _GPUS = Context(), _Devices([Context.device])


def current_context(devnum: int | None = None) -> Context:
    if devnum not in (None, 0):
        raise DeviceError(f"there is no device {devnum!r}: nbgpu stands in for one GPU", "use device 0")
    return _CONTEXT


def require_context(fn: Callable[..., Any]) -> Callable[..., Any]:
    """There always is one."""
    return fn


@contextlib.contextmanager
def _nothing() -> Iterator[None]:
    """Freeing makes nothing wait here, and the history has every launch."""
    yield


def detect() -> bool:
    device = Context.device
    is_cpu = context.current_device().kind == "cpu"
    rows = {
        "Compute Capability": "{}.{}".format(*device.compute_capability),
        "Warp Size": device.WARP_SIZE,
        **({"Kernels run on": "this machine's CPU; nbgpu stands in for a GPU"} if is_cpu else {}),
    }
    print("Found 1 CUDA devices", f"id 0    {device.name}    [SUPPORTED]", sep="\n")
    print(*(f"{key:>24}: {value}" for key, value in rows.items()), sep="\n")
    return True


class _Runtime(adapters.Partial):
    _stands_for = "numba.cuda.runtime"

    def get_version(self) -> tuple[int, int]:
        return adapters.CUDA_VERSION


class _Driver(_Runtime):
    _stands_for = "numba.cuda.cudadrv.driver.driver"
    is_available = True

    def get_device_count(self) -> int:
        return len(_GPUS)


NAMES: dict[str, Any] = {
    "gpus": _GPUS,
    "list_devices": lambda: _GPUS,
    "current_context": current_context,
    "require_context": require_context,
    "select_device": lambda device_id: current_context(device_id).device,
    "get_current_device": lambda: Context.device,
    "close": lambda: _CONTEXT.reset(),
    "detect": detect,
    **{f"is_{name}": lambda: True for name in ("available", "supported_version", "float16_supported")},
    **{f"is_{name}_supported": lambda: False for name in ("bfloat16", "fp8")},
    **{name: lambda: None for name in ("cuda_error", "profile_start", "profile_stop")},
    "defer_cleanup": _nothing,
    "profiling": _nothing,
    **dict.fromkeys(("runtime", "cudadrv.runtime.runtime"), _Runtime()),
    "cudadrv.runtime.get_version": _Runtime().get_version,
    "cudadrv.driver.driver": _Driver(),
    "cudadrv.driver.get_version": _Driver().get_version,
    "MemoryInfo": MemoryInfo,
    "CudaSupportError": CudaSupportError,
    "cudadrv.error.CudaSupportError": CudaSupportError,
    "cudadrv.devices.gpus": _GPUS,
    "cudadrv.devices.get_context": current_context,
    "cudadrv.devices.reset": lambda: _CONTEXT.reset(),
    **{
        f"cudadrv.driver.{kind.__name__}": kind
        for kind in (Device, Context, MemoryInfo, CudaAPIError, CudaSupportError)
    },
}
