"""A program's allocations. Device memory is not mapped in the program, so the host crashes on it as with a GPU."""

from __future__ import annotations

import bisect
import collections
from dataclasses import dataclass

from nbgpu.backends.cpu import machine
from nbgpu.backends.cpu.segments import Segment
from nbgpu.backends.device import Buffer
from nbgpu.backends.footprints import Footprint, Use
from nbgpu.diagnostics import format_bytes
from nbgpu.errors import DeviceError
from nbgpu.programs.cuda_api.agent import Rows, Site
from nbgpu.programs.cuda_api.state import ErrorCode, ProgramState, Refusal, serves
from nbgpu.programs.cuda_api.streams import Streams
from nbgpu.runtime.streams import Command, Stream

_PITCH_STEP = 512
_FREED_REMEMBERED = 4096
# Allocations lie over a gigabyte apart, so a pointer this near to one came from it.
_SLACK = 1 << 29
_MEMORY_TYPES = {"pinned": 1, "registered": 1, "device": 2, "variable": 2, "lent": 2, "managed": 3}


@dataclass(eq=False)
class Allocation:
    buffer: Buffer
    space: str
    """One of device, managed, pinned, registered, variable and lent."""
    made: Site = ()
    name: str = ""
    freed: Site | None = None
    gpu: int = 0
    is_pooled: bool = False
    """It is allocated in a stream's order, and no call that frees it waits."""

    def lifetime(self, verb: str) -> Footprint:
        """All its bytes, and one before them. That one is `held`."""
        return Footprint(Use.WRITE, self.buffer.address, -1, self.buffer.nbytes, verb=verb)

    @property
    def held(self) -> Footprint:
        """Of a kernel that is given it, and whose bytes are not known."""
        return Footprint(Use.READ, self.buffer.address, -1, 0, verb="is given")

    @property
    def device_bytes(self) -> int:
        return self.buffer.nbytes if self.space in ("device", "managed") else 0

    @property
    def segment(self) -> Segment:
        assert isinstance(self.buffer.allocation, Segment)
        return self.buffer.allocation


@dataclass(eq=False)
class Mirror:
    """Memory of the host's own that kernels may use: a `__managed__` variable, or a registered range.

    It is copied to its twin on the device before a launch, and back afterwards.
    """

    address: int
    size: int
    twin: Allocation | None = None
    made: Site = ()


class _StartOrEnd(Command):
    """Of an allocation's life, in a stream."""

    engine, seconds = "host", 0.0

    def __init__(self, allocation: Allocation, verb: str) -> None:
        self.footprints = [allocation.lifetime(verb)]

    def run(self, stream: Stream) -> None:
        pass


class Allocator:
    def __init__(self, state: ProgramState, streams: Streams) -> None:
        self._state, self._streams, self._session = state, streams, state.device.session
        self._starts: list[int] = []
        self._by_start: dict[int, Allocation] = {}
        self._freed: collections.deque[Allocation] = collections.deque()
        self.live: dict[int, Allocation] = {}
        self.mirrors: list[Mirror] = []
        self.peers: set[tuple[int, int]] = set()
        """In each pair, the first device's kernels may use the second's memory."""
        self.pool_peers: set[tuple[int, int]] = set()
        """The same for memory from the second's pool, for which those do not count."""
        self._hidden: set[Allocation] = set()

    def is_reached_by(self, gpu: int, allocation: Allocation) -> bool:
        is_devices_own = allocation.space in ("device", "variable")
        peers = self.pool_peers if allocation.is_pooled else self.peers
        return allocation.gpu == gpu or not is_devices_own or (gpu, allocation.gpu) in peers

    def show_only_to(self, gpu: int) -> None:
        """Before a launch, for the pointers that a kernel finds in memory."""
        hidden = {each for each in self.live.values() if each.space == "device" and not self.is_reached_by(gpu, each)}
        self._session.hide((each.buffer for each in self._hidden - hidden if each.freed is None), False)
        self._session.hide((each.buffer for each in hidden - self._hidden), True)
        self._hidden = hidden

    def how_to_reach(self, gpu: int, allocation: Allocation) -> str:
        prefix = self._state.prefix
        peer = f"call `{prefix}DeviceEnablePeerAccess({allocation.gpu}, 0)` while device {gpu} is current"
        peer = (
            f"give device {gpu} access to the pool, with `{prefix}MemPoolSetAccess`" if allocation.is_pooled else peer
        )
        return (
            f"choose the right device with `{prefix}SetDevice`; or copy the data with `{prefix}MemcpyPeer`; or {peer}"
        )

    def find(self, address: int) -> Allocation | None:
        """The allocation that `address` is in or near, which may have been freed."""
        if exact := self._by_start.get(address):
            return exact
        index = bisect.bisect_right(self._starts, address)
        if (
            index
            and address - self._starts[index - 1] < (below := self._by_start[self._starts[index - 1]]).buffer.nbytes
        ):
            return below
        near = [self._by_start[start] for start in self._starts[max(index - 1, 0) : index + 1]]
        distances = {
            allocation: max(allocation.buffer.address - address, address - sum(allocation.buffer[:2]))
            for allocation in near
        }
        nearest = min(distances, key=distances.__getitem__, default=None)
        return nearest if nearest and distances[nearest] < _SLACK else None

    def mirror_at(self, address: int) -> Mirror | None:
        if not self.mirrors:
            return None
        return next((mirror for mirror in self.mirrors if 0 <= address - mirror.address < mirror.size), None)

    def twin(self, mirror: Mirror) -> Allocation:
        mirror.twin = mirror.twin or self._allocate(mirror.size, "registered")
        self._state.order.aliases[mirror.twin.buffer.address] = mirror.address
        return mirror.twin

    def synchronise(self, mirror: Mirror, to_device: bool) -> None:
        move = self._state.agent.store if to_device else self._state.agent.load
        move(Rows(mirror.address, 0), Rows(self.twin(mirror).segment.offset, 0), mirror.size, 1)

    def add(self, allocation: Allocation) -> Allocation:
        address = allocation.buffer.address
        if address not in self._by_start:
            bisect.insort(self._starts, address)
        self._by_start[address] = self.live[address] = allocation
        return allocation

    def lend(self, buffer: Buffer) -> None:
        """Lets the program use device memory that is Python's, until that is taken back."""
        known = self.live.get(buffer.address)
        if known is None or known.buffer is not buffer:
            self.add(Allocation(buffer, "lent"))

    def take_back(self, buffer: Buffer) -> None:
        if self.live.pop(buffer.address, None):
            del self._by_start[buffer.address]
            self._starts.remove(buffer.address)

    def title(self, allocation: Allocation) -> str:
        if allocation.name:
            return f"`{allocation.name}`"
        if allocation.space == "lent":
            return "a tensor's memory"
        return f"the {allocation.space} memory from {self._state.place(allocation.made)}"

    def _allocate(self, size: int, space: str) -> Allocation:
        try:
            buffer = self._session.allocate(size % 2**64, fresh=True)
        except DeviceError as error:
            help = "the size is below zero: look for an `int` that overflows" if size < 0 else "use a smaller problem"
            raise Refusal(ErrorCode.MemoryAllocation, "ran out of memory", error.headline, help) from None
        allocation = Allocation(buffer, space, self._state.request.site, gpu=self._state.gpu)
        segment = allocation.segment
        if space in ("managed", "pinned") and not self._state.agent.map(buffer.address, segment.size, segment.offset):
            self._session.free(buffer)
            raise Refusal(ErrorCode.MemoryAllocation, f"could not map {format_bytes(size)} into the program")
        if self._state.executable.is_checked and allocation.device_bytes:
            self._session.mark_unwritten(buffer)
        self._state.ledger.add(None, self._state.device, allocation.device_bytes)
        return self.add(allocation)

    def _give(self, result: int, size: int, space: str) -> Allocation | None:
        self._state.give(result, "q", 0)
        if allocation := self._allocate(size, space) if size else None:
            self._state.give(result, "q", allocation.buffer.address)
        return allocation

    @serves("Malloc")
    def malloc(self, result: int, size: int) -> None:
        self._streams.forbid_capture(unless_relaxed=True)
        self._give(result, size, "device")

    @serves("MallocAsync")
    def malloc_async(self, result: int, size: int, stream: int) -> None:
        gpu = self._streams.find(stream).gpu
        if allocation := self._give(result, size, "device"):
            allocation.gpu, allocation.is_pooled = gpu, True
            self._streams.submit(stream, _StartOrEnd(allocation, "allocates"))

    @serves("MallocManaged")
    def malloc_managed(self, result: int, size: int) -> None:
        self._give(result, size, "managed")

    @serves("MallocHost", "HostAlloc", "HostMalloc")
    def malloc_host(self, result: int, size: int) -> None:
        self._give(result, size, "pinned")

    @serves("MallocPitch", "Malloc3D")
    def malloc_pitch(self, result: int, pitch_result: int, width: int, rows: int) -> None:
        pitch = -(-width // _PITCH_STEP) * _PITCH_STEP
        self._state.give(pitch_result, "Q", pitch % 2**64)
        self._give(result, pitch * rows, "device")

    @serves("Free")
    def free(self, address: int) -> None:
        self._state.release_output()
        # HIP's frees pinned memory too.
        self._free(self._to_free(address, ("device", "managed", "pinned" if self._state.prefix == "hip" else "")))

    @serves("FreeAsync")
    def free_async(self, address: int, stream: int) -> None:
        is_kept = self._streams.keeps(stream)
        if allocation := self.live.get(address) if is_kept else self._to_free(address, ("device", "managed")):
            self._streams.submit(stream, _StartOrEnd(allocation, "frees"))
            if not is_kept:  # What a graph allocates serves all its launches.
                self._release(allocation)

    @serves("FreeHost", "HostFree")
    def free_host(self, address: int) -> None:
        self._free(self._to_free(address, ("pinned",)))

    def _free(self, allocation: Allocation | None) -> None:
        """The call waits for the device, unless the memory is from a pool."""
        if allocation is None:
            return
        order = self._state.order
        if allocation.is_pooled:
            order.host_uses([allocation.lifetime("frees")])
        elif allocation.space == "device":
            order.wait_for_gpu(self._state.gpus[allocation.gpu])
        else:
            order.wait_for_all()
        self._release(allocation)

    def _to_free(self, address: int, spaces: tuple[str, ...]) -> Allocation | None:
        if not address:
            return None
        allocation, prefix = self.find(address), self._state.prefix
        if allocation is None:
            help = "memory from `malloc` or `new` goes back through `free` or `delete`"
            raise Refusal(
                ErrorCode.InvalidValue, f"was given a pointer that {prefix.upper()} did not allocate", help=help
            )
        if allocation.freed is not None:
            detail = f"it was freed at {self._state.place(allocation.freed)}"
            raise Refusal(
                ErrorCode.InvalidValue, f"frees {self.title(allocation)} again", detail, kind="use-after-free"
            )
        if address != allocation.buffer.address:
            detail = f"it lies {address - allocation.buffer.address} bytes from the start"
            raise Refusal(ErrorCode.InvalidValue, f"was given a pointer inside {self.title(allocation)}", detail)
        if allocation.space not in spaces:
            right = {"pinned": f"use `{prefix}FreeHost`", "variable": "a variable is never freed"}
            right["lent"] = "PyTorch frees it with its last tensor"
            help = right.get(allocation.space, f"use `{prefix}Free`")
            raise Refusal(ErrorCode.InvalidValue, f"cannot free {self.title(allocation)}", help=help)
        return allocation

    def _release(self, allocation: Allocation) -> None:
        if allocation.space in ("managed", "pinned"):
            self._state.agent.unmap(allocation.buffer.address, allocation.segment.size)
        self._state.order.settle()
        allocation.freed = self._state.request.site
        del self.live[allocation.buffer.address]
        self._session.free(allocation.buffer)
        self._state.ledger.remove(self._state.device, allocation.device_bytes)
        self._freed.append(allocation)
        if len(self._freed) > _FREED_REMEMBERED:
            oldest = self._freed.popleft()
            if self._by_start.get(oldest.buffer.address) is oldest:
                del self._by_start[oldest.buffer.address]
                self._starts.remove(oldest.buffer.address)

    def release_all(self, gpu: int | None = None) -> None:
        """Or all that was allocated on one device. A variable's memory is its build's."""
        is_only = gpu is None or len(self._state.gpus) == 1
        self.peers = {pair for pair in self.peers if gpu not in pair}
        if is_only:
            self.mirrors = [mirror for mirror in self.mirrors if mirror.twin and mirror.twin.space == "variable"]
        for allocation in list(self.live.values()):
            is_its_own = is_only or (allocation.gpu == gpu and allocation.space != "registered")
            if is_its_own and allocation.space not in ("variable", "lent"):
                self._release(allocation)

    @serves("HostRegister")
    def register(self, address: int, size: int) -> None:
        if not address or size <= 0 or self.find(address):
            raise Refusal(ErrorCode.InvalidValue, "wants some memory of the host's own")
        if any(mirror.address < address + size and address < mirror.address + mirror.size for mirror in self.mirrors):
            raise Refusal(ErrorCode.HostMemoryAlreadyRegistered, "was given memory that is registered already")
        self.mirrors.append(Mirror(address, size, made=self._state.request.site))

    @serves("HostUnregister")
    def unregister(self, address: int) -> None:
        mirror = self.mirror_at(address)
        if mirror is None or mirror.address != address or (mirror.twin and mirror.twin.space == "variable"):
            raise Refusal(ErrorCode.HostMemoryNotRegistered, "was given memory that is not registered")
        self._state.order.wait_for_all()
        self.mirrors.remove(mirror)
        if mirror.twin:
            self._release(mirror.twin)

    @serves("HostGetDevicePointer")
    def device_pointer(self, result: int, address: int) -> None:
        if self._space(address) not in ("pinned", "registered"):
            help = f"allocate it with `{self._state.prefix}HostAlloc`, or register it"
            raise Refusal(ErrorCode.InvalidValue, "was given memory that is not pinned", help=help)
        self._state.give(result, "q", address)

    @serves("PointerGetAttributes")
    def attributes(self, result: int, address: int) -> None:
        kind = _MEMORY_TYPES.get(self._space(address), 0)
        gpu = allocation.gpu if (allocation := self.find(address)) else 0
        self._state.give(result, "iiqq", kind, gpu if kind else -2, address if kind else 0, address * (kind != 2))

    def _space(self, address: int) -> str:
        if mirror := self.mirror_at(address):
            return "managed" if mirror.twin and mirror.twin.space == "variable" else "registered"
        allocation = self.find(address)
        return allocation.space if allocation and allocation.freed is None else ""

    @serves("MemGetInfo")
    def info(self, available: int, total: int) -> None:
        used = sum(allocation.device_bytes for allocation in self.live.values() if allocation.gpu == self._state.gpu)
        self._state.give(available, "q", max(min(machine.available_memory() // 2, machine.stated_memory() - used), 0))
        self._state.give(total, "q", machine.stated_memory())
