from tests.support.standin.cupy.cuda.state import IS_HIP, CUDADriverError, gpu


def funcGetAttribute(attribute, function):
    gpu.check(CUDADriverError)
    threads = function.kernel.max_threads or (256 if "greedy" in function.kernel.name else 1024)
    return {0: threads, 1: function.static_shared, 4: 65536 // threads - 1}[attribute]


def funcSetAttribute(function, attribute, value):
    if IS_HIP or attribute != 8 or value + function.static_shared > 96 << 10:
        raise CUDADriverError(1)
    function.most_dynamic_shared = value
