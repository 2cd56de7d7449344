"""Command queues, and when their commands are done."""

from __future__ import annotations

import collections
import contextlib
import enum
import time
from collections.abc import Callable, Iterator, Sequence

from nbgpu.programs.cuda_api.agent import ApiCall
from nbgpu.programs.cuda_api.state import serves
from nbgpu.programs.cuda_api.streams import ProgramStream
from nbgpu.programs.opencl_api.calls import Events, Info, Uint, numbered, uint, ulong
from nbgpu.programs.opencl_api.host import Host, as_list, require
from nbgpu.programs.opencl_api.objects import Context, Device, InContext, Object
from nbgpu.programs.opencl_api.statuses import Failure, Status
from nbgpu.runtime.commands import Copy
from nbgpu.runtime.ordering import work as ordering

COMPLETE, RUNNING, SUBMITTED, QUEUED = range(4)
OUT_OF_ORDER, PROFILING = 1, 2

_ON_DEVICE, _QUEUE_PROPERTIES = 0b1100, 0x1093

Work = Callable[[], float | None]
"""It may give the seconds that count as its own, which for a kernel leave out compiling."""


class CommandType(enum.IntEnum):
    NDRANGE_KERNEL = 0x11F0
    READ_BUFFER, WRITE_BUFFER, COPY_BUFFER = range(0x11F3, 0x11F6)
    READ_IMAGE, WRITE_IMAGE, COPY_IMAGE, COPY_IMAGE_TO_BUFFER, COPY_BUFFER_TO_IMAGE = range(0x11F6, 0x11FB)
    MAP_BUFFER, MAP_IMAGE = 0x11FB, 0x11FC
    UNMAP_MEM_OBJECT, MARKER = 0x11FD, 0x11FE
    READ_BUFFER_RECT, WRITE_BUFFER_RECT, COPY_BUFFER_RECT = range(0x1201, 0x1204)
    USER, BARRIER, MIGRATE_MEM_OBJECTS, FILL_BUFFER, FILL_IMAGE = range(0x1204, 0x1209)


class Queue(InContext):
    noun, invalid = "command queue", Status.INVALID_COMMAND_QUEUE

    def __init__(self, context: Context, stream: ProgramStream, flags: int, properties: tuple[int, ...]) -> None:
        super().__init__(context)
        self.stream, self.flags, self.properties = stream, flags, properties
        self.pending: dict[Event, None] = {}
        self.barrier: Event | None = None
        """What the next command comes after. In a queue that keeps order, every command is one."""
        self.unjoined: collections.deque[ordering.Work] = collections.deque()
        """In a queue that keeps no order: the ends of the commands that no marker or barrier has come after."""


class Event(InContext):
    noun, invalid = "event", Status.INVALID_EVENT

    def __init__(self, context: Context, queue: Queue | None, type: CommandType) -> None:
        super().__init__(context, *filter(None, [queue]))
        self.queue, self.type = queue, type
        self.status = QUEUED if queue else SUBMITTED
        """Below zero if it has failed."""
        self.queued = self.started = self.ended = time.monotonic_ns()
        self.callbacks: list[tuple[int, int, int]] = []
        """The status that each waits for, its function and its data."""
        self.work: ordering.Work | None = None
        """The end of its command, in the order of queues."""


class _Command:
    def __init__(
        self, event: Event, work: Work | None, listed: Sequence[Event], uses: Sequence[Object], call: ApiCall
    ) -> None:
        assert event.queue
        self.event, self.queue, self.work, self.listed = event, event.queue, work, listed
        self.held = event, *uses, *listed
        self.call, self.waits_for_all = call, event.type in (CommandType.MARKER, CommandType.BARRIER) and not listed
        self.after = [*listed, *(self.queue.pending if self.waits_for_all else filter(None, [self.queue.barrier]))]

    @property
    def is_ready(self) -> bool:
        return all(event.status <= COMPLETE for event in self.after)


class Queues:
    def __init__(self, host: Host) -> None:
        self._host, self._handles = host, host.handles
        self._held_back: list[_Command] = []

    def enqueue(
        self,
        queue: Queue,
        type: CommandType,
        events: Events,
        work: Work | None = None,
        uses: Sequence[InContext] = (),
        blocks: int = False,
    ) -> None:
        listed = self._listed(events)
        self._handles.require_same_context(queue, *uses, *listed)
        if queue.context.has_faulted:
            raise Failure(Status.OUT_OF_RESOURCES)
        event = self._handles.add(Event(queue.context, queue, type))
        command = _Command(event, work, listed, uses, self._host.state.request)
        self._handles.hold(*command.held)
        event.references, queue.pending[event] = int(bool(events.result)), None
        if type is CommandType.BARRIER or not queue.flags & OUT_OF_ORDER:
            queue.barrier = event
        self._host.give(events.result, "Q", event.handle)
        if command.is_ready:
            self._do(command)
        else:
            self._held_back.append(command)
        if blocks:
            self.wait_for([event], lambda: self._status(queue) or _failure_in([event]))

    def submit(
        self,
        queue: Queue,
        type: CommandType,
        events: Events,
        copy: Copy,
        uses: Sequence[InContext],
        blocks: int = False,
    ) -> None:
        def work() -> None:
            queue.stream.submit(copy)

        self.enqueue(queue, type, events, work, uses, blocks)

    def _listed(self, events: Events) -> list[Event]:
        status = Status.INVALID_EVENT_WAIT_LIST
        if bool(events.length) != bool(events.address):
            detail = f"the count is {events.length}, and the list is {'not ' * bool(events.address)}null"
            raise Failure(status, "was given a wrong list of events", detail, "to wait for none, pass 0 and NULL")
        return [self._handles.find(word, Event, status) for word in self._host.words(events.address, events.length)]

    def _do(self, command: _Command) -> None:
        event, status = command.event, self._status(command.queue) or _failure_in(command.listed)
        seconds, event.started = None, time.monotonic_ns()
        try:
            with self._host.state.serving(command.call), self._in_its_place(command):
                seconds = command.work() if command.work and not status else None
        except Failure as failure:
            status, failure.site = failure.number, event.made
            raise
        finally:
            event.ended = time.monotonic_ns()
            if seconds is not None:
                event.started = max(event.started, event.ended - round(seconds * 1e9))
            del command.queue.pending[event]
            self.set_status(event, status or self._status(command.queue))
            self._handles.let_go(*command.held)

    @contextlib.contextmanager
    def _in_its_place(self, command: _Command) -> Iterator[None]:
        order, queue, event = self._host.state.order, command.queue, command.event
        if not queue.flags & OUT_OF_ORDER:
            track, before = queue.stream.track, _works(command.listed)
            previous = order.add(track, before) if before else track.last
            yield
            event.work = order.mark(track) if track.last is previous else track.last
            return
        while queue.unjoined and queue.unjoined[0].is_awaited:
            queue.unjoined.popleft()
        with queue.stream.branch([*_works(command.after), *(queue.unjoined if command.waits_for_all else ())]) as track:
            previous = track.last
            yield
            event.work = order.mark(track) if track.last is previous else track.last
        if command.waits_for_all:
            queue.unjoined.clear()
        queue.unjoined += _works([event])

    def set_status(self, event: Event, status: int) -> None:
        event.status, waiting, event.callbacks = status, event.callbacks, []
        for awaited, function, data in sorted(waiting, key=lambda callback: -callback[0]):
            if status <= awaited:
                if awaited == COMPLETE and event.work:  # The callback may use the results, and tell the host to.
                    self._host.state.order.excuse(event.work)
                self._host.call_back(function, event.handle, status if status < 0 else awaited, data, event)
            else:
                event.callbacks.append((awaited, function, data))

    def resume(self) -> None:
        """After a user event is set. A command waits only for earlier ones, so one pass does all that can be done."""
        commands, self._held_back = self._held_back, []
        for command in commands:
            if not command.is_ready:
                self._held_back.append(command)
                continue
            try:
                self._do(command)
            except Failure as failure:
                failure.subject = "a command that a user event had held back"
                self._host.state.refuse(failure)

    def wait_for(self, events: Sequence[Event], status: Callable[[], int], whole: Queue | None = None) -> None:
        """With a queue, for all that has been done in that too."""
        state, call = self._host.state, self._host.state.request

        def wait() -> int | None:
            if not all(event.status <= COMPLETE for event in events):
                return None
            rest = [*whole.unjoined, *filter(None, [whole.stream.track.last])] if whole else []
            with state.serving(call):
                state.order.wait([*_works(events), *rest])
            if whole:
                whole.unjoined.clear()
            return status()

        self._host.wait = wait

    def _status(self, queue: Queue) -> int:
        return Status.OUT_OF_RESOURCES if queue.context.has_faulted else 0

    @serves("clCreateCommandQueue")
    def create(self, context: Context, device: Device, flags: int) -> Queue:
        return self._create(context, device, flags, ())

    @serves("clCreateCommandQueueWithProperties")
    def create_with_properties(self, context: Context, device: Device, properties: int) -> Queue:
        given = self._host.properties(properties)
        if not given.get(_QUEUE_PROPERTIES, 0) & _ON_DEVICE and given.keys() - {_QUEUE_PROPERTIES}:
            help = "write `{CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0}`, or pass NULL"
            raise Failure(Status.INVALID_VALUE, "was given a property that it does not know", help=help)
        return self._create(context, device, given.get(_QUEUE_PROPERTIES, 0), as_list(properties, given))

    def _create(self, context: Context, device: Device, flags: int, properties: tuple[int, ...]) -> Queue:
        if flags & ~(OUT_OF_ORDER | PROFILING | _ON_DEVICE):
            raise Failure(Status.INVALID_VALUE, f"was given {flags:#x} as its properties")
        if flags & _ON_DEVICE:
            what = "asks for a queue on the device, which the cpu device lacks"
            raise Failure(Status.INVALID_QUEUE_PROPERTIES, what, help="enqueue every kernel from the host")
        if device.handle not in context.device_handles:
            help = "name all the devices in `clCreateContext`, or give each a context of its own"
            raise Failure(Status.INVALID_DEVICE, "was given a device that is not in the context", help=help)
        state = self._host.state
        track = state.order.track(state.gpus[device.number], False, state.request.site, "queue")
        queue = Queue(context, ProgramStream(state, device.number, track), flags, properties)
        queue.at_end.append(lambda: state.order.close(track))
        return self._handles.add(queue)

    @serves("clGetCommandQueueInfo")
    def info(self, queue: Queue) -> Info:
        return numbered(
            0x1090, CONTEXT=ulong(queue.context.handle), DEVICE=ulong(self._host.devices[queue.stream.gpu].handle),
            REFERENCE_COUNT=uint(queue.references), PROPERTIES=ulong(queue.flags), SIZE=None, DEVICE_DEFAULT=ulong(0),
        ) | numbered(0x1098, PROPERTIES_ARRAY=ulong(*queue.properties))  # fmt: skip

    @serves("clFlush")
    def flush(self, queue: Queue) -> None:
        """All that can be done has been."""

    @serves("clFinish")
    def finish(self, queue: Queue) -> None:
        self.wait_for(list(queue.pending), lambda: self._status(queue), queue)

    @serves("clWaitForEvents")
    def wait_for_events(self, count: Uint, address: int) -> None:
        events = self._given(count, address)
        self._handles.require_same_context(*events)
        self.wait_for(events, lambda: _failure_in(events))

    def _given(self, count: int, address: int) -> list[Event]:
        if not (count and address):
            raise Failure(Status.INVALID_VALUE, "was given no events")
        return [self._handles.find(handle, Event) for handle in self._host.words(address, count)]

    @serves("clEnqueueMarkerWithWaitList")
    def marker(self, queue: Queue, events: Events) -> None:
        self.enqueue(queue, CommandType.MARKER, events)

    @serves("clEnqueueBarrierWithWaitList")
    def barrier(self, queue: Queue, events: Events) -> None:
        self.enqueue(queue, CommandType.BARRIER, events)

    @serves("clEnqueueMarker")
    def plain_marker(self, queue: Queue, result: int) -> None:
        require(result, "the place for its event")
        self.marker(queue, Events(0, 0, result))

    @serves("clEnqueueBarrier")
    def plain_barrier(self, queue: Queue) -> None:
        self.barrier(queue, Events(0, 0, 0))

    @serves("clEnqueueWaitForEvents")
    def barrier_for_events(self, queue: Queue, count: Uint, address: int) -> None:
        self._given(count, address)
        self.barrier(queue, Events(count, address, 0))


def _works(events: Sequence[Event]) -> list[ordering.Work]:
    return [event.work for event in events if event.work]


def _failure_in(events: Sequence[Event]) -> int:
    return Status.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST if any(event.status < 0 for event in events) else 0
