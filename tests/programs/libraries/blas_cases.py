"""Calls of cuBLAS. For a routine of BLAS itself the oracle is SciPy's, given the very same arguments."""

import ctypes
import itertools

import ml_dtypes
import numpy as np
import scipy.linalg
from scipy.linalg import cython_blas

from tests.programs.libraries.script import Array

TYPES = {"S": np.float32, "D": np.float64, "C": np.complex64, "Z": np.complex128}
DATA_TYPES = {
    np.float16: "CUDA_R_16F",
    ml_dtypes.bfloat16: "CUDA_R_16BF",
    np.float32: "CUDA_R_32F",
    np.float64: "CUDA_R_64F",
    np.complex64: "CUDA_C_32F",
    np.complex128: "CUDA_C_64F",
    np.int8: "CUDA_R_8I",
    np.int32: "CUDA_R_32I",
    ml_dtypes.float8_e4m3fn: "CUDA_R_8F_E4M3",
}
OPERATIONS = {"CUBLAS_OP_N": lambda a: a, "CUBLAS_OP_T": lambda a: a.T, "CUBLAS_OP_C": lambda a: a.conj().T}
N, T, C = OPERATIONS
FILLS = "CUBLAS_FILL_MODE_UPPER", "CUBLAS_FILL_MODE_LOWER"
SIDES = LEFT, _ = "CUBLAS_SIDE_LEFT", "CUBLAS_SIDE_RIGHT"
DIAGONALS = "CUBLAS_DIAG_NON_UNIT", "CUBLAS_DIAG_UNIT"
LETTERS = dict(zip([*OPERATIONS, *FILLS, *SIDES, *DIAGONALS], "NTCULLRNU", strict=True))


def fortran(name, arguments, result=None):
    """Runs the routine on what each array is expected to hold."""
    capsule, api = cython_blas.__pyx_capi__[name.lower()], ctypes.pythonapi
    title = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))(capsule)
    address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", api))
    words = [
        ctypes.c_void_p(a.expected.ctypes.data) if isinstance(a, Array)
        else LETTERS[a].encode() if a in LETTERS
        else ctypes.byref(ctypes.c_int(a))
        for a in arguments
    ]  # fmt: skip
    return ctypes.CFUNCTYPE(result)(address(capsule, title))(*words)


def view(array, rows, columns, step):
    """The matrix in what a flat array is expected to hold."""
    return np.ndarray(
        (rows, columns), array.values.dtype, array.expected, 0, np.array([1, step]) * array.values.itemsize
    )


class Maker:
    """Makes arguments in one type, with gaps between their elements."""

    def __init__(self, script, letter):
        self.script, self.letter, self.dtype = script, letter, TYPES[letter]
        self.is_complex, self.real = letter in "CZ", np.finfo(self.dtype).dtype
        self._steps = itertools.cycle([1, 2, -1, 1, -3])

    def some(self, *options):
        """Every fourth mixture of the options, and other ones for each type, so that all are tried."""
        mixtures = list(itertools.product(*options))
        order = np.random.default_rng(1).permutation(len(mixtures))
        return [mixtures[i] for i in order["SDCZ".index(self.letter) % len(order) :: min(4, len(order))]]

    def scalar(self, dtype=None):
        return self.script.host(self.script.numbers(dtype or self.dtype, 1))

    def vector(self, length, step=None):
        step = step or next(self._steps)
        return self.script.device(self.script.numbers(self.dtype, (length - 1) * abs(step) + 1)), step

    def matrix(self, rows, columns, operation=N, dtype=None, heavy_row=None):
        """It is safe to solve with: its diagonal, or else `heavy_row`, is large."""
        rows, columns = (rows, columns) if operation == N else (columns, rows)
        values = self.script.numbers(dtype or self.dtype, (columns - 1) * (rows + 2) + rows)
        values[slice(0, None, rows + 3) if heavy_row is None else slice(heavy_row, None, rows + 2)] += (
            values.dtype.type(3)
        )
        return self.script.device(values), rows + 2

    def packed(self, size):
        return [self.script.device(self.script.numbers(self.dtype, size * (size + 1) // 2) / 2 + 1)]

    def call(self, name, *arguments):
        self.script.call(f"cublas{name}", "handle", *arguments)

    def both(self, name, *arguments):
        self.call(self.letter + name, *arguments)
        fortran(self.letter + name, arguments)

    def measure(self, name, dtype, *arguments):
        result = self.script.host(np.zeros(1, dtype))
        self.call(name, *arguments, result)
        result.expected[0] = fortran(name, arguments, np.ctypeslib.as_ctypes_type(dtype))


def level_1(make):
    letter, n, script = make.letter, 7, make.script
    start = {"C": "Sc", "Z": "Dz"}.get(letter, letter)
    for name, dtype in (("nrm2", make.real), ("asum", make.real), ("amax", np.int32), ("amin", np.int32)):
        x, step = make.vector(n, 2)
        if name == "amin":  # BLAS has none.
            make.call(f"I{letter.lower()}amin", n, x, step, result := script.host(np.int32(0)))
            result.expected[0] = 1 + np.argmin(abs(x.values[::2].real) + abs(x.values[::2].imag))
        else:
            make.measure(f"I{letter.lower()}amax" if name == "amax" else start + name, dtype, n, x, step)
    for name, oracle in (("dotu", np.dot), ("dotc", np.vdot)) if make.is_complex else [("dot", np.dot)]:
        (x, _), (y, _), result = make.vector(n, 2), make.vector(n, -1), make.scalar()
        make.call(letter + name, n, x, 2, y, -1, result)
        result.expected[0] = oracle(x.values[::2], y.values[::-1])
    make.both("scal", n, make.scalar(), *make.vector(n, 3))
    make.both("axpy", n, make.scalar(), *make.vector(n), *make.vector(n))
    for name in ("copy", "swap"):
        make.both(name, n, *make.vector(n), *make.vector(n))
    real = {"C": "s", "Z": "d"}.get(letter, "")
    make.both(f"{real}rot", n, *make.vector(n), *make.vector(n), make.scalar(make.real), make.scalar(make.real))
    for a, b in [(3, -4), (-4, 3), (0, 2), (0, 0)] if not make.is_complex else [(3 + 1j, 2 - 4j)]:
        make.both("rotg", *(script.host(make.dtype(x)) for x in (a, b)), make.scalar(make.real), make.scalar())
    if make.is_complex:
        make.both(f"{real}scal", n, make.scalar(make.real), *make.vector(n, 1))
        return
    for given in [(1, 5, 2.1, 1.2), (4, 1, 3, 0.5), (1, 2, 3, 0), (-1, 2, 3, 4), (3e-9, 1e-9, 2, 1), (2, 9e8, 1, 3)]:
        parameters = script.host(np.zeros(5, make.dtype))
        make.both("rotmg", *(script.host(make.dtype(x)) for x in given), parameters)
        make.both("rotm", n, *make.vector(n), *make.vector(n), parameters)


def level_2(make):
    m, n, k, own = 5, 4, 2, "h" if make.is_complex else "s"
    full = "he" if make.is_complex else "sy"

    def rest(columns, rows):
        return [*make.vector(columns), make.scalar(), *make.vector(rows)]

    for operation in OPERATIONS:
        lengths = (n, m) if operation == N else (m, n)
        make.both("gemv", operation, m, n, make.scalar(), *make.matrix(m, n), *rest(*lengths))
        make.both("gbmv", operation, m, n, 2, 1, make.scalar(), *make.matrix(4, n), *rest(*lengths))
    for name in ("geru", "gerc") if make.is_complex else ["ger"]:
        make.both(name, m, n, make.scalar(), *make.vector(m), *make.vector(n), *make.matrix(m, n))
    for fill in FILLS:
        make.both(f"{full}mv", fill, n, make.scalar(), *make.matrix(n, n), *rest(n, n))
        make.both(f"{own}bmv", fill, n, k, make.scalar(), *make.matrix(k + 1, n), *rest(n, n))
        make.both(f"{own}pmv", fill, n, make.scalar(), *make.packed(n), *rest(n, n))
        for start, matrix in ((full, lambda: make.matrix(n, n)), (f"{own}p", lambda: make.packed(n))):
            make.both(f"{start}r", fill, n, make.scalar(make.real), *make.vector(n), *matrix())
            make.both(f"{start}r2", fill, n, make.scalar(), *make.vector(n), *make.vector(n), *matrix())
    for *options, action in make.some(FILLS, OPERATIONS, DIAGONALS, ("mv", "sv")):
        band = make.matrix(k + 1, n, heavy_row=k * (options[0] == FILLS[0]))
        make.both(f"tr{action}", *options, n, *make.matrix(n, n), *make.vector(n))
        make.both(f"tb{action}", *options, n, k, *band, *make.vector(n))
        make.both(f"tp{action}", *options, n, *make.packed(n), *make.vector(n))


def level_3(make):
    m, n, k = 5, 4, 3

    def result(rows, columns, dtype=None):
        return [make.scalar(dtype), *make.matrix(rows, columns)]

    for first, second in make.some(OPERATIONS, OPERATIONS):
        inputs = *make.matrix(m, k, first), *make.matrix(k, n, second)
        make.both("gemm", first, second, m, n, k, make.scalar(), *inputs, *result(m, n))
    for start, transpose, scale in [("sy", T, None), ("he", C, make.real)][: 1 + make.is_complex]:
        for fill, side in itertools.product(FILLS, SIDES):
            size, operation = (m, N) if side == LEFT else (n, transpose)
            inputs = *make.matrix(size, size), *make.matrix(m, n)
            make.both(f"{start}mm", side, fill, m, n, make.scalar(), *inputs, *result(m, n))
            a, b = make.matrix(n, k, operation), make.matrix(n, k, operation)
            make.both(f"{start}rk", fill, operation, n, k, make.scalar(scale), *a, *result(n, n, scale))
            make.both(f"{start}r2k", fill, operation, n, k, make.scalar(), *a, *b, *result(n, n, scale))
            # With A for B, it is the update of rank k.
            alpha, last = make.script.host(make.dtype(2)), result(n, n, scale)
            make.call(f"{make.letter}{start}rkx", fill, operation, n, k, alpha, *a, *a, *last)
            fortran(f"{make.letter}{start}rk", [fill, operation, n, k, alpha, *a, *last])
    for options in make.some(SIDES, FILLS, OPERATIONS, DIAGONALS):
        a = make.matrix(*[m if options[0] == LEFT else n] * 2)
        make.both("trsm", *options, m, n, make.scalar(), *a, *make.matrix(m, n))
        arguments = [*options, m, n, make.scalar(), *a, *make.matrix(m, n)]
        make.call(f"{make.letter}trmm", *arguments, *arguments[-2:])
        fortran(f"{make.letter}trmm", arguments)


def extensions(make):
    m, n, k, script, letter = 5, 4, 3, make.script, make.letter
    for first, second in make.some(OPERATIONS, OPERATIONS):
        alpha, a, beta = make.scalar(), make.matrix(m, n, first), make.scalar()
        b, c = make.matrix(m, n, second), make.matrix(m, n)
        make.call(f"{letter}geam", first, second, m, n, alpha, *a, beta, *b, *c)
        terms = [
            OPERATIONS[o](view(x, *((m, n) if o == N else (n, m)), ld)) for o, (x, ld) in ((first, a), (second, b))
        ]
        view(c[0], m, n, c[1])[:] = alpha.values * terms[0] + beta.values * terms[1]
    for side in SIDES:
        (a, ld), (x, _), (c, _) = make.matrix(m, n), make.vector(m if side == LEFT else n, -2), make.matrix(m, n)
        make.call(f"{letter}dgmm", side, m, n, a, ld, x, -2, c, ld)
        diagonal = np.diag(x.values[::-2])
        view(c, m, n, ld)[:] = diagonal @ view(a, m, n, ld) if side == LEFT else view(a, m, n, ld) @ diagonal

    def batched(name, *arguments):
        """A list stands for a table of pointers, and the oracle takes one of each at a time."""
        make.call(f"{letter}{name}Batched", *(script.table(a) if isinstance(a, list) else a for a in arguments), 3)
        for i in range(3):
            fortran(letter + name, [a[i] if isinstance(a, list) else a for a in arguments])

    def several(maker, *sizes):
        made = [maker(*sizes) for _ in range(3)]
        return [array for array, _ in made], made[0][1]

    inputs = *several(make.matrix, m, k, C), *several(make.matrix, k, n)
    batched("gemm", C, N, m, n, k, make.scalar(), *inputs, make.scalar(), *several(make.matrix, m, n))
    inputs = *several(make.matrix, m, n), *several(make.vector, m, 2)
    batched("gemv", T, m, n, make.scalar(), *inputs, make.scalar(), *several(make.vector, n, -1))
    inputs = *several(make.matrix, m, m), *several(make.matrix, m, n)
    batched("trsm", LEFT, FILLS[1], T, DIAGONALS[0], m, n, make.scalar(), *inputs)

    # One B for all of the batch.
    a, b, c = (script.device(script.numbers(make.dtype, *shape)) for shape in ((3, k, m), (n, k), (3, n, m)))
    alpha, beta = make.scalar(), make.scalar()
    make.call(f"{letter}gemmStridedBatched", N, N, m, n, k, alpha, a, m, m * k, b, k, 0, beta, c, m, m * n, 3)
    c.expected[:] = alpha.values * b.values @ a.values + beta.values * c.values
    x, y = (script.device(script.numbers(make.dtype, 3, length)) for length in (k, m))
    make.call(f"{letter}gemvStridedBatched", N, m, k, alpha, a, m, m * k, x, 1, k, beta, y, 1, m, 3)
    y.expected[:] = alpha.values * np.einsum("bkm,bk->bm", a.values, x.values) + beta.values * y.values


def factors(make):
    """These arrays hold each matrix's transpose, which is how BLAS stores it."""
    script, letter, m, n = make.script, make.letter, 6, 4

    def batch(*shape):
        arrays = [script.device(script.numbers(make.dtype, *shape)) for _ in range(2)]
        return arrays, script.table(arrays)

    (a, a_table), (inverse, inverse_table) = batch(n, n), batch(n, n)
    pivots, info = script.device(np.zeros((2, n), np.int32)), script.device(np.full(2, 9, np.int32))
    make.call(f"{letter}getrfBatched", n, a_table, n, pivots, info, 2)
    make.call(f"{letter}getriBatched", n, a_table, n, pivots, inverse_table, n, info, 2)
    info.expected[:] = 0
    for i, matrix in enumerate(a):
        lu, rows = scipy.linalg.lu_factor(matrix.values.T)
        matrix.expected[:], pivots.expected[i], inverse[i].expected[:] = lu.T, rows + 1, np.linalg.inv(matrix.values)
    for operation, apply in OPERATIONS.items():
        (b, b_table), status = batch(3, n), script.host(np.int32(9))
        make.call(f"{letter}getrsBatched", operation, n, 3, a_table, n, pivots, b_table, n, status, 2)
        status.expected[:] = 0
        for matrix, sides in zip(a, b, strict=True):
            sides.expected[:] = np.linalg.solve(apply(matrix.values.T), sides.values.T).T
    (tall, tall_table), (tau, tau_table) = batch(n, m), batch(n)
    (other, other_table), (b, b_table) = batch(n, m), batch(2, m)
    make.call(f"{letter}geqrfBatched", m, n, tall_table, m, tau_table, status, 2)
    make.call(f"{letter}gelsBatched", N, m, n, 2, other_table, m, b_table, m, status, info, 2)
    for i in range(2):
        (packed, tau[i].expected[:]), _ = scipy.linalg.qr(tall[i].values.T, mode="raw")
        tall[i].expected[:] = packed.T
        packed, solution, _ = scipy.linalg.get_lapack_funcs("gels", dtype=make.dtype)(other[i].values.T, b[i].values.T)
        other[i].expected[:], b[i].expected[:] = packed.T, solution.T


def mixed_types(script):
    half, brain, m, n, k = np.float16, ml_dtypes.bfloat16, 8, 4, 12
    mixtures = [(half, half, half, "16F"), (half, half, np.float32, "32F"), (half, np.float32, np.float32, "32F")]
    mixtures += [(brain, brain, np.float32, "32F"), (np.int8, np.int32, np.int32, "32I")]
    mixtures += [(np.float32,) * 3 + ("32F_FAST_TF32",), (np.complex128,) * 3 + ("64F",)]
    for inputs, output, scale, compute in mixtures:
        last = f"CUBLAS_COMPUTE_{compute}", "CUBLAS_GEMM_DEFAULT_TENSOR_OP"
        for form in ("", "StridedBatched", "Batched", "H") if compute == "16F" else ("", "StridedBatched", "Batched"):
            a, b, c = (
                script.device(script.numbers(*made)) for made in ((inputs, m, k), (inputs, n, k), (output, n, m))
            )
            alpha, beta = script.host(scale(2)), script.host(scale(-1))
            parts = [
                [script.table([x]) if form == "Batched" else x, *[DATA_TYPES[dtype]] * (form != "H"), ld]
                + [0] * (form == "StridedBatched")
                for x, dtype, ld in ((a, inputs, k), (b, inputs, k), (c, output, m))
            ]
            arguments = [T, N, m, n, k, alpha, *parts[0], *parts[1], beta, *parts[2], *[1] * ("Batched" in form)]
            if form == "H":
                script.call(
                    "cublasHgemm", "handle", *(f"(half *){x}" if isinstance(x, Array) else x for x in arguments)
                )
            else:
                script.call(f"cublasGemm{form}Ex", "handle", *arguments, *last)
            wide = [x.values.astype(complex if compute == "64F" else float) for x in (a, b, c)]
            c.expected[:] = 2 * wide[1] @ wide[0].T - wide[2]
    x, y = (script.device(script.numbers(half, n)) for _ in range(2))
    dot, norm, alpha = script.host(half(0)), script.host(half(0)), script.host(np.float32(3))
    vectors = x, "CUDA_R_16F", 1, y, "CUDA_R_16F", 1
    script.call("cublasDotEx", "handle", n, *vectors, dot, "CUDA_R_16F", "CUDA_R_32F")
    script.call("cublasNrm2Ex", "handle", n, *vectors[:3], norm, "CUDA_R_16F", "CUDA_R_32F")
    script.call("cublasAxpyEx", "handle", n, alpha, "CUDA_R_32F", *vectors, "CUDA_R_32F")
    script.call("cublasScalEx", "handle", n, alpha, "CUDA_R_32F", *vectors[:3], "CUDA_R_32F")
    dot.expected[:], norm.expected[:] = x.values @ y.values, np.linalg.norm(x.values)
    x.expected[:], y.expected[:] = 3 * x.values, 3 * x.values + y.values


def special_values(script):
    """What is multiplied by zero is not read, and scalars may be on the device."""
    one, zero, nothing = script.host(np.float32(1)), script.host(np.float32(0)), np.full((2, 2), np.nan, np.float32)
    a, c, d = script.device(script.numbers(np.float32, 2, 2)), script.device(nothing), script.device(nothing)
    script.call("cublasSgemm", "handle", N, N, 2, 2, 2, one, a, 2, a, 2, zero, c, 2)
    script.call("cublasSgemm", "handle", N, N, 2, 2, 2, zero, "nullptr", 2, "nullptr", 2, one, c, 2)
    script.call("cublasSgemm", "handle", N, N, 0, 2, 2, one, "nullptr", 1, "nullptr", 2, one, "nullptr", 1)
    script.call("cublasSgemm", "handle", N, N, 2, 2, 0, one, "nullptr", 2, "nullptr", 1, zero, d, 2)
    c.expected[:], d.expected[:] = a.values @ a.values, 0
    huge, norm = script.device(np.full(4, 1e300)), script.device(np.zeros(1))
    x, index = script.device(np.arange(4.0)), script.device(np.int32(0))
    script.call("cublasSetPointerMode", "handle", "CUBLAS_POINTER_MODE_DEVICE")
    script.call("cublasDnrm2", "handle", 4, huge, 1, norm)
    script.call("cublasDscal", "handle", 4, norm, x, 1)
    script.call("cublasIdamax", "handle", 4, x, 1, index)
    script.call("cublasSetPointerMode", "handle", "CUBLAS_POINTER_MODE_HOST")
    norm.expected[:], x.expected[:], index.expected[:] = 2e300, 2e300 * x.values, 4


def copies(script):
    host, device, back = script.host(np.arange(12.0)), script.device(np.zeros(12)), script.host(np.zeros(12))
    script.call("cublasSetVector", 3, 8, host, 2, device, 3)
    script.call("cublasGetVectorAsync", 2, 8, device, 6, back, 1, 0)
    device.expected[:9:3], back.expected[1] = host.values[:6:2], 4
    device, back = script.device(np.zeros((3, 5))), script.host(np.zeros((3, 2)))
    script.call("cublasSetMatrixAsync", 2, 3, 8, host, 4, device, 5, 0)
    script.call("cublasGetMatrix", 2, 3, 8, device, 5, back, 2)
    device.expected[:, :2] = back.expected[:] = host.values.reshape(3, 4)[:, :2]


def only_in_cuda(script):
    a, inverse = (script.device(script.numbers(np.float64, 3, 3)) for _ in range(2))
    singular, info = script.device(np.ones((3, 3))), script.device(np.zeros(1, np.int32))
    script.call("cublasDmatinvBatched", "handle", 3, script.table([a]), 3, script.table([inverse]), 3, info, 1)
    script.call("cublasDgetrfBatched", "handle", 3, script.table([singular]), 3, "nullptr", info, 1)
    inverse.expected[:], singular.expected[1:, 1:], info.expected[:] = np.linalg.inv(a.values), 0, 2
    packed, square = script.device(np.zeros(6)), script.device(np.zeros((3, 3)))
    script.call("cublasDtrttp", "handle", FILLS[0], 3, a, 3, packed)
    script.call("cublasDtpttr", "handle", FILLS[0], 3, packed, square, 3)
    packed.expected[:], square.expected[:] = a.values[np.tril_indices(3)], np.tril(a.values)
    index = script.host(np.int64(-1))
    script.call("cublasIdamax_v2_64", "handle", 9, a, 1, index)
    index.expected[:] = 1 + abs(a.values).argmax()
    sizes = script.host(np.int32([2, 3]))
    inputs, outputs = ([script.device(script.numbers(np.float64, n, n)) for n in (2, 2, 3)] for _ in range(2))
    operations, table = script.host(np.int32([0, 1])), script.table(inputs)
    scales = script.host([2.0, 3.0]), table, sizes, table, sizes, script.host([0.0, 1.0])
    last = script.table(outputs), sizes, 2, script.host(np.int32([2, 1]))
    script.call("cublasDgemmGroupedBatched", "handle", operations, operations, sizes, sizes, sizes, *scales, *last)
    for x, y in zip(inputs, outputs, strict=True):
        y.expected[:] = 2 * x.values @ x.values if len(x.values) == 2 else 3 * (x.values @ x.values).T + y.values


def write(script):
    for letter, cases in itertools.product(TYPES, (level_1, level_2, level_3, extensions, factors)):
        cases(Maker(script, letter))
    for cases in (mixed_types, special_values, copies, *[only_in_cuda] * (script.language == "cuda")):
        cases(script)
