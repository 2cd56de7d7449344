"""User events, callbacks, and what a program may ask about an event."""

from __future__ import annotations

from nbgpu.programs.cuda_api.state import serves
from nbgpu.programs.opencl_api.calls import Info, Int, numbered, uint, ulong
from nbgpu.programs.opencl_api.host import Host, require
from nbgpu.programs.opencl_api.objects import Context
from nbgpu.programs.opencl_api.queues import COMPLETE, PROFILING, SUBMITTED, CommandType, Event, Queues
from nbgpu.programs.opencl_api.statuses import Failure, Status

_EXECUTION_STATUS = 0x11D3


class EventCalls:
    def __init__(self, host: Host, queues: Queues) -> None:
        self._host, self._queues = host, queues

    @serves("clCreateUserEvent")
    def create(self, context: Context) -> Event:
        return self._host.handles.add(Event(context, None, CommandType.USER))

    @serves("clSetUserEventStatus")
    def set_status(self, event: Event, status: Int) -> None:
        if event.queue:
            raise Failure(Status.INVALID_EVENT, "was given a command's event", help="use `clCreateUserEvent`")
        if status > COMPLETE:
            help = "pass `CL_COMPLETE`, or a number below zero for a failure"
            raise Failure(Status.INVALID_VALUE, f"was given the status {status}", help=help)
        if event.status <= COMPLETE:
            raise Failure(Status.INVALID_OPERATION, "was given an event that has been set already")
        self._queues.set_status(event, status)
        self._queues.resume()

    @serves("clSetEventCallback")
    def set_callback(self, event: Event, status: Int, function: int, data: int) -> None:
        require(function, "its callback")
        if not COMPLETE <= status <= SUBMITTED:
            help = "pass `CL_SUBMITTED`, `CL_RUNNING` or `CL_COMPLETE`"
            raise Failure(Status.INVALID_VALUE, f"was given the status {status}", help=help)
        event.callbacks.append((status, function, data))
        self._queues.set_status(event, event.status)

    @serves("clGetEventInfo")
    def info(self, event: Event) -> Info:
        if event.queue and event.status <= COMPLETE:  # Asking until it has ended is a way to wait.
            self._host.state.release_output()
            if event.work and self._host.state.request.arguments[3] % 2**32 == _EXECUTION_STATUS:
                self._host.state.order.wait([event.work])
        return numbered(
            0x11D0, COMMAND_QUEUE=ulong(event.queue.handle if event.queue else 0), COMMAND_TYPE=uint(event.type),
            REFERENCE_COUNT=uint(event.references), COMMAND_EXECUTION_STATUS=uint(event.status),
            CONTEXT=ulong(event.context.handle),
        )  # fmt: skip

    @serves("clGetEventProfilingInfo")
    def times(self, event: Event) -> Info:
        status = Status.PROFILING_INFO_NOT_AVAILABLE
        if not event.queue:
            raise Failure(status, "was given a user event, which has no times")
        if not event.queue.flags & PROFILING:
            detail = f"{self._host.handles.title(event.queue)} keeps no times"
            raise Failure(status, "has no times to give", detail, "create it with `CL_QUEUE_PROFILING_ENABLE`")
        if event.status != COMPLETE:
            what = "was given an event that is not complete" * (event.status > COMPLETE)
            raise Failure(status, what, help="wait for it first, with `clWaitForEvents`")
        self._host.state.require_reached(event.work, f"the call fails with {status.title}, and gives no time")
        if event.work:
            self._host.state.order.excuse(event.work)
        queued, started, ended = map(ulong, (event.queued, event.started, event.ended))
        return numbered(0x1280, QUEUED=queued, SUBMIT=queued, START=started, END=ended, COMPLETE=ended)
