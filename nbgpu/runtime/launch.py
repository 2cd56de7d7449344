"""One launch, from its arguments to its result."""

from __future__ import annotations

import contextlib
import contextvars
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, NamedTuple

from nbgpu.backends.device import Build, Call, Device, Geometry
from nbgpu.backends.footprints import Footprint
from nbgpu.backends.queues import QueuedLaunch
from nbgpu.backends.specs import Limits
from nbgpu.diagnostics import Index3, format_bytes
from nbgpu.display.units import duration, extent
from nbgpu.display.view import View
from nbgpu.frontends.ctype import Signature
from nbgpu.runtime import activity, context, geometry, interrupts, strides
from nbgpu.runtime.arguments import Binding
from nbgpu.runtime.commands import RunKernel
from nbgpu.runtime.ordering.from_python import Site
from nbgpu.runtime.ordering.work import WAITS_FOR_PAGEABLE
from nbgpu.runtime.streams import Stream, default_stream

if TYPE_CHECKING:
    from nbgpu.display.markup import Html

_SHORTEST_COMPILE = 0.01
_MOST_SAMPLED = 3
"""Of the launches from one line that are not checked, so many can show a missing wait."""
_printing = contextvars.ContextVar("printing", default=True)


@dataclass(frozen=True, repr=False)
class Launch(View):
    """A kernel that has run to its end, or that is on a GPU's stream: then `seconds` and `stdout` wait for it."""

    kernel: str
    device: str
    grid: Index3
    block: Index3
    shared_bytes: int
    seconds: float
    """The kernel alone, without compiling or copying."""
    stdout: str
    _on_cpu: bool = field(default=False, compare=False)
    lowering: str = ""
    """On the cpu device, "lanes" or "threads"."""
    reason: str = ""
    """Why that lowering ran."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [{known.name: getattr(self, known.name) for known in fields(self) if not known.name.startswith("_")}]

    def _facts(self) -> list[str]:
        facts = [f"grid {extent(self.grid)}", f"block {extent(self.block)}"]
        facts += [f"{format_bytes(self.shared_bytes)} shared"] if self.shared_bytes else []
        return [*facts, self._outcome()]

    def _outcome(self) -> str:
        return duration(self.seconds) + (" on the CPU" if self._on_cpu else "")

    def _text(self) -> str:
        return f"{self.kernel} on {self.device}: {', '.join(self._facts())}"

    def _html(self) -> Html:
        from nbgpu.display import markup

        return markup.tag(
            "div", markup.headline(self.kernel, self.device, *self._facts()), style="padding:3px 0 3px 8px"
        )


class _LaunchOnStream(Launch):
    """It has no `seconds` and no `stdout` until one of them is read."""

    _queued: QueuedLaunch

    def __init__(self, begun: Launch, queued: QueuedLaunch) -> None:
        known = {name: value for name, value in vars(begun).items() if name not in ("seconds", "stdout")}
        vars(self).update(known, _queued=queued)

    def __getattr__(self, name: str) -> Any:
        if name not in ("seconds", "stdout"):
            raise AttributeError(f"'Launch' object has no attribute {name!r}")
        self._queued.synchronize()
        if self._queued.error:
            raise self._queued.error
        vars(self).update(seconds=self._queued.seconds, stdout="")  # A kernel that can print is never left queued.
        return vars(self)[name]

    def _outcome(self) -> str:
        if not self._queued.is_passed:
            self._queued.poll()
        return "failed" if self._queued.error else super()._outcome() if self._queued.is_passed else "on its stream"

    def __reduce__(self) -> tuple[object, ...]:
        return Launch, tuple(getattr(self, known.name) for known in fields(self))


class LaunchRequest(NamedTuple):
    """A launch whose kernel has been chosen and built."""

    device: Device
    build: Build
    kernel: Signature
    shape: geometry.Blocks | geometry.Threads
    args: Sequence[Any]
    language: str
    timeout: float | None

    @property
    def stream(self) -> Stream:
        return self.shape.stream or default_stream(self.device, self.language != "numba")

    def resolve(self, limits: Limits) -> Geometry:
        most = self.build.resources(self.kernel).max_threads
        return self.shape.resolve(
            self.kernel, self.language, limits._replace(threads=most) if most < limits.threads else limits
        )

    def bind(self, binding: Binding, limits: Limits) -> Call:
        """Checks the arguments and the geometry. Nothing is copied yet."""
        kernel, resources, resolved = self.kernel, self.build.resources(self.kernel), self.resolve(limits)
        binding.bind(kernel.parameters, self.args)
        geometry.check(resolved, kernel, resources, binding.local_bytes, limits)
        originals = binding.originals if binding.copies and self.device.is_engine else ()
        call = Call(
            kernel,
            resolved,
            binding.arguments,
            binding.buffers,
            self.timeout,
            images=binding.images,
            originals=originals,
        )
        if binding.queue or binding.foreign_streams:
            return call._replace(queue=binding.queue, foreign_streams=binding.foreign_streams)
        return call


def run(request: LaunchRequest) -> Launch:
    """A launch from Python."""
    device, stream = request.device, request.stream
    binding = Binding(device, stream)
    try:
        call = request.bind(binding, device.limits)
        if binding.repacks and request.language != "numba":  # A Python kernel is given the copy's own strides.
            strides.warn_of_stale(request.kernel, request.args)
        output = _show if _printing.get() else None
        site = context.current().python.call()[1] if stream._order.is_needed and not stream._waits else None
        sampled = _sampled(request, call, site) if site and site.launches < _MOST_SAMPLED else ()
        return submit(stream, device, request.build, call, request.language, output, binding, sampled, site)
    finally:
        binding.close()


def _sampled(request: LaunchRequest, call: Call, site: Site) -> Sequence[Footprint]:
    site.launches += 1
    if not context.current().order.watches(request.device.memory):
        return ()
    from nbgpu.backends.cpu import sampling

    return sampling.footprints(request.build, call)


def submit(
    stream: Stream,
    device: Device,
    build: Build,
    call: Call,
    language: str,
    output: Callable[[str], None] | None,
    binding: Binding | None = None,
    footprints: Sequence[Footprint] = (),
    site: Site | None = None,
) -> Launch:
    """Submits a launch between the copies that `binding` needs, and enters all that in the history.

    `footprints` are what is known of its bytes, in case it is not checked.
    """
    printed: list[str] = []

    def keep(text: str) -> None:
        printed.append(text)
        if output:
            output(text)

    staged = binding if binding and binding.copies else None
    command = RunKernel(build, call, keep, not staged)
    command.engine, command.title, command.site = "kernel", call.kernel.name, site
    if stream._is_followed:
        command.footprints, command.threads = footprints, call.geometry.threads
        command.is_checked = build.is_checked and stream._order.watches(device.memory)
    if staged:
        command.hold = WAITS_FOR_PAGEABLE
    bytes_in, bytes_out = staged.staged_bytes() if staged else (0, 0)
    start, copy_in, copy_out, error = activity.now(), 0.0, 0.0, ""
    (grid, block, shared_bytes, *_), name, on_cpu = call.geometry, call.kernel.name, device.kind == "cpu"
    try:
        if staged:
            staged.copy_in()
            copy_in = activity.now() - start if bytes_in else 0.0
        stream.submit(command)
        if staged:
            ended = activity.now()
            if bytes_out:
                staged.fetch()
                interrupts.hold()
            staged.copy_back()
            copy_out = activity.now() - ended if bytes_out else 0.0
    except BaseException as failure:
        error = type(failure).__name__
        context.current().ledger.write_off_lost()
        raise
    finally:
        late = command.compile_seconds if command.compile_seconds > _SHORTEST_COMPILE else 0.0
        compiling, build.unreported_seconds = late + build.unreported_seconds, 0.0
        resources = build.resources(call.kernel)
        all_shared = shared_bytes + resources.shared_bytes + (binding.local_bytes if binding else 0)
        who, times = (name, language, device.id, on_cpu), (start + late, compiling, copy_in, command.seconds, copy_out)
        sizes = bytes_in, bytes_out, grid, block, all_shared, resources.registers
        record = activity.Record._make(("launch", *who, *times, *sizes, error, late))
        if command.queued:
            _record_later(stream._log, record, command, (build, binding))
        else:
            stream._log.record(record)
    lowering, reason, _ = command.plan
    launch = Launch(
        name, device.id, grid, block, shared_bytes, command.seconds, "".join(printed), on_cpu, lowering, reason
    )
    return _LaunchOnStream(launch, command.queued) if command.queued else launch


def _record_later(log: activity.Log, record: activity.Record, command: RunKernel, used: object) -> None:
    """`used` holds the launch's code and arrays, and stays alive until then."""
    queued, work = command.queued, command.work
    assert queued
    enter = log.expect(queued.poll)

    def end(_: object = used) -> None:
        error = type(queued.error).__name__ if queued.error else ""
        enter(record._replace(kernel_seconds=queued.seconds or 0.0, error=error))
        if work:
            work.seconds = queued.seconds or 0.0

    queued.then(end)


@contextlib.contextmanager
def unprinted() -> Iterator[None]:
    """What kernels print meanwhile is kept in their `Launch`, and not shown."""
    token = _printing.set(False)
    try:
        yield
    finally:
        _printing.reset(token)


def _show(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except UnicodeEncodeError:  # A terminal that lacks a character is no reason to lose the launch.
        print(text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding), end="", flush=True)
