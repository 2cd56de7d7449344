"""Calls of cuFFT, against the sum that defines the transform."""

import itertools
import math

import numpy as np

PRECISIONS = (np.float32, np.complex64, "R", "C"), (np.float64, np.complex128, "D", "Z")


def transformed(values, rank, sign=-1):
    for axis in range(values.ndim - rank, values.ndim):
        steps = np.arange(values.shape[axis])
        waves = np.exp(sign * 2j * np.pi * np.outer(steps, steps) / len(steps))
        values = np.moveaxis(np.tensordot(values, waves, (axis, 0)), -1, axis)
    return values


def execute(script, kind, sizes, source, target, *direction):
    with script.block("cufftHandle plan"):
        if len(sizes) == 1:
            script.call("cufftPlan1d", "&plan", *sizes, f"CUFFT_{kind}", len(source.values))
        else:
            script.call(f"cufftPlan{len(sizes)}d", "&plan", *sizes, f"CUFFT_{kind}")
        script.call(f"cufftExec{kind}", "plan", source, target, *direction)
        script.call("cufftDestroy", "plan")


def packed(script, precision, shape, in_place):
    """A shape starts with the batch."""
    (real, complex, r, c), sizes, rank, half = precision, shape[1:], len(shape) - 1, shape[-1] // 2 + 1
    for direction, sign in (("CUFFT_FORWARD", -1), ("CUFFT_INVERSE", 1)):
        source = script.device(script.numbers(complex, *shape))
        target = source if in_place else script.device(np.zeros(shape, complex))
        execute(script, f"{c}2{c}", sizes, source, target, direction)
        target.expected[:] = transformed(source.values, rank, sign)
    padded = script.numbers(real, *shape[:-1], 2 * half if in_place else shape[-1])
    signal = padded[..., : shape[-1]]
    spectrum = transformed(signal, rank)[..., :half].astype(complex, order="C")
    source = script.device(padded)
    target = source if in_place else script.device(np.zeros_like(spectrum))
    execute(script, f"{r}2{c}", sizes, source, target)
    target.expected.view(complex)[:] = spectrum
    source = script.device(spectrum)
    target = source if in_place else script.device(np.zeros(shape, real))
    execute(script, f"{c}2{r}", sizes, source, target)
    target.expected.view(real)[..., : shape[-1]] = signal * math.prod(sizes)


def embedded(script):
    """Three signals of 2 by 5, interleaved in rows of 7. Their spectra lie apart, in rows of 4."""
    source, target = (
        script.device(script.numbers(np.float32, 2, 7, 3)),
        script.device(np.zeros((3, 3, 4), np.complex64)),
    )
    with script.block("cufftHandle plan; size_t room; int n[] = {2, 5}, in[] = {2, 7}, out[] = {2, 4}"):
        script.call("cufftCreate", "&plan")
        script.call("cufftSetAutoAllocation", "plan", 0)
        script.call("cufftMakePlanMany", "plan, 2, n, in, 3, 1, out, 1, 12, CUFFT_R2C, 3, &room")
        script.call("cufftExecR2C", "plan", source, target)
    target.expected[:, :2, :3] = transformed(np.moveaxis(source.values[:, :5], 2, 0), 2)[..., :3]
    values = script.device(script.numbers(np.complex128, 2, 3, 4))
    with script.block("cufftHandle plan; int n[] = {3, 4}"):
        script.call("cufftPlanMany", "&plan, 2, n, nullptr, 1, 0, nullptr, 1, 0, CUFFT_Z2Z, 2")
        script.call("cufftExecZ2Z", "plan", values, values, "CUFFT_FORWARD")
    values.expected[:] = transformed(values.values, 2)


def in_half_precision(script):
    values = script.device(script.numbers(np.float16, 8, 2))
    with script.block("cufftHandle plan; size_t room; long long n = 8"):
        script.call("cufftCreate", "&plan")
        script.call("cufftXtMakePlanMany", "plan, 1, &n", *["nullptr, 1, 1, CUDA_C_16F"] * 2, "1, &room, CUDA_C_16F")
        script.call("cufftXtExec", "plan", values, values, "CUFFT_FORWARD")
    values.expected[:] = transformed(values.values @ [1, 1j], 1).view(float).reshape(8, 2)


def write(script):
    for precision, shape, in_place in itertools.product(PRECISIONS, [(3, 7), (1, 3, 6), (1, 2, 3, 5)], (False, True)):
        packed(script, precision, shape, in_place)
    embedded(script)
    in_half_precision(script)
