"""The table of cases, in the order that they run."""

from nbgpu.tools.selftest import languages, launches, numbers, threads
from nbgpu.tools.selftest.bench import Case

CASES = (
    Case("copies", launches.copies),
    Case("arguments", launches.arguments),
    Case("pointers in arguments", launches.pointers),
    Case("views", launches.views),
    Case("symbols", launches.symbols),
    Case("printf", launches.printf),
    Case("streams and events", launches.streams),
    Case("kernel time", launches.kernel_time),
    Case("indices", threads.indices),
    Case("barriers", threads.barriers),
    Case("dynamic shared memory", threads.dynamic_shared_memory),
    Case("large shared memory", threads.large_shared_memory),
    Case("warp operations", threads.warps),
    Case("partial warps", threads.partial_warps),
    Case("atomics", threads.atomics),
    Case("grid-wide sync", threads.grid_sync),
    Case("half", numbers.half),
    Case("doubles", numbers.doubles),
    Case("denormals", numbers.denormals),
    Case("no fused multiply-add", numbers.no_fma),
    Case("maths accuracy", numbers.maths),
    Case("tensor cores", numbers.tensor_cores),
    Case("templates", languages.templates),
    Case("compile errors", languages.compile_errors),
    Case("CUDA source", languages.cuda),
    Case("HIP source", languages.hip),
    Case("OpenCL C source", languages.opencl),
    Case("Python source", languages.python),
)
