"""BLAS level 1: vectors. A length below zero counts as zero, and so does a lone vector with such an increment."""

from __future__ import annotations

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.programs.cuda_api.libraries import blas_arguments, data_types
from nbgpu.programs.cuda_api.libraries.blas_arguments import BlasArguments
from nbgpu.programs.cuda_api.libraries.calls import LibraryCall
from nbgpu.programs.cuda_api.libraries.operands import Operand
from nbgpu.programs.cuda_api.libraries.statuses import UNSUPPORTED
from nbgpu.programs.cuda_api.state import Refusal, serves

# The modified rotation keeps its two scales between the square of this and the inverse of that.
_RESCALING = 4096.0


def _alone(blas: BlasArguments) -> Operand:
    return blas.vector("x", max(blas.call["n"], 0) * (blas.call["incx"] > 0), may_repeat=True)


def _pair(blas: BlasArguments) -> tuple[Operand, Operand]:
    x, y = (blas.vector(name, max(blas.call["n"], 0), may_repeat=True) for name in "xy")
    if x.dtype != y.dtype:
        detail = " and ".join(blas_arguments.type_name(blas.call, vector.dtype) for vector in (x, y))
        raise Refusal(UNSUPPORTED, "wants `x` and `y` of one type", f"they are {detail}")
    return x, y


def _precise(vector: Operand) -> HostArray:
    """For a sum, whose squares must not overflow."""
    values: HostArray = vector.read()[0]
    return values.astype(np.result_type(values.dtype, np.float64), copy=False)


def _check_kind(blas: BlasArguments, name: str, vector: Operand, allowed: tuple[bool, ...]) -> None:
    """`allowed` says whether it may be real, as False, and complex, as True."""
    if data_types.is_complex(dtype := blas.dtype(name)) not in allowed:
        kinds = [blas_arguments.type_name(blas.call, type) for type in (dtype, vector.dtype)]
        raise Refusal(UNSUPPORTED, f"does not take {kinds[0]} for `{name}` with vectors of {kinds[1]}")


@serves("nrm2", "asum", "amax", "amin")
def measure(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    x, give = _alone(blas), blas.result("result")

    def work() -> None:
        values = _precise(x)
        sizes = np.abs(values) if call.job == "nrm2" else np.abs(values.real) + np.abs(values.imag)
        if not values.size:
            give(np.asarray(0))
        elif call.job == "nrm2":
            scale = largest if 0 < (largest := sizes.max()) < np.inf else 1
            give(np.asarray(scale * np.linalg.norm(sizes / scale)))
        else:
            give(
                np.asarray(
                    sizes.sum() if call.job == "asum" else 1 + (np.argmax if call.job == "amax" else np.argmin)(sizes)
                )
            )

    blas.submit(work)


@serves("dot", "dotc")
def dot(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    (x, y), give = _pair(blas), blas.result("result")
    _check_kind(blas, "result", x, (data_types.is_complex(x.dtype),))
    blas.submit(lambda: give(np.asarray((np.vdot if call.job == "dotc" else np.dot)(_precise(x), _precise(y)))))


@serves("scal")
def scal(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    x, alpha = _alone(blas), blas.scalar("alpha")
    _check_kind(blas, "alpha", x, (False, data_types.is_complex(x.dtype)))
    blas.submit(lambda: x.write(alpha() * x.read()), *x.shape)


@serves("axpy")
def axpy(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    (x, y), alpha = _pair(blas), blas.scalar("alpha")
    _check_kind(blas, "alpha", x, (False, data_types.is_complex(x.dtype)))
    blas.submit(lambda: y.write(blas_arguments.scaled_sum((alpha(), x.read), (np.ones(()), y.read))), *x.shape)


@serves("copy", "swap")
def copy(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    x, y = _pair(blas)

    def work() -> None:
        values = x.raw().copy()
        if call.job == "swap":
            x.write(y.raw())
        y.write(values)

    blas.submit(work, *x.shape)


def _mix(x: Operand, y: Operand, a: HostArray, b: HostArray, c: HostArray, d: HostArray) -> None:
    """Multiplies each pair of elements by the matrix whose rows are (a, b) and (c, d)."""
    first, second = x.read(), y.read()
    first, second = a * first + b * second, c * first + d * second
    x.write(first)
    y.write(second)


@serves("rot")
def rot(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    x, y = _pair(blas)
    c, s = (blas.scalar(name, blas.dtype("cs") if "cstype" in call else None) for name in "cs")
    blas.submit(lambda: _mix(x, y, c().real, s(), -s().conj(), c().real), *x.shape)


@serves("rotm")
def rotm(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    (x, y), parameters = _pair(blas), blas.scalar("param", length=5)

    def work() -> None:
        flag, h11, h21, h12, h22 = parameters()
        implied = {-2: (1, 0, 0, 1), 0: (1, h12, h21, 1), 1: (h11, 1, -1, h22)}
        _mix(x, y, *np.array(implied.get(flag, (h11, h12, h21, h22)), x.dtype))

    blas.submit(work, *x.shape)


@serves("rotg")
def rotg(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    first, second = blas.scalar("a"), blas.scalar("b")
    results = [blas.result(name) for name in "abcs"]

    def work() -> None:
        a, b = first().item(), second().item()
        length = float(np.hypot(abs(a), abs(b)))
        if isinstance(a, complex):
            phase = a / abs(a) if a else 1
            values = (phase * length, b, abs(a) / length, phase * b.conjugate() / length) if a else (b, b, 0, 1)
        elif length:
            r = float(np.copysign(length, a if abs(a) > abs(b) else b))
            # In place of `b` goes one number from which the rotation can be found again.
            values = r, b / r if abs(a) > abs(b) else r / a if a else 1, a / r, b / r
        else:
            values = 0, 0, 1, 0
        for give, value in zip(results, values, strict=True):
            give(np.asarray(value))

    blas.submit(work)


@serves("rotmg")
def rotmg(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    given = [blas.scalar(name) for name in ("d1", "d2", "x1", "y1")]
    results = [blas.result(name) for name in ("d1", "d2", "x1", "param")]

    def work() -> None:
        for give, value in zip(results, _modified_rotation(*(float(value()) for value in given)), strict=True):
            give(np.asarray(value))

    blas.submit(work)


def _modified_rotation(d1: float, d2: float, x: float, y: float) -> tuple[float, float, float, list[float]]:
    """The new scales and `x`, and the flag with the matrix by columns. What the flag implies is left as zero."""
    if d1 >= 0 and d2 * y == 0:
        return d1, d2, x, [-2, 0, 0, 0, 0]
    if abs(d1 * x * x) > abs(d2 * y * y):
        flag, rows = 0, np.array([[1, d2 * y / (d1 * x)], [-y / x, 1]])
    elif d1 >= 0 and d2 > 0:
        flag, rows, d1, d2, x = 1, np.array([[d1 * x / (d2 * y), 1], [-1, x / y]]), d2, d1, y
    else:
        flag = -1
    if flag < 0 or min(d1, d2 * flag) < 0 or (growth := rows[0, 0] * rows[1, 1] - rows[0, 1] * rows[1, 0]) <= 0:
        return 0, 0, 0, [-1, 0, 0, 0, 0]
    scales, x = [d1 / growth, d2 / growth], x * growth
    for row in range(2):
        while 0 < abs(scales[row]) < np.inf and not _RESCALING**-2 < abs(scales[row]) < _RESCALING**2:
            factor = _RESCALING if abs(scales[row]) > 1 else 1 / _RESCALING
            flag, scales[row], rows[row], x = (
                -1,
                scales[row] / factor**2,
                rows[row] * factor,
                x * (1 if row else factor),
            )
    kept = {-1: np.ones((2, 2)), 0: 1 - np.eye(2), 1: np.eye(2)}[flag]
    return scales[0], scales[1], x, [flag, *(rows * kept).T.ravel()]
