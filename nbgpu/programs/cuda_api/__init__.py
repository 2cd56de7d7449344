"""The CUDA and HIP runtime, as a program on a cpu device sees it.

The program's calls come here one at a time, and each piece of work is done before its call returns. That is one of
the orders that streams allow, and runtime/ordering/ finds where another would differ. Memory and launches are the cpu
device's own, as for any kernel.
"""
