"""BLAS level 2: a matrix and vectors."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.programs.cuda_api.libraries.blas_arguments import BlasArguments, scaled_sum
from nbgpu.programs.cuda_api.libraries.blas_storage import Band, Triangle, solve
from nbgpu.programs.cuda_api.libraries.calls import LibraryCall
from nbgpu.programs.cuda_api.state import serves


def _triangle(blas: BlasArguments, size: int) -> Triangle:
    call = blas.call
    return Triangle(blas, "AP" if "AP" in call else "A", size, call.size("k") if "k" in call else None)


def _multiply(blas: BlasArguments, matrix: Callable[[], HostArray], rows: int, columns: int) -> None:
    x, y = blas.vector("x", columns), blas.vector("y", rows)
    alpha, beta = blas.scalar("alpha"), blas.scalar("beta")

    def product() -> HostArray:
        y.check_apart(x)
        result: HostArray = (matrix() @ np.ascontiguousarray(x.read())[..., None])[..., 0]
        return result

    blas.submit(lambda: y.write(scaled_sum((alpha(), product), (beta(), y.read))), rows, columns)


@serves("gemv", "gbmv")
def gemv(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    operation, (m, n) = blas.operation(), blas.sizes("m", "n")
    a = Band(blas, m, n, *blas.sizes("kl", "ku")) if call.job == "gbmv" else blas.matrix("A", m, n)
    _multiply(blas, lambda: operation(a.read()), *operation.shape(m, n))


@serves("symv", "hemv")
def symv(call: LibraryCall) -> None:
    blas, n = BlasArguments(call), call.size("n")
    a = _triangle(blas, n)
    _multiply(blas, lambda: a.mirrored(call.job == "hemv"), n, n)


@serves("trmv", "trsv")
def trmv(call: LibraryCall) -> None:
    blas, n = BlasArguments(call), call.size("n")
    operation, a, x = blas.operation(), _triangle(blas, n), blas.vector("x", n)

    def work() -> None:
        matrix, column = operation(a.read()), x.read()[..., None]
        result = matrix @ column if call.job == "trmv" else solve(matrix, column, a.is_upper != operation.transposes)
        x.write(result[..., 0])

    blas.submit(work, n)


def _outer(x: HostArray, y: HostArray, conjugates: bool) -> HostArray:
    result: HostArray = x[:, :, None] * (y.conj() if conjugates else y)[:, None, :]
    return result


@serves("ger", "gerc")
def ger(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    m, n = blas.sizes("m", "n")
    x, y, a, alpha = blas.vector("x", m), blas.vector("y", n), blas.matrix("A", m, n), blas.scalar("alpha")

    def work() -> None:
        a.write(a.read() + scaled_sum((alpha(), lambda: _outer(x.read(), y.read(), call.job == "gerc"))))

    blas.submit(work, m, n)


@serves("syr", "her")
def syr(call: LibraryCall) -> None:
    """Of rank 2 if there is a `y`."""
    blas, n, is_hermitian = BlasArguments(call), call.size("n"), call.job == "her"
    x, y = blas.vector("x", n), blas.vector("y" if "y" in call else "x", n)
    a, alpha = _triangle(blas, n), blas.scalar("alpha")

    def work() -> None:
        if not alpha():
            return
        update = alpha() * _outer(x.read(), y.read(), is_hermitian)
        if "y" in call:
            update = update + (update.conj() if is_hermitian else update).swapaxes(1, 2)
        a.write(a.read() + update, is_hermitian)

    blas.submit(work, n)


@serves("tpttr", "trttp")
def repack(call: LibraryCall) -> None:
    blas, n = BlasArguments(call), call.size("n")
    source, target = (Triangle(blas, name, n) for name in (("AP", "A") if call.job == "tpttr" else ("A", "AP")))
    blas.submit(lambda: target.write(source.read()), n)
