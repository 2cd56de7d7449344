"""Buffers and sub-buffers."""

from __future__ import annotations

import enum
import functools

from nbgpu.backends.cpu import machine
from nbgpu.backends.cpu.segments import Segment
from nbgpu.backends.device import Buffer
from nbgpu.backends.footprints import Footprint, Use
from nbgpu.diagnostics import format_bytes, plural
from nbgpu.errors import DeviceError
from nbgpu.programs.cuda_api.agent import Rows
from nbgpu.programs.cuda_api.copies import ProgramCopy
from nbgpu.programs.cuda_api.state import serves
from nbgpu.programs.opencl_api.boxes import Box
from nbgpu.programs.opencl_api.calls import Info, Room, Uint, numbered, uint, ulong
from nbgpu.programs.opencl_api.host import Host, require
from nbgpu.programs.opencl_api.objects import Context, InContext
from nbgpu.programs.opencl_api.platforms import ALIGNMENT
from nbgpu.programs.opencl_api.statuses import Failure, Status
from nbgpu.runtime.streams import default_stream

IN_BYTES = "sizes and offsets count bytes, here and in `clCreateBuffer`: `n * sizeof(float)`"

_BUFFER, _REGION = 0x10F0, 0x1220


class Flag(enum.IntFlag):
    """Each is `CL_MEM_` and its name."""

    READ_WRITE, WRITE_ONLY, READ_ONLY, USE_HOST_PTR, ALLOC_HOST_PTR, COPY_HOST_PTR = 1, 2, 4, 8, 16, 32
    HOST_WRITE_ONLY, HOST_READ_ONLY, HOST_NO_ACCESS = 128, 256, 512


_OF_KERNELS = Flag.READ_WRITE | Flag.WRITE_ONLY | Flag.READ_ONLY
_OF_THE_HOST = Flag.HOST_WRITE_ONLY | Flag.HOST_READ_ONLY | Flag.HOST_NO_ACCESS
_WITH_A_POINTER = Flag.USE_HOST_PTR | Flag.COPY_HOST_PTR
_OF_POINTERS = _WITH_A_POINTER | Flag.ALLOC_HOST_PTR


class Memory(InContext):
    noun, invalid = "buffer or image", Status.INVALID_MEM_OBJECT

    def __init__(self, context: Context, buffer: Buffer, flags: int, pointer: int, parent: Memory | None) -> None:
        super().__init__(context, *filter(None, [parent]))
        self.buffer, self.flags, self.parent = buffer, flags, parent
        self.pointer = pointer if flags & Flag.USE_HOST_PTR else 0
        """The host's own array. It is what counts, and the device's memory is a copy for each command."""
        self.mappings: list[int] = []
        self.type, self.size, self.offset = _BUFFER, buffer.nbytes, buffer.offset
        """As the program is told them."""

    @property
    def whole(self) -> Memory:
        """The one that owns its bytes."""
        return self.parent.whole if self.parent else self

    def footprint(self, use: Use, box: Box) -> Footprint:
        return box.footprint(use, self.buffer.base, self.buffer.offset)

    @property
    def segment(self) -> Segment:
        assert isinstance(self.buffer.allocation, Segment)
        return self.buffer.allocation

    @property
    def start(self) -> int:
        """In the file that holds the device's memory."""
        return self.segment.offset + self.buffer.offset


class PlainBuffer(Memory):
    noun = "buffer"


def _unreachable() -> Failure:
    help = "check that the pointer is set, that the array is long enough, and that it is not constant"
    return Failure(Status.INVALID_VALUE, "cannot reach all of the host's array", help=help, kind="copy")


def require_room(pointer: int, room: int, size: int, status: Status = Status.INVALID_VALUE) -> None:
    if pointer + size >= 2**63:
        raise _unreachable()
    if 0 <= room < size:
        detail = f"it takes {plural(size, 'byte')}, and the array has {room}"
        raise Failure(status, "runs past the end of the host's array", detail, IN_BYTES, "copy")


class Buffers:
    def __init__(self, host: Host) -> None:
        self._host, self._state = host, host.state
        self._live: set[Buffer] = set()

    @serves("clCreateBuffer")
    def create(self, context: Context, flags: int, size: int, pointer: int, room: Room) -> Memory:
        check_flags(flags)
        if size > (most := machine.stated_memory()) or not size:
            detail = f"a buffer has from 1 byte to {format_bytes(most)}"
            help = "look for an `int` that overflows" * (size >= 2**63)
            raise Failure(Status.INVALID_BUFFER_SIZE, f"asks for {format_bytes(size)}", detail, help)
        check_pointer(flags, pointer)
        require_room(pointer, room if pointer else -1, size, Status.INVALID_HOST_PTR)
        memory = PlainBuffer(context, self.allocate(size), flags or Flag.READ_WRITE, pointer, None)
        self.start(memory, Box(0, size), pointer, Box(0, size))
        return self._host.handles.add(memory)

    @serves("clCreateBufferWithProperties")
    def create_with_properties(
        self, context: Context, properties: int, flags: int, size: int, pointer: int, room: Room
    ) -> Memory:
        if self._host.properties(properties):
            raise Failure(Status.INVALID_PROPERTY, "was given a property, and a buffer has none", help="pass NULL")
        return self.create(context, flags, size, pointer, room)

    def start(self, memory: Memory, box: Box, pointer: int, hosts: Box) -> None:
        """For one that has bytes of its own."""
        if memory.flags & Flag.COPY_HOST_PTR:
            store = functools.partial(self.move, memory, box, pointer, hosts, reads=False)
            default_stream(self._state.device).submit(ProgramCopy(self._state, box.nbytes, "to the device", store))
        if memory.pointer:
            self._state.order.aliases[memory.buffer.address] = memory.pointer
        memory.at_end.append(lambda: self.free(memory.buffer))

    def allocate(self, size: int) -> Buffer:
        device = self._state.device
        try:
            buffer = device.session.allocate(size, fresh=True)
        except DeviceError as error:
            status = Status.MEM_OBJECT_ALLOCATION_FAILURE
            raise Failure(status, "ran out of memory", error.headline, "use a smaller problem") from None
        if self._state.executable.is_checked:
            device.session.mark_unwritten(buffer)
        self._state.ledger.add(None, device, size)
        self._live.add(buffer)
        return buffer

    def free(self, buffer: Buffer) -> None:
        self._state.order.settle()
        self._live.remove(buffer)
        self._state.device.session.free(buffer)
        self._state.ledger.remove(self._state.device, buffer.nbytes)

    def free_all(self) -> None:
        for buffer in list(self._live):
            self.free(buffer)

    @serves("clCreateSubBuffer")
    def create_part(self, parent: PlainBuffer, flags: int, type: Uint, region: int) -> Memory:
        if parent.parent:
            raise Failure(Status.INVALID_MEM_OBJECT, "was given a sub-buffer", help="make it from the whole buffer")
        check_flags(flags)
        if type != _REGION:
            raise Failure(Status.INVALID_VALUE, "wants `CL_BUFFER_CREATE_TYPE_REGION` as its type")
        require(region, "its region")
        origin, size = self._host.words(region, 2)
        if not size:
            raise Failure(Status.INVALID_BUFFER_SIZE, "asks for 0 bytes")
        self.require_inside(parent, origin + size)
        flags = inherited(flags, parent)
        if origin % ALIGNMENT:
            detail = f"the origin must be a multiple of {ALIGNMENT} bytes"
            help = "`CL_DEVICE_MEM_BASE_ADDR_ALIGN` gives the step, in bits; or pass the offset to the kernel"
            raise Failure(Status.MISALIGNED_SUB_BUFFER_OFFSET, f"starts at byte {origin}", detail, help)
        part = PlainBuffer(parent.context, parent.buffer.view(origin, size), flags, parent.pointer + origin, parent)
        return self._host.handles.add(part)

    @serves("clGetMemObjectInfo")
    def info(self, memory: Memory) -> Info:
        return numbered(
            0x1100, TYPE=uint(memory.type), FLAGS=ulong(memory.flags), SIZE=ulong(memory.size),
            HOST_PTR=ulong(memory.pointer), MAP_COUNT=uint(len(memory.mappings)),
            REFERENCE_COUNT=uint(memory.references), CONTEXT=ulong(memory.context.handle),
            ASSOCIATED_MEMOBJECT=ulong(memory.parent.handle if memory.parent else 0),
            OFFSET=ulong(memory.offset), USES_SVM_POINTER=uint(0), PROPERTIES=b"",
        )  # fmt: skip

    @serves("clSetMemObjectDestructorCallback")
    def at_end(self, memory: Memory, function: int, data: int) -> None:
        self._host.call_back_at_end(memory, function, data)

    def require_inside(self, memory: Memory, end: int) -> None:
        if end > memory.buffer.nbytes:
            what = f"runs past the end of {self._host.handles.title(memory)}"
            detail = f"it takes {plural(end, 'byte')}, and the buffer has {memory.buffer.nbytes}"
            raise Failure(Status.INVALID_VALUE, what, detail, IN_BYTES, "copy")

    def require_access(self, memory: Memory, reads: bool, writes: bool) -> None:
        """For the host."""
        for flag, forbids in ((Flag.HOST_WRITE_ONLY, reads), (Flag.HOST_READ_ONLY, writes), (Flag.HOST_NO_ACCESS, 1)):
            if forbids and memory.flags & flag:
                what = f"may not {'write' if writes else 'read'} {self._host.handles.title(memory)}"
                raise Failure(Status.INVALID_OPERATION, what, f"it has `CL_MEM_{flag.name}`", kind="copy")

    def refresh(self, memory: Memory, start: int, end: int) -> None:
        """Before a command uses these bytes."""
        if memory.pointer:
            self.move(memory, Box(start, end - start), memory.pointer, Box(start, end - start), reads=False)

    def write_back(self, memory: Memory, start: int, end: int) -> None:
        """After a command may have changed them. A constant array cannot be written, and should not have changed."""
        if memory.pointer:
            self._state.agent.load(Rows(memory.pointer + start, 0), Rows(memory.start + start, 0), end - start, 1)

    def move(self, memory: Memory, box: Box, pointer: int, hosts: Box, reads: bool) -> None:
        """To the host's array if it `reads`, and else from there."""
        move = self._state.agent.load if reads else self._state.agent.store
        for slice in range(box.slices):
            if move(hosts.rows_in(pointer, slice), box.rows_in(memory.start, slice), box.width, box.rows):
                raise _unreachable()


def check_flags(flags: int) -> None:
    if flags & ~int(_OF_KERNELS | _OF_THE_HOST | _OF_POINTERS):
        raise Failure(Status.INVALID_VALUE, f"was given {flags:#x} as its flags", help="check the arguments' order")
    for group in (_OF_KERNELS, _OF_THE_HOST, _WITH_A_POINTER, Flag.USE_HOST_PTR | Flag.ALLOC_HOST_PTR):
        if len(names := [f"`CL_MEM_{flag.name}`" for flag in Flag if flag & flags & group]) > 1:
            raise Failure(Status.INVALID_VALUE, f"was given both {names[0]} and {names[1]}", help="choose one")


def check_pointer(flags: int, pointer: int) -> None:
    if pointer and not flags & _WITH_A_POINTER:
        help = "add `CL_MEM_COPY_HOST_PTR` to the flags, to start with the array's values"
        raise Failure(Status.INVALID_HOST_PTR, "was given an array, and no flag that uses it", help=help)
    if flags & _WITH_A_POINTER and not pointer:
        help = "pass the array; or leave out `CL_MEM_COPY_HOST_PTR` and `CL_MEM_USE_HOST_PTR`"
        raise Failure(Status.INVALID_HOST_PTR, "was given a null pointer as the host's array", help=help)


def inherited(flags: int, parent: Memory) -> int:
    """The flags of a sub-buffer or an image that lies in `parent`."""
    if flags & _OF_POINTERS or _widens(flags, parent.flags):
        what = "was given flags that its buffer does not allow"
        raise Failure(Status.INVALID_VALUE, what, help="pass 0, and it has those of the buffer")
    for group in (_OF_KERNELS, _OF_THE_HOST, _OF_POINTERS):
        flags |= 0 if flags & group else parent.flags & group
    return flags


def _widens(flags: int, parents: int) -> bool:
    """Whether a sub-buffer would allow what its buffer does not."""
    own, limit = flags & _OF_KERNELS, parents & (Flag.READ_ONLY | Flag.WRITE_ONLY)
    hosts, hosts_limit = flags & (Flag.HOST_READ_ONLY | Flag.HOST_WRITE_ONLY), parents & _OF_THE_HOST
    return bool((own and limit and own != limit) or (hosts and hosts_limit and hosts != hosts_limit))
