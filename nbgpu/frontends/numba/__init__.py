"""Python kernels in Numba's CUDA dialect. Numba itself is imported only to compile one."""
