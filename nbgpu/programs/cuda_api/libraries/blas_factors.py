"""cuBLAS's factorisations of many small matrices, in the forms that LAPACK gives them."""

from __future__ import annotations

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.programs.cuda_api.libraries.blas_arguments import BlasArguments, Operation
from nbgpu.programs.cuda_api.libraries.blas_storage import solve
from nbgpu.programs.cuda_api.libraries.calls import LibraryCall
from nbgpu.programs.cuda_api.libraries.operands import Operand
from nbgpu.programs.cuda_api.libraries.statuses import BAD_VALUE, UNSUPPORTED
from nbgpu.programs.cuda_api.state import Refusal, serves

_LARGEST_INVERSE = 32


def _integers(blas: BlasArguments, name: str, each: int = 1) -> Operand:
    layout = f"{each} for each of {blas.count} matrices"
    return Operand(blas.call, name, blas.call[name], np.dtype(np.int32), (each,), (1,), layout, blas.count, each)


def _exchange(matrices: HostArray, row: int, others: HostArray) -> None:
    batch = np.arange(len(matrices))
    matrices[batch, row], matrices[batch, others] = matrices[batch, others], matrices[batch, row]


def _factorised(matrices: HostArray, may_pivot: bool) -> tuple[HostArray, HostArray]:
    """L and U in one matrix, and the row that was exchanged with each, counted from 1."""
    factors, size = matrices.copy(), matrices.shape[1]
    pivots = np.tile(np.arange(size), (len(factors), 1))
    for step in range(size):
        if may_pivot:
            column = factors[:, step:, step]
            pivots[:, step] += np.argmax(np.abs(column.real) + np.abs(column.imag), axis=1)
            _exchange(factors, step, pivots[:, step])
        rest, pivot = slice(step + 1, size), factors[:, step, step, None]
        factors[:, rest, step] /= np.where(pivot == 0, 1, pivot)
        factors[:, rest, rest] -= factors[:, rest, step, None] * factors[:, None, step, rest]
    return factors, pivots + 1


def _first_zero(triangles: HostArray) -> HostArray:
    """On each diagonal, counted from 1; or 0."""
    is_zero = np.diagonal(triangles, axis1=1, axis2=2) == 0
    return np.where(is_zero.any(axis=1), is_zero.argmax(axis=1) + 1, 0)[:, None]


def _solved(factors: HostArray, pivots: HostArray | None, sides: HostArray, operation: Operation) -> HostArray:
    size, sides = factors.shape[1], sides.copy()
    lower, upper = np.tril(factors, -1) + np.eye(size, dtype=factors.dtype), np.triu(factors)
    exchanges = [] if pivots is None else list(enumerate(pivots.T - 1))
    if operation.transposes:
        sides = solve(operation(lower), solve(operation(upper), sides, False), True)
    for row, others in reversed(exchanges) if operation.transposes else exchanges:
        _exchange(sides, row, others)
    return sides if operation.transposes else solve(upper, solve(lower, sides, False), True)


def _given_pivots(blas: BlasArguments, size: int) -> HostArray | None:
    if not blas.call["pivots"]:
        return None
    pivots = _integers(blas, "pivots", size).raw()
    if not np.all((pivots >= 1) & (pivots <= size)):
        raise Refusal(BAD_VALUE, f"was given `pivots` outside 1 to {size}", help="pass those that `getrfBatched` gave")
    return pivots


@serves("getrf")
def getrf(call: LibraryCall) -> None:
    blas, n = BlasArguments(call), call.size("n")
    a = blas.matrix("A", n, n)

    def work() -> None:
        factors, pivots = _factorised(a.read(), may_pivot=bool(call["pivots"]))
        a.write(factors)
        for name, values in (("pivots", pivots), ("info", _first_zero(factors))):
            if call[name]:
                _integers(blas, name, values.shape[1]).write(values)

    blas.submit(work, n)


@serves("getri", "matinv")
def invert(call: LibraryCall) -> None:
    blas, n = BlasArguments(call), call.size("n")
    a, c = blas.matrix("A", n, n), blas.matrix("C", n, n)
    if call.job == "matinv" and n > _LARGEST_INVERSE:
        help = "use `getrfBatched` and then `getriBatched`"
        raise Refusal(BAD_VALUE, f"was given {n} as `n`", f"it takes at most {_LARGEST_INVERSE}", help)

    def work() -> None:
        factors, pivots = _factorised(a.read(), True) if call.job == "matinv" else (a.read(), _given_pivots(blas, n))
        _integers(blas, "info").write(_first_zero(factors))
        identity = np.broadcast_to(np.eye(n, dtype=factors.dtype), factors.shape)
        c.write(_solved(factors, pivots, identity, Operation(transposes=False)))

    blas.submit(work, n)


@serves("getrs")
def getrs(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    operation, (n, sides) = blas.operation(), blas.sizes("n", "nrhs")
    a, b = blas.matrix("A", n, n), blas.matrix("B", n, sides)
    call.write("info", bytes(4))
    blas.submit(lambda: b.write(_solved(a.read(), _given_pivots(blas, n), b.read(), operation)), n, sides)


def _reflected(matrices: HostArray) -> tuple[HostArray, HostArray]:
    """R with Householder's vectors beneath it, and their factors."""
    transposed, factors = np.linalg.qr(matrices, mode="raw")
    return transposed.swapaxes(1, 2), factors


@serves("geqrf")
def geqrf(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    m, n = blas.sizes("m", "n")
    a, tau = blas.matrix("A", m, n), blas.array("Tau", (min(m, n),), (1,))
    call.write("info", bytes(4))

    def work() -> None:
        for target, values in zip((a, tau), _reflected(a.read()), strict=True):
            target.write(values)

    blas.submit(work, m, n)


@serves("gels")
def gels(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    m, n, sides = blas.sizes("m", "n", "nrhs")
    a, c = blas.matrix("A", m, n), blas.matrix("C", m, sides)
    if blas.operation().transposes or m < n:
        raise Refusal(UNSUPPORTED, "solves only systems that are not transposed, with `m` at least `n`")
    call.write("info", bytes(4))

    def work() -> None:
        q, r = np.linalg.qr(a.read(), mode="complete")
        rotated = q.conj().swapaxes(1, 2) @ c.read()
        c.write(np.concatenate([solve(r[:, :n], rotated[:, :n], True), rotated[:, n:]], axis=1))
        a.write(_reflected(a.read())[0])
        if call["devInfoArray"]:
            _integers(blas, "devInfoArray").write(_first_zero(r))

    blas.submit(work, n, sides)
