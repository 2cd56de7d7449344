"""What this machine can run kernels on, what it cannot, and why not."""

from __future__ import annotations

import platform

import numpy as np

from nbgpu.api import compiling
from nbgpu.backends import hardware, registry
from nbgpu.backends.device import Device
from nbgpu.backends.vendor import probe
from nbgpu.backends.vendor.remedies import Problem, pip
from nbgpu.diagnostics import format_bytes
from nbgpu.errors import Error
from nbgpu.runtime import context
from nbgpu.toolchain import cache, zig
from nbgpu.toolchain.version import VERSION
from nbgpu.tools.diagnosis import Backend, Diagnosis, Trial

_TRIAL_TIMEOUT = 20
_CUDA_TRIAL = """__global__ void trial(const int* x, int* y) {
    __shared__ int tile[32];
    tile[threadIdx.x] = x[blockIdx.x * 32 + threadIdx.x];
    __syncthreads();
    y[blockIdx.x * 32 + threadIdx.x] = 2 * tile[31 - threadIdx.x];
}"""
_OPENCL_TRIAL = """__kernel void trial(__global const int* x, __global int* y) {
    y[get_global_id(0)] = 2 * x[get_global_id(0) ^ 31];
}"""


def examine() -> Diagnosis:
    probe.look_again()
    with context.current().log.muted():
        trials = list(map(_try, context.devices()))
    known = context.current().registry
    own = [trial for trial in trials if not known.machine_of(trial.device.id)]
    backends = [
        Backend(name, [trial for trial in own if trial.device.backend == name], _problems(name, own))
        for name in dict.fromkeys([*registry.TITLES, *(trial.device.backend for trial in own)])
    ]
    backends += [_of_machine(machine, trials) for machine in known.machines.values() if machine.is_listed]
    try:
        current = context.current_device().id
    except Error as error:
        current = error.headline
    system = f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    return Diagnosis(f"nbgpu {VERSION}, {system}", backends, current, _glossary(trials), str(cache.folder()))


def _problems(backend: str, trials: list[Trial]) -> list[Problem]:
    if backend != "cpu":
        return context.current().registry.problems(backend)
    if any(trial.failure for trial in trials if trial.device.backend == "cpu"):
        command = pip("install", "--force-reinstall", zig.REQUIREMENT)
        return [Problem("the CPU engine does not work", "if its compiler is damaged, install that again", (command,))]
    return []


def _of_machine(machine: registry.Machine, trials: list[Trial]) -> Backend:
    """What it lacks matters only if it has no GPU at all."""
    own = [trial for trial in trials if trial.device in machine.devices]
    if loss := machine.loss:
        return Backend(machine.name, own, [Problem(loss.message, loss.help)], is_lost=True)
    has_gpu = any(device.kind == "gpu" for device in machine.devices)
    problems = [] if has_gpu else [*machine.problems["cuda"], *machine.problems["hip"]]
    return Backend(machine.name, own, problems)


def _try(device: Device) -> Trial:
    details = f"{format_bytes(device.total_memory)}, warps of {device.warp_size}"
    if device.backend != "cpu":
        kind = {"gpu": "GPU", "integrated": "integrated GPU", "cpu": "CPU"}.get(device.kind, "accelerator")
        details = ", ".join(filter(None, [kind, format_bytes(device.total_memory), device.spec.details]))
    language = device.spec.languages[0]
    x, y = np.arange(64, dtype=np.int32), np.zeros(64, np.int32)
    try:
        with context.use(device, isolate=True):  # Where it can crash or hang and do no harm.
            source = _OPENCL_TRIAL if language == "opencl" else _CUDA_TRIAL
            compiling.compile(source, language, device=device.id, timeout=_TRIAL_TIMEOUT)["trial"][2, 32](x, y)
    except Exception as error:
        return Trial(device, details, str(error) if isinstance(error, Error) else repr(error))
    finally:
        end_trial(device)
    is_right = np.array_equal(y, 2 * x[x ^ 31])
    return Trial(device, details, "" if is_right else "a small kernel ran, and gave a wrong answer")


def end_trial(device: Device) -> None:
    """Stops a worker that only the trial needed, as it takes a share of the GPU's memory."""
    if device.in_own_process() is not device or device.memory.is_remote:
        device.in_own_process().memory.rest()


def _glossary(trials: list[Trial]) -> dict[str, str]:
    def runs_on(backend: str) -> str:
        ids = [trial.device.id for trial in trials if trial.device.backend == backend and not trial.failure]
        return f"natively on {', '.join(ids)}" if ids else "on the CPU engine"

    rocm = f"version {hardware.rocm_version()} is installed" if hardware.rocm_version() else "it is not installed"
    return {
        "CUDA": f"is NVIDIA's C++ for its own GPUs; here it runs {runs_on('cuda')}.",
        "HIP": f"is AMD's near copy of CUDA; here it runs {runs_on('hip')}.",
        "ROCm": f"is not a language, but the driver, compiler and libraries that run HIP on AMD's GPUs; here {rocm}.",
        "OpenCL": f"is an open standard with its own C, for any maker's devices; here it runs {runs_on('opencl')}.",
    }
