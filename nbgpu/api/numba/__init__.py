"""What users hold of Python kernels: their modules, the kernels, and all that `numba.cuda` is outside a kernel."""
