"""A program of the engine's, loaded on a cpu device."""

from __future__ import annotations

import contextlib
import functools
import math
import time
import weakref
from collections.abc import Callable, Container, Iterator
from typing import TYPE_CHECKING, NamedTuple

from nbgpu.backends.cpu import launch_descriptor
from nbgpu.backends.cpu.control import ControlReader
from nbgpu.backends.cpu.launch_descriptor import DescriptorWriter
from nbgpu.backends.cpu.planning import Planner
from nbgpu.backends.cpu.printf import Printer
from nbgpu.backends.cpu.process import WorkerDied
from nbgpu.backends.cpu.session import Session
from nbgpu.backends.device import BoundBuffer, Buffer, Build, Call, Geometry, Plan, Resources
from nbgpu.backends.specs import DeviceSpec
from nbgpu.diagnostics import Finding
from nbgpu.engine.lower.lanes.target import EXPORT, LanesLibrary
from nbgpu.engine.program import CONSTANTS_EXPORT, STACK_LIMIT, Array, Entry, Program
from nbgpu.errors import KernelFault, KernelTimeout, note_running
from nbgpu.frontends import architectures
from nbgpu.frontends.ctype import Signature, Symbol
from nbgpu.frontends.languages import LANGUAGES
from nbgpu.frontends.options import Observer
from nbgpu.frontends.unit import Unit

if TYPE_CHECKING:
    from nbgpu.backends.cpu.children import ChildQueue
    from nbgpu.backends.cpu.fault_messages import FaultExplainer
    from nbgpu.backends.cpu.observation import Observation
HEAP_SIZE = 32 << 20

_LANES_EXPORTS = [CONSTANTS_EXPORT, EXPORT]
_STREAM_AFTER = 0.5
# After a fault, other threads go on for this long to be counted; then blocks get as long again to end.
_COUNTING_TIME = 0.5


class Habit:
    """Whether a device's latest launch took lanes.

    An edit is likely to be launched as the kernel before it was, and then compiling it as threads would be wasted.
    """

    takes_lanes = False


class _Abandoned(Exception):
    """A launch that has faulted is taking too long to end."""


class _Kept(NamedTuple):
    """A kernel's latest descriptor, and what that depends on."""

    addresses: dict[str, int]
    geometry: Geometry
    blocks: range | None
    heap: int
    is_cooperative: bool
    descriptor: DescriptorWriter
    control: ControlReader


class CpuBuild(Build):
    twin: Callable[[Observer], CpuBuild] | None = None
    """Gives a new build of the same source for an observer, with symbols of its own."""
    checked_twin: Callable[[], CpuBuild] | None = None
    """Always the same one, if spot checks are wanted."""
    unit: Unit | None = None
    """What an observed one was compiled from."""

    def __init__(
        self,
        session: Session,
        spec: DeviceSpec,
        cores: int,
        habit: Habit,
        program: Program,
        cached: bool,
        lowering: str,
    ) -> None:
        self._session, self._warp_size, self._cores = session, spec.warp_size, cores
        self._habit, self._program = habit, program
        self.kernels, self.templates, self.symbols = program.kernels, program.templates, program.symbols
        self.warnings, self.cached, self.lowering = program.warnings, cached, lowering
        self.arch, self.arch_reason = program.arch, program.arch_reason
        entries = [*program.entries.values(), *filter(None, [program.initializer])]
        self._exports = [CONSTANTS_EXPORT, *(entry.export for entry in entries)]
        self._storage: list[Buffer] | None = None
        self._gpu = 0
        self._storage_by_gpu: dict[int, list[Buffer]] = {}
        self._descriptors: dict[str, _Kept] = {}
        most, architecture = spec.limits.threads, architectures.TABLE.get(program.arch)
        if architecture is None and any(entry.syncs_grid for entry in entries):
            architecture = architectures.OLDEST  # A Python kernel has none, and its blocks must fit on one too.
        self._resources = {
            symbol: Resources(entry.static_shared, most, None, architecture, program.opts_in, entry.syncs_grid)
            for symbol, entry in program.entries.items()
        }
        self._planner = Planner(program, spec.warp_size, lowering)

    @property
    def program(self) -> Program:
        return self._program

    def resources(self, kernel: Signature) -> Resources:
        return self._resources[kernel.symbol]

    def symbol(self, symbol: Symbol) -> Buffer:
        with self._session.exclusively():
            return self._symbol_storage()[self.symbols.index(symbol)]

    def share_symbols(self, owner: CpuBuild) -> None:
        """Uses those of another build of the same source, which must outlive this one's launches."""
        with self._session.exclusively():
            self._storage = owner._symbol_storage()

    def move_to(self, gpu: int, common: Container[Buffer]) -> None:
        """Each of a program's devices has symbols of its own, but for those that are `common`."""
        if gpu == self._gpu:
            return
        with self._session.exclusively():
            old = self._storage_by_gpu[self._gpu] = self._symbol_storage()
            self._gpu, self._storage, self._descriptors = gpu, self._storage_by_gpu.get(gpu), {}
            self._storage = [a if a in common else b for a, b in zip(old, self._symbol_storage(), strict=True)]

    @property
    def variables(self) -> list[BoundBuffer]:
        pairs = zip(self._program.symbol_arrays, self._storage or (), strict=False)
        return [BoundBuffer(array.name, array.item_size, buffer) for array, buffer in pairs]

    def plan(self, call: Call) -> Plan:
        return self._planner.plan(call)

    def keep_to_threads(self, symbol: str) -> None:
        self._planner.keep_to_threads(symbol)

    def launch(self, call: Call, plan: Plan, output: Callable[[str], None]) -> float:
        return self.run(call, plan, output)

    def with_variables(self, call: Call, findings: list[Finding], has_run: bool) -> list[Finding]:
        """Each with those of its thread, where they can be had. `has_run` if the launch's writes are in the arrays."""
        return findings

    @property
    def memory(self) -> Session:
        return self._session

    @contextlib.contextmanager
    def observing(self, call: Call, discard_writes: bool) -> Iterator[Observation]:
        """What to `run` an observed program with. Its results are good until the `with` statement ends."""
        from nbgpu.backends.cpu.observation import Observation

        session = self._session
        with session.exclusively():
            storage, warp_size = self._symbol_storage(), self._warp_size
            observation = Observation(session, self._program, call, storage, warp_size, discard_writes)
            with contextlib.closing(observation):
                yield observation

    def explainer(self, call: Call, counted_all: bool) -> FaultExplainer:
        from nbgpu.backends.cpu import fault_messages  # Slow to import, and seldom needed.

        names = {
            bound.buffer.address: Array(bound.name, "argument", bound.item_size)
            for bound in call.buffers
            if not bound.buffer.offset
        }
        names.update(zip((buffer.address for buffer in self._storage or ()), self._program.symbol_arrays, strict=False))
        return fault_messages.FaultExplainer(self._program, call, names, counted_all, self._warp_size)

    def run(
        self, call: Call, plan: Plan, output: Callable[[str], None], observation: Observation | None = None
    ) -> float:
        entry = self._program.entries[call.kernel.symbol]
        with self._session.exclusively():
            if entry.launches or observation:
                return self._run_with_children(call, plan, output, observation)
            return self._run(entry, call, plan, self._symbol_storage(), output)

    def _run_with_children(
        self, call: Call, plan: Plan, output: Callable[[str], None], observation: Observation | None
    ) -> float:
        """Depth first, so that a kernel and all that it launches have ended before the next one starts."""
        from nbgpu.backends.cpu.children import QUEUE_SIZE, Child, ChildQueue

        session, storage, entries = self._session, self._symbol_storage(), self._program.entries
        queue = None
        if entries[call.kernel.symbol].launches:
            session.ready()
            queue = ChildQueue(session.own_memory("children", QUEUE_SIZE), self._program)
        pending, seconds, base, start = [Child(call)], 0.0, 0, time.monotonic()
        try:
            while pending:
                child = pending.pop()
                entry, own = entries[child.call.kernel.symbol], child.call
                if observation:
                    observation.begin(child, base)
                try:
                    planned = self.plan(own) if child.origin else plan
                    seconds += self._run(entry, own, planned, storage, output, observation, queue, start)
                    if queue and not call.blocks:
                        pending += reversed(queue.take(self.explainer(own, True), base))
                except KernelFault as fault:
                    is_seen = child.origin and not observation
                    findings = self.with_variables(own, fault.findings, has_run=True) if is_seen else fault.findings
                    raise KernelFault(child.with_origin(findings)) from None
                finally:
                    if observation:
                        observation.end(child, base)
                base += math.prod(own.geometry.grid)
                if pending and time.monotonic() - start > (call.timeout or math.inf):
                    raise _timed_out(call)
        finally:
            if observation and queue is not None:
                session.end_observation()
        return seconds

    def _symbol_storage(self) -> list[Buffer]:
        if self._storage is None:
            storage = []
            for symbol in self.symbols:
                storage.append(self._session.allocate(symbol.type.size, zeroed=True))
                weakref.finalize(self, self._session.free, storage[-1]).atexit = False
            if entry := self._program.initializer:
                call = Call(Signature("", "", ()), Geometry((1, 1, 1), (1, 1, 1)), (), (), None)
                self._run(entry, call, Plan(), storage, print)
            self._storage = storage
        return self._storage

    def _run(
        self,
        entry: Entry,
        call: Call,
        plan: Plan,
        storage: list[Buffer],
        output: Callable[[str], None],
        observation: Observation | None = None,
        queue: ChildQueue | None = None,
        start: float | None = None,
    ) -> float:
        """The timeout counts from `start`."""
        if entry.variable_bytes > STACK_LIMIT:
            from nbgpu.backends.cpu import fault_messages

            raise KernelFault([fault_messages.oversized_stack(call, entry)])
        session = self._session
        session.ready()
        for buffer in storage:
            session.segment(buffer)
        for bound in call.buffers:
            session.segment(bound.buffer)
        descriptor, control = self._descriptor(entry, call, plan.code, storage, observation, queue)
        descriptor.write(call)
        control.clear()
        watch = _Watch(call, control, output, observation, start or time.monotonic())
        protected = session.reachable_ranges() if observation and observation.discards_writes else []
        seconds, status = 0.0, None
        try:
            seconds = session.launch(descriptor.address, descriptor.stacks, protected, watch.tick)
        except WorkerDied as death:
            status = death.status
            control.take_progress()
        except _Abandoned:
            control.take_progress()
        except (KeyboardInterrupt, KernelTimeout) as stop:
            from nbgpu.backends.cpu import stop_messages

            note_running(stop, stop_messages.running(self._program, call, control.take_progress()))
            raise
        finally:
            if not (is_quiet := control.is_clear):
                watch.printer.finish()
        if status is not None or (not is_quiet and control.faults()):
            from nbgpu.backends.cpu import grid_messages

            explainer = self.explainer(call, not watch.stopped and status is None)
            findings = [grid_messages.explain(explainer, record) for record in control.faults()]
            raise KernelFault(findings or [explainer.crash(status or 0)])
        return seconds

    def _descriptor(
        self,
        entry: Entry,
        call: Call,
        lanes: LanesLibrary | None,
        storage: list[Buffer],
        observation: Observation | None,
        queue: ChildQueue | None,
    ) -> tuple[DescriptorWriter, ControlReader]:
        session, geometry, name = self._session, call.geometry, entry.export
        if lanes:
            addresses = session.load(lanes.library, _LANES_EXPORTS, self)
        else:
            addresses = session.load(self._planner.threads(), self._exports, self)
        if not call.blocks:
            self._habit.takes_lanes = lanes is not None
        heap = session.own_memory("heap", HEAP_SIZE).address if entry.allocates else session.heap_address
        kept = self._descriptors.get(name)
        # A new worker has a new dictionary of addresses.
        is_alike = kept and kept.geometry == geometry and kept.blocks == call.blocks and kept.heap == heap
        is_alike = is_alike and kept and kept.is_cooperative == call.is_cooperative
        if kept and is_alike and kept.addresses is addresses and not observation:
            return kept.descriptor, kept.control
        if lanes:
            entry = entry._replace(export=EXPORT, stack_reserve=lanes.stack_bytes, waits=False, polls=False)
        fields = launch_descriptor.schedule(entry, geometry, self._cores, call.blocks) | {
            "warp_size": self._warp_size,
            "takes_strips": bool(lanes and lanes.takes_strips),
            "slot_count": self._program.slot_count,
            "entry": addresses[entry.export],
            "constants": addresses[CONSTANTS_EXPORT],
            "heap": heap,
            "heap_size": HEAP_SIZE,
            "is_cooperative": call.is_cooperative,
            "syncs_grid": entry.syncs_grid,
            "warps_may_part": LANGUAGES[self._program.language].has_warps,
            "children": queue.address if entry.launches and queue is not None else 0,
            **(observation.fields if observation else {}),
        }
        segment = session.own_memory("control", launch_descriptor.SEGMENT_SIZE)
        descriptor = DescriptorWriter(
            segment, entry, geometry, fields, storage, observation.data if observation else {}
        )
        self._descriptors[name] = kept = _Kept(
            addresses, geometry, call.blocks, heap, call.is_cooperative, descriptor, ControlReader(segment)
        )
        return descriptor, kept.control


def _timed_out(call: Call) -> KernelTimeout:
    return KernelTimeout(
        f"`{call.kernel.name}` was stopped at its timeout of {call.timeout:g} s",
        "look for a loop that never ends, or a lock that is never released; or raise the timeout",
    )


class _Watch:
    """Looks in on a launch that has not ended yet."""

    def __init__(
        self,
        call: Call,
        control: ControlReader,
        output: Callable[[str], None],
        observation: Observation | None,
        start: float,
    ) -> None:
        self._call, self._control, self._output, self._observation = call, control, output, observation
        self._start = start
        self._faulted_at = math.inf
        self.stopped = False

    @functools.cached_property
    def printer(self) -> Printer:
        return Printer(self._control, self._output)

    def tick(self) -> None:
        elapsed, timeout = time.monotonic() - self._start, self._call.timeout or math.inf
        if self._control.faults():
            self._faulted_at = min(self._faulted_at, elapsed)
            if elapsed > min(self._faulted_at + _COUNTING_TIME, timeout):
                self.stopped = True
                self._control.stop()
            if elapsed > min(self._faulted_at + 2 * _COUNTING_TIME, timeout):
                raise _Abandoned
        elif elapsed > timeout:
            raise _timed_out(self._call)
        if elapsed > _STREAM_AFTER:
            self.printer.drain()
        if self._observation:
            self._observation.show_progress()
