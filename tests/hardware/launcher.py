"""Launches kernels through NVIDIA's driver, with nothing of nbgpu's: `launcher.py JOBS FIRST RESULTS`.

It is a small process of its own, so that NVIDIA's tools can watch it. It ends at the first job that faults or hangs.
"""

import ctypes
import os
import pickle
import sys
import time
from ctypes import byref, c_size_t, c_uint64, c_void_p

NOT_READY, MAX_DYNAMIC_SHARED, PATIENCE = 600, 8, 4
ATTRIBUTES = {"shared_bytes": 1, "local_bytes": 3, "registers": 4}
cuda = ctypes.CDLL("libcuda.so.1")


class Failed(Exception):
    pass


def call(name, *arguments):
    if status := getattr(cuda, "cu" + name)(*arguments):
        raise Failed(status)


def made(name, *arguments, kind=c_void_p):
    call(name, byref(result := kind()), *arguments)
    return result


def allocate(size, pattern):
    """Filled with the pattern, over and over."""
    address, done = made("MemAlloc_v2", c_size_t(size), kind=c_uint64), len(pattern)
    if pattern:
        call("MemcpyHtoD_v2", address, pattern, c_size_t(done))
    while 0 < done < size:
        call("MemcpyDtoD_v2", c_uint64(address.value + done), address, c_size_t(min(done, size - done)))
        done *= 2
    return address


def fetch(address, size):
    call("MemcpyDtoH_v2", host := ctypes.create_string_buffer(size), address, c_size_t(size))
    return host.raw


def wait():
    deadline = time.monotonic() + PATIENCE
    while cuda.cuStreamQuery(None) == NOT_READY:
        if time.monotonic() > deadline:
            raise Failed("hang")
        time.sleep(0.001)
    call("CtxSynchronize")


def run(binary, name, grid, block, shared, buffers, arguments, repeats, is_cooperative):
    """An argument is its bytes, or the number of a buffer. With `repeats` it gives times, and else the buffers."""
    function = made("ModuleGetFunction", made("ModuleLoadData", binary), name)
    call("FuncSetAttribute", function, MAX_DYNAMIC_SHARED, shared)
    addresses = [allocate(*buffer) for buffer in buffers]
    values = [addresses[item] if isinstance(item, int) else ctypes.create_string_buffer(item) for item in arguments]
    launch = [function, *grid, *block, shared, None, (c_void_p * (len(values) + 1))(*map(ctypes.addressof, values))]
    events = [(made("EventCreate", 0), made("EventCreate", 0)) for _ in range(repeats or 1)]
    for start, end in events:
        call("EventRecord", start, None)
        call("LaunchCooperativeKernel", *launch) if is_cooperative else call("LaunchKernel", *launch, None)
        call("EventRecord", end, None)
    wait()
    result = {key: made("FuncGetAttribute", n, function, kind=ctypes.c_int).value for key, n in ATTRIBUTES.items()}
    threads = block[0] * block[1] * block[2]
    resident = made("OccupancyMaxActiveBlocksPerMultiprocessor", function, threads, c_size_t(shared), kind=ctypes.c_int)
    result["resident_blocks"] = resident.value
    if repeats:
        result["seconds"] = [made("EventElapsedTime", *pair, kind=ctypes.c_float).value / 1000 for pair in events]
    else:
        pairs = zip(addresses, buffers, strict=True)
        result["buffers"] = [fetch(address, len(pattern)) if pattern else b"" for address, (_, pattern) in pairs]
    for address in addresses:
        call("MemFree_v2", address)
    return result


def main(jobs_path, first, results_path):
    call("Init", 0)
    call("CtxSetCurrent", made("DevicePrimaryCtxRetain", 0))
    with open(jobs_path, "rb") as jobs, open(results_path, "ab", buffering=0) as results:
        for job in pickle.load(jobs)[int(first) :]:
            try:
                results.write(pickle.dumps(run(**job)))
            except Failed as failure:
                results.write(pickle.dumps({"error": failure.args[0]}))
                os._exit(0)  # An orderly end would wait for a kernel that hangs.


if __name__ == "__main__":
    main(*sys.argv[1:])
