"""The frontend of each language. Numba's is imported only on need, as Numba itself is slow to."""

from __future__ import annotations

from collections.abc import Callable

from nbgpu.frontends.clang.frontend import ClangFrontend
from nbgpu.frontends.cuda import cccl, device_launches, needs
from nbgpu.frontends.cuda.frontend import CudaFrontend
from nbgpu.frontends.opencl.frontend import OpenClFrontend
from nbgpu.frontends.protocol import Frontend, Translation
from nbgpu.frontends.unit import Unit


def _numba() -> Frontend:
    from nbgpu.frontends.numba.target import translation

    return translation


_FRONTENDS: dict[str, Callable[[], Frontend]] = {
    "cuda": CudaFrontend,
    "hip": CudaFrontend,
    "opencl": OpenClFrontend,
    "numba": _numba,
}


def translate(unit: Unit, warp_size: int) -> Translation:
    translation = _FRONTENDS[unit.language]().translate(unit, warp_size)
    return cccl.sort_out(needs.gather(device_launches.gather(translation)), unit, warp_size)


def clang_frontend(language: str) -> ClangFrontend:
    """For the porter and the listings, which run clang in their own ways."""
    frontend = _FRONTENDS[language]()
    assert isinstance(frontend, ClangFrontend)
    return frontend
