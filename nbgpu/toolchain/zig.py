"""The compiler: clang and lld, as they come inside the `ziglang` wheel."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import math
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError, DeviceError, Error

REQUIREMENT = "ziglang>=0.17.1,<0.18"
DEFAULT_TIME_LIMIT = 60.0
MEMORY_LIMIT = 4 << 30

# clang reads these, and they would change a build behind the cache's back.
_HIDDEN_VARIABLES = {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS"}


@functools.cache
def home() -> Path:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise DeviceError(
            "the compiler is missing: nbgpu needs the `ziglang` package",
            f'run `pip install "{REQUIREMENT}"`',
        )
    return Path(spec.origin).parent


def program() -> Path:
    return home() / ("zig.exe" if sys.platform == "win32" else "zig")


@functools.cache
def identity() -> str:
    """Changes whenever the compiler does, and costs no process."""
    releases = sorted(path.name for path in home().parent.glob("ziglang-*-info"))
    return f"{releases} {program().stat().st_size}"


def time_limit() -> float:
    setting = os.environ.get("NBGPU_COMPILE_TIMEOUT") or DEFAULT_TIME_LIMIT
    with contextlib.suppress(ValueError):
        if 0 < float(setting) < math.inf:
            return float(setting)
    raise Error(f"NBGPU_COMPILE_TIMEOUT is {setting!r}", "set it to a number of seconds, such as 120", code="setting")


class Started:
    """`zig`, within the limits on time and memory, waiting for its input. `patience` multiplies the time."""

    def __init__(self, arguments: Sequence[str | Path], cwd: str | None = None, patience: int = 1) -> None:
        self._seconds = time_limit() * patience
        command = [str(program()), *map(str, arguments)]
        environment = {name: value for name, value in os.environ.items() if name not in _HIDDEN_VARIABLES}
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd, env=environment)
        except (OSError, ValueError) as error:
            raise CompileError(Diagnostic(f"the compiler could not be started: {error}")) from None

    def finish(self, stdin: bytes) -> subprocess.CompletedProcess[bytes]:
        try:
            _confine(self._process.pid, self._seconds)
            stdout, stderr = self._process.communicate(stdin, timeout=self._seconds)
        except subprocess.TimeoutExpired:
            raise CompileError(
                Diagnostic(
                    f"compiling took longer than the limit of {self._seconds:g} s",
                    help="look for a macro, template or unrolled loop that expands without end, "
                    "or raise the limit with the environment variable NBGPU_COMPILE_TIMEOUT",
                )
            ) from None
        return subprocess.CompletedProcess(self._process.args, self._process.returncode, stdout, stderr)

    def close(self) -> None:
        with self._process:
            self._process.kill()


def run(
    arguments: Sequence[str | Path], stdin: bytes = b"", cwd: str | None = None, patience: int = 1
) -> subprocess.CompletedProcess[bytes]:
    with contextlib.closing(Started(arguments, cwd, patience)) as started:
        return started.finish(stdin)


def _confine(pid: int, seconds: float) -> None:
    """Keep a runaway compiler from taking the machine's memory, or from outliving a killed notebook."""
    if sys.platform == "linux":
        import resource

        cpu_seconds = math.ceil(seconds) + 5
        limits = {
            resource.RLIMIT_DATA: MEMORY_LIMIT,
            resource.RLIMIT_CPU: cpu_seconds,
            resource.RLIMIT_CORE: 0,
        }
        for kind, limit in limits.items():
            with contextlib.suppress(OSError, ValueError):  # It has ended, or has a lower limit already.
                resource.prlimit(pid, kind, (limit, limit))


def check(arguments: Sequence[str | Path], stdin: bytes = b"", patience: int = 1) -> bytes:
    return output_of(run(arguments, stdin, patience=patience))


def output_of(result: subprocess.CompletedProcess[bytes]) -> bytes:
    """For input that nbgpu wrote, where a failure is not the user's doing."""
    if result.returncode:
        log = result.stderr.decode(errors="replace").strip().splitlines()
        raise CompileError(
            Diagnostic(
                f"the compiler failed on code that nbgpu generated (status {result.returncode})",
                notes=tuple(line[:300] for line in log[:8]),
                help="unless the machine is out of disk or memory, this is a bug in nbgpu: "
                "please report it with the kernel's source",
            )
        )
    return result.stdout
