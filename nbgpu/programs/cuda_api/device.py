"""The calls about the devices themselves. They are all alike, and each can be given access to any other."""

from __future__ import annotations

from nbgpu.backends.cpu import machine
from nbgpu.backends.cpu.build import HEAP_SIZE
from nbgpu.backends.cpu.control import PRINT_CAPACITY
from nbgpu.engine.program import STACK_LIMIT
from nbgpu.frontends.options import MOST_GPUS
from nbgpu.programs.cuda_api import architecture
from nbgpu.programs.cuda_api.memory import Allocator
from nbgpu.programs.cuda_api.state import ErrorCode, ProgramState, Refusal, serves
from nbgpu.programs.cuda_api.streams import Streams

_PERFORMANCE_RANK = 1
_MOST_NESTED, _MOST_PENDING = 24, 1 << 16
_LIMITS = {0: STACK_LIMIT, 1: PRINT_CAPACITY, 2: HEAP_SIZE, 3: _MOST_NESTED, 4: _MOST_PENDING, 5: 128, 6: 0}


class DeviceCalls:
    def __init__(self, state: ProgramState, streams: Streams, memory: Allocator) -> None:
        self._state, self._streams, self._memory = state, streams, memory
        self._asked_limits: dict[int, int] = {}

    @serves("Nothing")
    def nothing(self) -> None:
        pass

    @serves("InputEnded")
    def input_ended(self) -> None:
        self._state.lacks_input = True

    @serves("GetDeviceCount")
    def count(self, result: int) -> None:
        self._state.give(result, "i", len(self._state.gpus))

    @serves("GetDevice")
    def current(self, result: int) -> None:
        self._state.give(result, "i", self._state.gpu)

    @serves("GetDeviceFlags", "DeviceGetCacheConfig", "DeviceGetSharedMemConfig")
    @serves("DriverGetVersion", "RuntimeGetVersion")
    def constant(self, result: int, value: int = 0) -> None:
        self._state.give(result, "i", value)

    @serves("SetDevice")
    def choose(self, number: int) -> None:
        self._state.chosen_gpus[self._state.request.thread] = self._checked(number)

    def _checked(self, number: int) -> int:
        if not 0 <= number < (count := len(self._state.gpus)):
            detail = (
                f"there are {count} devices, numbered from 0"
                if count > 1
                else "there is one device, and its number is 0"
            )
            help = f"for more, write `--gpus {number + 1}` or `gpus={number + 1}`" * (0 < number < MOST_GPUS)
            raise Refusal(ErrorCode.InvalidDevice, f"was given device {number}", detail, help)
        return number

    @serves("GetDeviceProperties")
    def properties(self, result: int, number: int, given: int) -> None:
        self._checked(number)
        state, gpu = self._state, architecture.presented(self._state, given)
        shared = gpu.plain_shared, gpu.most_shared, gpu.reserved_shared, gpu.resident_shared
        numbers = architecture.multiprocessors(state), machine.stated_memory(), gpu.level, *shared
        names = f"nbgpu {state.device.name}".encode(), gpu.name.encode()
        state.give(result, "9q256s16s", *numbers, gpu.resident_threads, gpu.resident_blocks, *names)

    @serves("DeviceCanAccessPeer")
    def can_access_peer(self, result: int, number: int, peer: int) -> None:
        self._state.give(result, "i", self._checked(number) != self._checked(peer))

    @serves("DeviceGetP2PAttribute")
    def peer_attribute(self, result: int, attribute: int, number: int, peer: int) -> None:
        self._require_two(number, peer)
        self._state.give(result, "i", attribute != _PERFORMANCE_RANK)

    @serves("DeviceEnablePeerAccess")
    def enable_peer_access(self, peer: int) -> None:
        if (pair := self._require_two(self._state.gpu, peer)) in self._memory.peers:
            raise Refusal(ErrorCode.PeerAccessAlreadyEnabled)  # No mistake: programs try it, and clear the error.
        self._memory.peers.add(pair)

    @serves("DeviceDisablePeerAccess")
    def disable_peer_access(self, peer: int) -> None:
        if (pair := self._require_two(self._state.gpu, peer)) not in self._memory.peers:
            raise Refusal(ErrorCode.PeerAccessNotEnabled, f"finds that device {pair[0]} has no access to device {peer}")
        self._memory.peers.remove(pair)

    @serves("MemPoolSetAccess")
    def set_pool_access(self, pool: int, peer: int, flags: int) -> None:
        """A pool's handle is one more than its device's number."""
        pair = self._checked(peer), self._checked(pool - 1)
        (self._memory.pool_peers.add if flags else self._memory.pool_peers.discard)(pair)

    def _require_two(self, number: int, peer: int) -> tuple[int, int]:
        if self._checked(number) == self._checked(peer):
            raise Refusal(ErrorCode.InvalidDevice, "needs a second device", f"both are device {number}")
        return number, peer

    @serves("CreateTextureObject")
    def refuse_texture(self) -> None:
        """The headers make textures themselves, and come here only with a bad one."""
        raise Refusal(
            ErrorCode.InvalidValue, "was given a resource whose `desc` has no channel", help="set `desc.x` to its bits"
        )

    @serves("DeviceSynchronize", "ThreadSynchronize")
    def synchronize(self) -> None:
        self._streams.forbid_capture()
        self._state.order.wait_for_gpu(self._state.gpus[self._state.gpu])
        self._state.release_output()

    @serves("DeviceReset", "ThreadExit")
    def reset(self) -> None:
        self._state.release_output()
        self._state.order.wait_for_gpu(self._state.gpus[self._state.gpu])
        self._memory.release_all(self._state.gpu)
        self._state.sticky_error = 0

    @serves("DeviceSetLimit")
    def set_limit(self, limit: int, value: int) -> None:
        self._asked_limits[limit] = min(value, self._most(limit))

    @serves("DeviceGetLimit")
    def get_limit(self, result: int, limit: int) -> None:
        self._state.give(result, "q", self._asked_limits.get(limit, self._most(limit)))

    def _most(self, limit: int) -> int:
        if limit not in _LIMITS:
            raise Refusal(ErrorCode.UnsupportedLimit, "was given a limit that the cpu device does not have")
        return _LIMITS[limit]
