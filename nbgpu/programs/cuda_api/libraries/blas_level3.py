"""BLAS level 3: matrices with matrices."""

from __future__ import annotations

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.programs.cuda_api.libraries import blas_precision, data_types
from nbgpu.programs.cuda_api.libraries.blas_arguments import BlasArguments, Operation, data_type, product, scaled_sum
from nbgpu.programs.cuda_api.libraries.blas_storage import Triangle, solve
from nbgpu.programs.cuda_api.libraries.calls import LibraryCall
from nbgpu.programs.cuda_api.libraries.data_types import DType
from nbgpu.programs.cuda_api.libraries.statuses import BAD_VALUE
from nbgpu.programs.cuda_api.state import Refusal, serves


def _scale_type(blas: BlasArguments) -> DType:
    call = blas.call
    if "computeType" not in call:
        precision = blas_precision.of_data_type(blas.dtype("alpha"))
    elif "ComputeType" not in call.routine.types["computeType"]:
        precision = blas_precision.of_data_type(data_type(call, "computeType", call["computeType"]))
    else:
        precision = blas_precision.of_compute_type(call, "computeType", call["computeType"])
    blas_precision.check(call, precision, *map(blas.dtype, "ABC"))
    return blas_precision.scale_type(precision, blas.dtype("C"))


@serves("gemm")
def gemm(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    first, second, (m, n, k) = blas.operation("transa"), blas.operation("transb"), blas.sizes("m", "n", "k")
    a, b, c = blas.matrix("A", *first.shape(m, k)), blas.matrix("B", *second.shape(k, n)), blas.matrix("C", m, n)
    scale, result = _scale_type(blas), blas.matrix("D", m, n) if "D" in call else c
    alpha, beta = blas.scalar("alpha", scale), blas.scalar("beta", scale)
    if "computeType" in call and scale == np.float16:
        blas_precision.check_half_scale(call)

    def multiply() -> HostArray:
        left, right = first(a.read()), second(b.read())
        result.check_apart(a, b)
        return product(call, left, right)

    blas.submit(lambda: result.write(scaled_sum((alpha(), multiply), (beta(), c.read))), m, n)


@serves("grouped")
def grouped_gemm(call: LibraryCall) -> None:
    """Each group is a batch of its own."""
    count, size = call.size("group_count"), _scale_type(BlasArguments(call)).itemsize
    names = ("transa", "transb", "m", "n", "k", "lda", "ldb", "ldc", "group_size")
    first = 0
    for group, values in enumerate(zip(*(call.integers(name, count) for name in names), strict=True)):
        own = dict(zip(names, values, strict=True))
        own |= {name: call[name] + size * group for name in ("alpha", "beta")}
        own |= {name: call[name] + 8 * first for name in ("Aarray", "Barray", "Carray")}
        gemm(call.changed(batchCount=own["group_size"], **own))
        first += own["group_size"]


@serves("symm", "hemm")
def symm(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    is_left, (m, n) = blas.is_left, blas.sizes("m", "n")
    a, b, c = Triangle(blas, "A", m if is_left else n), blas.matrix("B", m, n), blas.matrix("C", m, n)
    alpha, beta = blas.scalar("alpha"), blas.scalar("beta")

    def multiply() -> HostArray:
        whole = a.mirrored(call.job == "hemm")
        result = product(call, whole, b.read()) if is_left else product(call, b.read(), whole)
        c.check_apart(b)
        return result

    blas.submit(lambda: c.write(scaled_sum((alpha(), multiply), (beta(), c.read))), m, n)


@serves("syrk", "herk", "syr2k", "her2k")
def syrk(call: LibraryCall) -> None:
    """A `syrk` with a `B` is `syrkx`."""
    blas, is_hermitian = BlasArguments(call), call.job.startswith("her")
    operation, (n, k) = blas.operation(), blas.sizes("n", "k")
    a, b = (blas.matrix(name, *operation.shape(n, k)) for name in ("A", "B" if "B" in call else "A"))
    c, alpha, beta = Triangle(blas, "C", n), blas.scalar("alpha"), blas.scalar("beta")
    adjoint = Operation(transposes=True, conjugates=is_hermitian)
    if "Atype" in call:
        blas_precision.check(call, "32F", a.dtype, a.dtype, blas.dtype("C"))
    if data_types.is_complex(a.dtype) and operation.transposes and operation != adjoint:
        help = f"write {call.spelt('OP_C' if is_hermitian else 'OP_T')}"
        raise Refusal(BAD_VALUE, "was given the wrong kind of transpose as `trans`", help=help)

    def work() -> None:
        update = scaled_sum((alpha(), lambda: product(call, operation(a.read()), adjoint(operation(b.read())))))
        if "2k" in call.job and update.ndim:
            update = update + adjoint(update)
        c.write(update + scaled_sum((beta(), c.read)), is_hermitian)

    blas.submit(work, n)


@serves("trmm", "trsm")
def trmm(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    is_left, operation, (m, n) = blas.is_left, blas.operation(), blas.sizes("m", "n")
    a, b, alpha = Triangle(blas, "A", m if is_left else n), blas.matrix("B", m, n), blas.scalar("alpha")
    c = blas.matrix("C", m, n) if "C" in call else b
    turn = Operation(transposes=not is_left)  # From the right, it is the transposed problem from the left.

    def apply() -> HostArray:
        matrix, sides = turn(operation(a.read())), turn(b.read())
        if call.job == "trmm":
            return turn(product(call, matrix, sides))
        return turn(solve(matrix, sides, a.is_upper ^ operation.transposes ^ turn.transposes))

    blas.submit(lambda: c.write(scaled_sum((alpha(), apply))), m, n)


@serves("geam")
def geam(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    first, second, (m, n) = blas.operation("transa"), blas.operation("transb"), blas.sizes("m", "n")
    a, b, c = blas.matrix("A", *first.shape(m, n)), blas.matrix("B", *second.shape(m, n)), blas.matrix("C", m, n)
    alpha, beta = blas.scalar("alpha"), blas.scalar("beta")
    for source, operation in ((a, first), (b, second)):
        if source.address == c.address and m and n and (operation.transposes or source.steps != c.steps):
            detail = "in place, it cannot be transposed or have another leading dimension"
            raise Refusal(BAD_VALUE, f"was given `{source.name}` as `C` too", detail, "give `C` memory of its own")
    blas.submit(
        lambda: c.write(scaled_sum((alpha(), lambda: first(a.read())), (beta(), lambda: second(b.read())))), m, n
    )


@serves("dgmm")
def dgmm(call: LibraryCall) -> None:
    blas = BlasArguments(call)
    is_left, (m, n) = blas.is_left, blas.sizes("m", "n")
    a, x, c = blas.matrix("A", m, n), blas.vector("x", m if is_left else n, may_repeat=True), blas.matrix("C", m, n)
    blas.submit(lambda: c.write(a.read() * np.expand_dims(x.read(), 2 if is_left else 1)), m, n)
