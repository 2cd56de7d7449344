"""Plain PyOpenCL on PoCL: the independent implementation that results and speed are held against."""

import functools
import warnings

import numpy as np
import pyopencl as cl

from tests.support.helpers import require


@functools.cache
def find_queue():
    try:
        platforms = [item for item in cl.get_platforms() if "Portable Computing Language" in item.name]
    except cl.Error:
        return None
    # A PoCL that does not know the processor calls it generic, and then compiles nothing.
    devices = [item for found in platforms for item in found.get_devices() if not item.version.endswith("-generic")]
    return cl.CommandQueue(cl.Context(devices[:1])) if devices else None


def build(source, flags=()):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)
        return cl.Kernel(cl.Program(find_queue().context, source).build(list(flags)), "k")


def to_device(array):
    return cl.Buffer(find_queue().context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)


def run(source, configuration, args, flags=()):
    """Runs the kernel `k`, and copies the arrays back."""
    queue = find_queue()
    require(queue, "PoCL")
    grid, block = map(np.atleast_1d, configuration)
    converted = [
        to_device(item)
        if isinstance(item, np.ndarray)
        else item
        if isinstance(item, np.generic)
        else cl.LocalMemory(item.nbytes)
        for item in args
    ]
    build(source, flags)(queue, tuple(grid * block), tuple(block), *converted).wait()
    for item, buffer in zip(args, converted, strict=True):
        if isinstance(item, np.ndarray):
            cl.enqueue_copy(queue, item, buffer)
