"""Calls of cuBLASLt. An array here holds its matrix's transpose, unless its layout is by rows."""

import contextlib

import ml_dtypes
import numpy as np

from tests.programs.libraries.blas_cases import DATA_TYPES

M, N, K = 16, 4, 8
DECLARATIONS = """cublasLtHandle_t lt; cublasLtMatmulDesc_t op; cublasLtMatrixLayout_t A, B, C, D;
    cublasLtMatmulPreference_t preference; cublasLtMatmulHeuristicResult_t found[4]; int count = 0"""


def gelu(x):
    return x / (1 + np.exp(-2 * np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def set_attribute(script, routine, descriptor, attribute, type, value):
    with script.block(f"{type} value = {value}"):
        script.call(f"cublasLt{routine}SetAttribute", descriptor, f"CUBLASLT_{attribute}", "&value", "sizeof value")


def describe(script, name, array, by_rows=False):
    *batch, outer, inner = array.values.shape
    shape = (outer, inner) if by_rows else (inner, outer)
    script.call("cublasLtMatrixLayoutCreate", f"&{name}", DATA_TYPES[array.values.dtype.type], *shape, inner)
    settings = [("ORDER", "int", "CUBLASLT_ORDER_ROW")] * by_rows
    if batch:
        settings += [("BATCH_COUNT", "int", batch[0]), ("STRIDED_BATCH_OFFSET", "int64_t", outer * inner)]
    for attribute, type, value in settings:
        set_attribute(script, "MatrixLayout", name, f"MATRIX_LAYOUT_{attribute}", type, value)


@contextlib.contextmanager
def product(
    script, dtype=np.float32, batch=(), by_rows=False, result=None, compute="32F", scale=np.float32, alpha=None
):
    """Gives D, what it would be with no epilogue, A, B, and a function that sets an attribute. A is transposed."""
    shapes = [(*batch, *(shape[::-1] if by_rows else shape)) for shape in ((M, K), (N, K), (N, M), (N, M))]
    types = dtype, dtype, result or dtype, result or dtype
    a, b, c, d = arrays = [script.device(script.numbers(t, *shape)) for t, shape in zip(types, shapes, strict=True)]
    left, right, start = (
        x.values.astype(float).swapaxes(-1, -2) if by_rows else x.values.astype(float) for x in (a, b, c)
    )
    alpha, beta = alpha or script.host(scale(2)), script.host(scale(-1))
    plain = alpha.values * (right @ left.swapaxes(-1, -2)) - start
    with script.block(DECLARATIONS):
        script.call("cublasLtCreate", "&lt")
        script.call("cublasLtMatmulDescCreate", "&op", f"CUBLAS_COMPUTE_{compute}", DATA_TYPES[scale])
        for name, array in zip("ABCD", arrays, strict=True):
            describe(script, name, array, by_rows)

        def configure(attribute, type, value):
            set_attribute(script, "MatmulDesc", "op", f"MATMUL_DESC_{attribute}", type, value)

        configure("TRANSA", "cublasOperation_t", "CUBLAS_OP_T")
        yield d, plain.swapaxes(-1, -2) if by_rows else plain, left, right, configure
        script.call("cublasLtMatmulPreferenceCreate", "&preference")
        set_attribute(script, "MatmulPreference", "preference", "MATMUL_PREF_MAX_WORKSPACE_BYTES", "size_t", 1024)
        script.call("cublasLtMatmulAlgoGetHeuristic", "lt, op, A, B, C, D, preference, 4, found, &count")
        script.rows.append("check(count < 1 || found[0].state || found[0].workspaceSize > 1024, __LINE__);")
        script.call(
            "cublasLtMatmul", "lt, op", alpha, a, "A", b, "B", beta, c, "C", d, "D, &found[0].algo, nullptr, 0, 0"
        )
        for routine, name in (
            ("MatmulPreference", "preference"),
            ("MatmulDesc", "op"),
            ("MatrixLayout", "A"),
            ("", "lt"),
        ):
            script.call(f"cublasLt{routine}Destroy", name)


def epilogue(script, name, dtype):
    steps = name.split("_")
    with product(script, dtype) as (d, values, a, b, configure):
        bias = script.device(script.numbers(dtype, N if name == "BGRADB" else M))
        has_mask = "RELU" in name
        aux = script.device(
            script.numbers(np.int8, N, 16).view(np.uint8) if has_mask else script.numbers(dtype, N, M + 8)
        )
        configure("EPILOGUE", "cublasLtEpilogue_t", f"CUBLASLT_EPILOGUE_{name}")
        configure("BIAS_POINTER", "void *", bias)
        configure("EPILOGUE_AUX_POINTER", "void *", aux)
        configure("EPILOGUE_AUX_LD", "int64_t", 128 if has_mask else M + 8)
        values = values + bias.values.astype(float) if "BIAS" in steps else values
        if "AUX" in steps and has_mask:
            aux.expected.view(np.uint16)[:, 0] = (values > 0) @ (1 << np.arange(M))
        elif "AUX" in steps:
            aux.expected[:, :M] = values
        if "DRELU" in steps:
            values = values * (aux.values.view(np.uint16)[:, :1] >> np.arange(M) & 1)
        if "DGELU" in steps:
            inputs = aux.values[:, :M].astype(float)
            values = values * (gelu(inputs + 1e-6) - gelu(inputs - 1e-6)) / 2e-6
        d.expected[:] = gelu(values) if "GELU" in steps else values.clip(0) if "RELU" in steps else values
        if "BGRAD" in name:
            bias.expected[:] = {"BGRADA": a.sum(1), "BGRADB": b.sum(1)}.get(name, values.sum(0))


def transform(script):
    a, b, c = (script.device(script.numbers(np.float32, *shape)) for shape in ((M, N), (N, M), (M, N)))
    with script.block(f"{DECLARATIONS}; cublasLtMatrixTransformDesc_t change"):
        script.call("cublasLtCreate", "&lt")
        script.call("cublasLtMatrixTransformDescCreate", "&change", "CUDA_R_32F")
        attribute = "MATRIX_TRANSFORM_DESC_TRANSA"
        set_attribute(script, "MatrixTransformDesc", "change", attribute, "cublasOperation_t", "CUBLAS_OP_T")
        describe(script, "A", a), describe(script, "B", b), describe(script, "C", c, by_rows=True)
        alpha, beta = script.host(np.float32(2)), script.host(np.float32(3))
        script.call("cublasLtMatrixTransform", "lt, change", alpha, a, "A", beta, b, "B", c, "C, 0")
        c.expected[:] = 2 * a.values + 3 * b.values.T
        columns, size = script.host(np.int64(0)), script.host(np.int64(0))
        script.call("cublasLtMatrixLayoutGetAttribute", "C, CUBLASLT_MATRIX_LAYOUT_COLS", columns, 8, size)
        columns.expected[:], size.expected[:] = N, 8


def write(script):
    names = "DEFAULT RELU BIAS RELU_BIAS GELU GELU_BIAS GELU_AUX GELU_AUX_BIAS DGELU DGELU_BGRAD BGRADA BGRADB"
    names += " RELU_AUX RELU_AUX_BIAS DRELU DRELU_BGRAD" * (script.language == "cuda")
    for name in names.split():
        epilogue(script, name, np.float32)
    epilogue(script, "GELU_AUX_BIAS", ml_dtypes.bfloat16)
    for options in (
        dict(batch=[3]),
        dict(by_rows=True),
        dict(dtype=np.float16, result=np.float32, batch=[2], by_rows=True),
        dict(dtype=np.float64, compute="64F", scale=np.float64),
        dict(dtype=np.int8, result=np.int32, compute="32I", scale=np.int32),
    ):
        with product(script, **options) as (d, values, *_):
            d.expected[:] = values
    with product(script, np.int8, compute="32I", alpha=script.host(np.float32(1 / 64))) as (d, values, *_):
        d.expected[:] = values.round().clip(-128, 127)
    with product(script, alpha=script.device(script.numbers(np.float32, M))) as (d, values, *_, configure):
        configure("POINTER_MODE", "int", "CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST")
        d.expected[:] = values
    with product(script, ml_dtypes.float8_e4m3fn, result=np.float32) as (d, values, a, b, configure):
        largest = script.device(np.float32(0))
        configure("A_SCALE_POINTER", "void *", script.device(np.float32(3)))
        configure("AMAX_D_POINTER", "void *", largest)
        d.expected[:] = values + 4 * b @ a.T
        largest.expected[:] = abs(d.expected).max()
    transform(script)
