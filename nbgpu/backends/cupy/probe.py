"""The NVIDIA or AMD GPUs that CuPy finds. Its ROCm build uses CUDA's names for everything."""

from __future__ import annotations

import importlib.metadata
import os
import re
from typing import Any

from nbgpu.backends import hardware
from nbgpu.backends.driver import DeviceInfo, Survey
from nbgpu.backends.specs import Limits
from nbgpu.frontends.vendor.target import VendorTarget

_INSUFFICIENT_DRIVER, _NO_DEVICE = 35, 100
_PARTS = {"nvcc": "crt/mma.h", "curand": "curand_kernel.h"}
"""Of the toolkit, by cuda-pathfinder's names, each with a header that kernels need of it."""
_OLDEST_IN_CUDA_12 = 50


def wheels() -> list[str]:
    names = (distribution.metadata["Name"] or "" for distribution in importlib.metadata.distributions())
    return sorted({name for name in names if re.fullmatch(r"(amd[-_])?cupy([-_](cuda|rocm).*)?", name.lower())})


def cuda_13_wheels() -> list[str]:
    """CuPy and Numba load these in preference to CUDA 12's, whatever they were built for."""
    return sorted(
        {
            name
            for distribution in importlib.metadata.distributions()
            if (name := distribution.metadata["Name"] or "").startswith("nvidia")
            and any(file.parts[:2] == ("nvidia", "cu13") for file in distribution.files or ())
        }
    )


def survey() -> Survey:
    installed = wheels()
    if len(installed) > 1:
        return Survey(problem="two-cupys", evidence=" ".join(installed))
    backend = "hip" if re.search("rocm|amd", " ".join(installed)) else "cuda" if installed else ""
    try:
        import cupy
    except Exception as error:
        return Survey(problem="cupy-broken", evidence=_gist(error), backend=backend)
    if not hasattr(cupy, "cuda"):
        return Survey(problem="empty-cupy", evidence=" ".join(installed))
    backend = "hip" if cupy.cuda.runtime.is_hip else "cuda"
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except Exception as error:
        problems = {_INSUFFICIENT_DRIVER: "no-driver", _NO_DEVICE: "no-gpu"}
        return Survey((), problems.get(getattr(error, "status", 0), "driver-failed"), _gist(error), backend)
    if not count:
        return Survey(problem="no-gpu", backend=backend)
    try:
        compiler = _compiler(cupy.cuda, backend)
    except Exception as error:
        return Survey((), "no-rtc", _gist(error), backend)
    try:
        return Survey([_facts(cupy, backend, number, compiler) for number in range(count)], backend=backend)
    except Exception as error:
        return Survey((), "driver-failed", _gist(error), backend)


def _compiler(cuda: Any, backend: str) -> str:
    """hipRTC says 9.0 whatever its release, so it goes by HIP's. Asking shows that it loads."""
    version = cuda.nvrtc.getVersion()
    if backend == "hip":
        return "hipRTC {}.{}".format(*divmod(cuda.runtime.runtimeGetVersion() // 10**5, 100))
    return "NVRTC {}.{}".format(*version)


def _gist(error: Exception) -> str:
    """CuPy wraps the cause of a failed import in a page of advice."""
    rows = [row.strip() for row in str(error.__cause__ or error).splitlines() if re.search(r"\w", row)]
    return rows[-1] if rows else type(error).__name__


def _facts(cupy: Any, backend: str, number: int, compiler: str) -> DeviceInfo:
    properties = cupy.cuda.runtime.getDeviceProperties(number)
    threads, block, grid = (properties[key] for key in ("maxThreadsPerBlock", "maxThreadsDim", "maxGridSize"))
    shared_bytes, problem = properties["sharedMemPerBlock"], ""
    if backend == "hip":
        architecture = details = _text(properties["gcnArchName"])
        include_dirs: tuple[str, ...] = _rocm_headers()
    else:
        shared_bytes = max(shared_bytes, properties.get("sharedMemPerBlockOptin", 0))
        capability = properties["major"] * 10 + properties["minor"]
        architecture = _architecture(capability, cupy.cuda.nvrtc.getSupportedArchs())
        details = f"compute capability {properties['major']}.{properties['minor']}"
        include_dirs = _cuda_headers(cupy)
        problem = "" if architecture else "old-gpu" if capability >= _OLDEST_IN_CUDA_12 else "obsolete-gpu"
    return DeviceInfo(
        backend,
        number,
        _text(properties["name"]),
        # A Jetson's GPU is integrated too, but lacks nothing.
        "integrated" if backend == "hip" and properties.get("integrated") else "gpu",
        properties["totalGlobalMem"],
        Limits(threads, tuple(block), tuple(grid), shared_bytes),
        VendorTarget(backend, compiler, properties["warpSize"], architecture, include_dirs),
        f"{details}, {compiler}, CuPy {cupy.__version__}",
        problem,
    )


def _text(value: bytes | str) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _architecture(capability: int, known: tuple[int, ...]) -> str:
    """A GPU newer than the compiler gets PTX, which its driver finishes."""
    if capability in known:
        return f"sm_{capability}"
    older = [supported for supported in known if supported < capability]
    return f"compute_{max(older)}" if older else ""


def _cuda_headers(cupy: Any) -> tuple[str, ...]:
    """A toolkit has one folder of headers, and CUDA 12's wheels have one each."""
    bundled = os.path.join(os.path.dirname(cupy.__file__), "_core", "include", "cupy", "_cccl")
    folders = [os.path.join(bundled, name) for name in ("cub", "thrust", "libcudacxx")]
    toolkit = _header_folder("cudart") or os.path.join(cupy.cuda.get_cuda_path() or "/usr/local/cuda", "include")
    lacking = [part for part, header in _PARTS.items() if not os.path.exists(os.path.join(toolkit, header))]
    return tuple(filter(os.path.isdir, dict.fromkeys([*folders, toolkit, *map(_header_folder, lacking)])))


def _header_folder(part: str) -> str:
    try:
        return importlib.import_module("cuda.pathfinder").find_nvidia_header_directory(part) or ""
    except (ImportError, AttributeError, RuntimeError):  # It comes with CuPy 14.
        return ""


def _rocm_headers() -> tuple[str, ...]:
    return tuple(filter(os.path.isdir, [os.path.join(hardware.rocm_root(), "include")]))
