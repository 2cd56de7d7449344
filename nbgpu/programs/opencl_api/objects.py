"""What a program's handles stand for, and how long each lasts."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from nbgpu.programs.cuda_api.agent import Site
from nbgpu.programs.cuda_api.state import ProgramState
from nbgpu.programs.opencl_api.statuses import Failure, Status

# No memory is there, so a program that takes a buffer for a pointer crashes at once, and at an address that tells.
_FIRST_HANDLE, _HANDLE_STEP = 0x6E63_0000_0000, 1 << 12
_ENDED_REMEMBERED = 4096


class Object:
    noun: ClassVar[str] = "object"
    invalid: ClassVar[Status] = Status.INVALID_VALUE
    """What a call gives for a handle that is not one of these."""

    def __init__(self, *owners: Object) -> None:
        self.handle = 0
        self.references = 1
        """The program's own."""
        self.holds = 0
        """By the objects that were made from it, and the commands and callbacks that still need it."""
        self.owners = owners
        self.made: Site = ()
        self.released: Site = ()
        self.at_end: list[Callable[[], None]] = []
        """Called last to first."""

    @property
    def is_alive(self) -> bool:
        return bool(self.references or self.holds)


class Platform(Object):
    noun, invalid = "platform", Status.INVALID_PLATFORM


class Device(Object):
    noun, invalid = "device", Status.INVALID_DEVICE

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


class Context(Object):
    noun, invalid = "context", Status.INVALID_CONTEXT

    def __init__(self, properties: tuple[int, ...], devices: Sequence[Device]) -> None:
        super().__init__()
        self.properties, self.device_handles = properties, [device.handle for device in devices]
        self.has_faulted = False
        """One of its kernels has, and so all its later commands fail."""


class InContext(Object):
    def __init__(self, context: Context, *owners: Object) -> None:
        super().__init__(context, *owners)
        self.context = context


T = TypeVar("T", bound=Object)


class Handles:
    def __init__(self, state: ProgramState) -> None:
        self._state = state
        self._numbers = itertools.count(_FIRST_HANDLE, _HANDLE_STEP)
        self._ended: collections.deque[int] = collections.deque()
        self.known: dict[int, Object] = {}
        self.expects_nulls = False
        """A call has failed to make its object, and the user has been told."""

    def add(self, thing: T) -> T:
        thing.handle, thing.made = next(self._numbers), self._state.request.site
        self.known[thing.handle] = thing
        self.hold(*thing.owners)
        return thing

    def near(self, address: int) -> Object | None:
        """The one whose handle has been used as a pointer."""
        return self.known.get(address - address % _HANDLE_STEP)

    def title(self, thing: Object) -> str:
        return f"the {thing.noun} from {self._state.place(thing.made)}" if thing.made else f"the {thing.noun}"

    def find(self, handle: int, kind: type[T], status: Status | None = None) -> T:
        thing, status = self.known.get(handle), status or kind.invalid
        if isinstance(thing, kind):
            self.require_alive(thing, status)
            return thing
        if thing:
            raise Failure(status, f"was given {self.title(thing)} in place of its {kind.noun}")
        if not handle and self.expects_nulls:
            raise Failure(status)
        help = "create it first, and check the status of that call"
        raise Failure(status, f"was given no valid {kind.noun}", "" if handle else "it is null", help)

    def require_alive(self, thing: Object, status: Status) -> None:
        if not thing.is_alive:
            raise self._released(thing, status, f"uses {self.title(thing)}, which has been released")

    def require_same_context(self, first: InContext, *others: InContext) -> None:
        for other in others:
            if other.context is not first.context:
                what = f"mixes two contexts: those of {self.title(first)} and of {self.title(other)}"
                raise Failure(Status.INVALID_CONTEXT, what, help="create both in one context")

    def release(self, thing: Object) -> None:
        if not thing.references:
            raise self._released(thing, thing.invalid, f"releases {self.title(thing)} again")
        thing.references, thing.released = thing.references - 1, self._state.request.site
        self._end_if_unused(thing)

    def _released(self, thing: Object, status: Status, what: str) -> Failure:
        return Failure(status, what, f"it was released at {self._state.place(thing.released)}", kind="use-after-free")

    def hold(self, *things: Object) -> None:
        for thing in things:
            thing.holds += 1

    def let_go(self, *things: Object) -> None:
        for thing in things:
            thing.holds -= 1
            self._end_if_unused(thing)

    def _end_if_unused(self, thing: Object) -> None:
        if thing.is_alive:
            return
        while thing.at_end:
            thing.at_end.pop()()
        self.let_go(*thing.owners)
        if not thing.released:  # An event that the program never asked for.
            del self.known[thing.handle]
            return
        self._ended.append(thing.handle)
        if len(self._ended) > _ENDED_REMEMBERED:
            del self.known[self._ended.popleft()]
