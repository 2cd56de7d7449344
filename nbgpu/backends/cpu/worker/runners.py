"""The operating-system threads that run a launch's blocks."""

from __future__ import annotations

import _thread
import ctypes
import time
from ctypes import c_uint64, c_void_p

from . import mapping
from .abi import LaunchDescriptor

# Blocks that wait for each other must all be running, as on a GPU, however few the cores.
MOST_RUNNERS = 512
_STALLS_BEFORE_GROWING = 16
_STALL_IS_RECENT = 0.25
_LARGEST_STACKS_KEPT = 64 << 20
_PAGE = 4096

Stalled = ctypes.CFUNCTYPE(None, c_uint64, c_uint64)


class _Area:
    """Private memory that grows to the largest size asked of it."""

    def __init__(self) -> None:
        self.size = self.address = 0

    def reserve(self, size: int) -> None:
        if size > self.size:
            self._memory = mapping.private_memory(size)
            self.size, self.address = size, ctypes.addressof(ctypes.c_char.from_buffer(self._memory))


class _Runner:
    def __init__(self, number: int) -> None:
        self.number = number
        self.state, self.shared, self.stacks = _Area(), _Area(), _Area()
        self.areas = 0, 0, 0
        """Their addresses."""
        self.wake = _thread.allocate_lock()
        self.wake.acquire()
        self.stalled_at = 0.0


class RunnerPool:
    """Runner 0 is the calling thread. The others are woken in a tree, and only while blocks remain."""

    def __init__(self, runtime: ctypes.CDLL, cores: int) -> None:
        runtime.nbgpu_run.argtypes = [c_void_p, c_uint64, c_void_p, c_void_p, c_void_p, c_uint64]
        self._run_blocks = runtime.nbgpu_run
        runtime.nbgpu_next_phase.argtypes = [c_void_p]
        self._next_phase = runtime.nbgpu_next_phase
        self._state_size: int = runtime.nbgpu_runner_size()
        self._cores = cores
        self._runners = [_Runner(0)]
        self._mutex, self._finished = _thread.allocate_lock(), _thread.allocate_lock()
        self._finished.acquire()
        self._turn = _thread.allocate_lock()
        """Under an observer, held by the one runner that may run."""
        self._residents: dict[int, _Area] = {}
        """That of the latest launch, by the size of a block's part. New pages cost more than most kernels."""
        self._launch: LaunchDescriptor | None = None
        self._active: set[_Runner] = set()
        self._blocks = self._enlisted = self._shared_size = self._stacks_size = 0
        self._callback = Stalled(self._stalled)
        self._callback_address = ctypes.cast(self._callback, c_void_p).value

    def run(self, launch: LaunchDescriptor, stacks: int) -> float:
        """Gives the seconds that it took."""
        start = time.perf_counter()
        self._blocks = launch.end_block
        self._shared_size, self._stacks_size = launch.slot_count * launch.slot_stride, stacks * launch.stack_size
        launch.stalled = self._callback_address
        if launch.syncs_grid and launch.is_cooperative:
            self._run_in_phases(launch)
        else:
            self._residents.clear()
            self._run_once(launch)
        if self._stacks_size > _LARGEST_STACKS_KEPT:
            for runner in self._runners:
                runner.stacks = _Area()
        return time.perf_counter() - start

    def _run_in_phases(self, launch: LaunchDescriptor) -> None:
        """From one sync of the grid to the next. Meanwhile each block keeps its threads, in memory of its own."""
        size = self._state_size + self._shared_size + self._stacks_size
        launch.first_block, launch.resident_size = launch.next_block, -(-size // _PAGE) * _PAGE
        residents = self._residents.get(launch.resident_size) or _Area()
        self._residents = {launch.resident_size: residents}
        residents.reserve((launch.end_block - launch.first_block) * launch.resident_size)
        launch.residents = residents.address
        self._run_once(launch)
        while self._next_phase(ctypes.addressof(launch)):
            self._run_once(launch)

    def _run_once(self, launch: LaunchDescriptor) -> None:
        main = self._prepare(0)
        if launch.chunk >= self._blocks and not launch.observer:
            self._run_blocks(ctypes.addressof(launch), 0, *main.areas, self._stacks_size)
        else:
            with self._mutex:
                self._launch, self._enlisted = launch, 1
                self._active.add(main)
                self._enlist(2, 1 if launch.observer else self._cores)
            self._work(main, launch)
            self._finished.acquire()

    def _prepare(self, number: int) -> _Runner:
        if number == len(self._runners):
            runner = _Runner(number)
            _thread.start_new_thread(self._serve, (runner,))
            self._runners.append(runner)
        runner = self._runners[number]
        if runner.stacks.size < self._stacks_size or runner.shared.size < self._shared_size:
            runner.state.reserve(self._state_size)
            runner.shared.reserve(self._shared_size)
            runner.stacks.reserve(self._stacks_size)
            runner.areas = runner.state.address, runner.shared.address, runner.stacks.address
        runner.stalled_at = 0.0
        return runner

    def _enlist(self, count: int, most: int) -> None:
        """Wakes more runners. The caller holds the mutex."""
        launch = self._launch
        assert launch is not None
        waiting = -(-(self._blocks - launch.next_block) // launch.chunk) - (launch.next_block == 0)
        for _ in range(min(count, most - self._enlisted, waiting)):
            try:
                runner = self._prepare(self._enlisted)
            except (OSError, RuntimeError):  # No more memory or threads: fewer runners will do.
                return
            self._enlisted += 1
            if runner.wake.locked():
                runner.wake.release()

    def _serve(self, runner: _Runner) -> None:
        while runner.wake.acquire():
            with self._mutex:
                launch = self._launch
                # A runner can wake so late that the launch is over, and the next has not prepared it.
                if launch is None or runner.number >= self._enlisted:
                    continue
                self._active.add(runner)
                self._enlist(2, 1 if launch.observer else self._cores)
            self._work(runner, launch)

    def _work(self, runner: _Runner, launch: LaunchDescriptor) -> None:
        if launch.observer:
            self._turn.acquire()
        self._run_blocks(ctypes.addressof(launch), runner.number, *runner.areas, self._stacks_size)
        if launch.observer:
            self._turn.release()
        with self._mutex:
            self._active.remove(runner)
            if not self._active:
                self._launch = None
                self._finished.release()

    def _stalled(self, number: int, streak: int) -> None:
        """A block has seen nothing change for a while. If all have, they wait for one that has not started."""
        if self._launch is None:  # One runner has all the blocks.
            return
        now = time.monotonic()
        with self._mutex:
            in_turns = bool(self._launch.observer)
            recent = _STALL_IS_RECENT * (len(self._active) if in_turns else 1)
            self._runners[number].stalled_at = now if streak >= (2 if in_turns else _STALLS_BEFORE_GROWING) else 0.0
            if all(now - runner.stalled_at < recent for runner in self._active):
                for runner in self._active:
                    runner.stalled_at = 0.0
                self._enlist(len(self._active), max(MOST_RUNNERS, self._cores))
            crowded = len(self._active) > self._cores
        if in_turns:
            self._turn.release()
        if crowded or in_turns:
            time.sleep(0.0002)
        if in_turns:
            self._turn.acquire()
