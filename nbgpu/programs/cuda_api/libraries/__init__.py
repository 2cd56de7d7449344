"""cuBLAS, cuBLASLt, cuFFT, cuRAND and their HIP twins, for a program on a cpu device. NumPy does the arithmetic.

include/cxx/nbgpu/libraries/ declares each routine, with the job that serves it. A job is a function here that takes a
`LibraryCall`. It checks the arguments, and submits the work that reaches the arrays to a stream.
"""
