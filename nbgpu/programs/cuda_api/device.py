"""The calls about the device itself. There is one, and its number is 0."""

from __future__ import annotations

from nbgpu.backends.cpu import machine
from nbgpu.backends.cpu.build import HEAP_SIZE
from nbgpu.backends.cpu.control import PRINT_CAPACITY
from nbgpu.engine.program import STACK_LIMIT
from nbgpu.programs.cuda_api import architecture
from nbgpu.programs.cuda_api.memory import Allocator
from nbgpu.programs.cuda_api.state import ErrorCode, ProgramState, Refusal, serves
from nbgpu.programs.cuda_api.streams import Streams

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
        self._state.give(result, "i", 1)

    @serves("GetDevice", "GetDeviceFlags", "DeviceGetCacheConfig", "DeviceGetSharedMemConfig")
    @serves("DriverGetVersion", "RuntimeGetVersion")
    def constant(self, result: int, value: int = 0) -> None:
        self._state.give(result, "i", value)

    @serves("SetDevice")
    def choose(self, number: int) -> None:
        if number:
            raise Refusal(
                ErrorCode.InvalidDevice, f"was given device {number}", "there is one device, and its number is 0"
            )

    @serves("GetDeviceProperties")
    def properties(self, result: int, number: int, given: int) -> None:
        self.choose(number)
        state, gpu = self._state, architecture.presented(self._state, given)
        shared = gpu.plain_shared, gpu.most_shared, gpu.reserved_shared, gpu.resident_shared
        numbers = architecture.multiprocessors(state), machine.stated_memory(), gpu.level, *shared
        names = f"nbgpu {state.device.name}".encode(), gpu.name.encode()
        state.give(result, "9q256s16s", *numbers, gpu.resident_threads, gpu.resident_blocks, *names)

    @serves("DeviceCanAccessPeer")
    def can_access_peer(self, result: int, number: int, peer: int) -> None:
        self.choose(number or peer)
        self._state.give(result, "i", 0)

    @serves("DeviceEnablePeerAccess", "DeviceDisablePeerAccess")
    def peer_access(self, peer: int) -> None:
        raise Refusal(ErrorCode.InvalidDevice, "needs a second device")

    @serves("CreateTextureObject")
    def refuse_texture(self) -> None:
        """The headers make textures themselves, and come here only with a bad one."""
        raise Refusal(
            ErrorCode.InvalidValue, "was given a resource whose `desc` has no channel", help="set `desc.x` to its bits"
        )

    @serves("DeviceSynchronize", "ThreadSynchronize")
    def synchronize(self) -> None:
        self._streams.forbid_capture()
        self._state.release_output()

    @serves("DeviceReset", "ThreadExit")
    def reset(self) -> None:
        self._state.release_output()
        self._memory.release_all()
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
