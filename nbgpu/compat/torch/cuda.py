"""The names of `torch.cuda` that are replaced. There is one device."""

from __future__ import annotations

import contextlib
import itertools
import weakref
from collections.abc import Callable
from typing import Any

import torch

from nbgpu.api import adapters, library_streams
from nbgpu.compat.torch import ordering, transfers
from nbgpu.compat.torch.storages import OnDevice
from nbgpu.errors import Unsupported
from nbgpu.runtime import context, streams


def _checked(device: Any) -> None:
    device = getattr(device, "idx", device)
    if device not in (None, -1) and not transfers.is_cuda(device):
        raise ValueError(f"Expected a cuda device, but got: {device}")


def _of_the_device(give: Callable[[], Any]) -> Callable[..., Any]:
    def function(device: Any = None) -> Any:
        _checked(device)
        return give()

    return function


class Event(adapters.Partial):
    _stands_for = "torch.cuda.Event"
    device = transfers.CUDA

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False, external: bool = False
    ) -> None:
        self._has_timing = enable_timing
        self._recorded: streams.Event | None = None

    def record(self, stream: Stream | None = None) -> None:
        self._recorded = _inner(stream).record()

    def elapsed_time(self, end_event: Event) -> float:
        if not (self._has_timing and end_event._has_timing):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        if not (self._recorded and end_event._recorded):
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        return library_streams.milliseconds_between(self._recorded, end_event._recorded)

    def wait(self, stream: Stream | None = None) -> None:
        if self._recorded:
            _inner(stream).wait(self._recorded)

    def synchronize(self) -> None:
        if self._recorded:
            self._recorded.synchronize()

    def query(self) -> bool:
        return self._recorded is None or self._recorded.query()


class Stream(adapters.Partial):
    _stands_for = "torch.cuda.Stream"
    _numbers = itertools.count()
    device, device_index = transfers.CUDA, 0
    cuda_stream = 0
    """Whoever is handed it uses the default stream."""
    _own: streams.Stream | None = None
    """None for the default stream."""

    def __init__(self, device: Any = None, priority: int = 0) -> None:
        _checked(device)
        self.priority, self.stream_id = priority, next(self._numbers)
        if self.stream_id:
            self._own = own = ordering.SideStream(is_blocking=False)
            own._track.origin = own._track.origin._replace(stream=weakref.ref(self))

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        event.wait(self)

    def wait_stream(self, stream: Stream) -> None:
        _inner(self).wait(_inner(stream).record())

    def synchronize(self) -> None:
        _inner(self).synchronize()

    def query(self) -> bool:
        return _inner(self).query()

    def __enter__(self) -> Stream:
        _entered.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.pop()

    def __repr__(self) -> str:
        return f"<torch.cuda.Stream device={self.device} stream_id={self.stream_id}>"


_default, _entered = Stream(), ordering.entered
_entered[:] = [_default]


def _inner(stream: Stream | None) -> streams.Stream:
    if stream is None:
        return ordering.current_stream()
    return stream._own or streams.default_stream(context.find_device("cpu"), waits=False)


class _Properties(adapters.Partial):
    _stands_for = "torch.cuda._CudaDeviceProperties"

    def __init__(self) -> None:
        known = adapters.attributes()
        self.name, self.total_memory = adapters.device_name(), adapters.memory_info()[1]
        self.major, self.minor = known["COMPUTE_CAPABILITY_MAJOR"], known["COMPUTE_CAPABILITY_MINOR"]
        self.multi_processor_count, self.L2_cache_size = known["MULTIPROCESSOR_COUNT"], known["L2_CACHE_SIZE"]
        self.is_integrated, self.is_multi_gpu_board = known["INTEGRATED"], known["MULTI_GPU_BOARD"]
        self.max_threads_per_multi_processor = known["MAX_THREADS_PER_MULTIPROCESSOR"]
        self.regs_per_multiprocessor = known["MAX_REGISTERS_PER_MULTIPROCESSOR"]
        for name in ("block", "block_optin", "multiprocessor"):
            setattr(self, f"shared_memory_per_{name}", known[f"MAX_SHARED_MEMORY_PER_{name.upper()}"])
        for name in ("warp_size", "max_threads_per_block", "clock_rate", "memory_clock_rate", "pci_bus_id"):
            setattr(self, name, known[name.upper()])

    def __repr__(self) -> str:
        facts = f"name={self.name!r}, major={self.major}, minor={self.minor}, total_memory={self.total_memory >> 20}MB"
        return f"_CudaDeviceProperties({facts}, multi_processor_count={self.multi_processor_count})"


class _Device(contextlib.nullcontext[None]):
    def __init__(self, device: Any) -> None:
        super().__init__()
        _checked(device)


def _reset_peak() -> None:
    OnDevice.peak = OnDevice.used


def _lacking(name: str) -> type:
    """A class, as PyTorch's own annotations name some of them."""

    def refuse(*args: Any, **kwargs: Any) -> Any:
        raise adapters.gap(f"torch.cuda.{name}")

    return type(name, (), {"__new__": refuse})


class _TensorType(type):
    """Of the older `torch.cuda.FloatTensor` and its kin."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return getattr(torch, cls.__name__)(*args, **kwargs).cuda()

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, getattr(torch, cls.__name__)) and bool(value.is_cuda)


def _nothing(*args: Any, **kwargs: Any) -> None:
    pass


def _unserved() -> None:
    """PyTorch calls this before all that needs a real device."""
    help = "the traceback shows which call it was; docs/moving.md lists what there is"
    raise Unsupported("nbgpu's stand-in for torch lacks this use of CUDA", help)


_LACKING = (
    *("CUDAGraph", "graph", "make_graphed_callables", "ExternalStream", "MemPool", "cudart", "current_blas_handle"),
    *("memory_stats", "memory_summary", "memory_snapshot", "utilization", "temperature", "power_draw", "clock_rate"),
)
_TYPES = [
    f"{name}Tensor" for name in ("Double", "Float", "Half", "BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool")
]
NAMES: dict[str, Any] = {
    "is_available": lambda: True,
    "is_initialized": lambda: True,
    "device_count": lambda: 1,
    "current_device": lambda: 0,
    "is_bf16_supported": lambda including_emulation=True: True,
    "is_current_stream_capturing": lambda: False,
    "device": _Device,
    "device_of": lambda tensor: contextlib.nullcontext(),
    "get_device_name": _of_the_device(adapters.device_name),
    "get_device_properties": _of_the_device(_Properties),
    "get_device_capability": _of_the_device(lambda: (_Properties().major, _Properties().minor)),
    "get_arch_list": lambda: [f"sm_{_Properties().major}{_Properties().minor}"],
    "Event": Event,
    "Stream": Stream,
    "stream": lambda stream: stream or contextlib.nullcontext(),
    "set_stream": lambda stream: _entered.__setitem__(-1, stream or _entered[-1]),
    "current_stream": _of_the_device(lambda: _entered[-1]),
    "default_stream": _of_the_device(lambda: _default),
    "mem_get_info": _of_the_device(adapters.memory_info),
    "set_device": _of_the_device(_nothing),
    "synchronize": _of_the_device(library_streams.synchronize),
    **dict.fromkeys(("init", "empty_cache", "ipc_collect", "set_per_process_memory_fraction"), _nothing),
    **dict.fromkeys(("memory_allocated", "memory_reserved"), _of_the_device(lambda: OnDevice.used)),
    **dict.fromkeys(("max_memory_allocated", "max_memory_reserved"), _of_the_device(lambda: OnDevice.peak)),
    **dict.fromkeys(("reset_peak_memory_stats", "reset_max_memory_allocated"), _of_the_device(_reset_peak)),
    # The device draws from the host's generator.
    **dict.fromkeys(
        ("manual_seed", "manual_seed_all"), lambda seed: _nothing(torch.default_generator.manual_seed(seed))
    ),
    "initial_seed": torch.initial_seed,
    "get_rng_state": _of_the_device(torch.get_rng_state),
    "set_rng_state": lambda new_state, device=None: torch.set_rng_state(new_state),
    **{name: _TensorType(name, (), {"__module__": "torch.cuda"}) for name in _TYPES},
    "_lazy_init": _unserved,
    **{name: _lacking(name) for name in _LACKING},
}
MARKERS = dict.fromkeys(("range_push", "range_pop", "range_start", "range_end", "mark"), _nothing)
"""Of `torch.cuda.nvtx`. As with no profiler attached, they do nothing."""
PROFILER = dict.fromkeys(("start", "stop"), _nothing)
