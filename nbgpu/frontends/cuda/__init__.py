"""CUDA and HIP, which differ only in their headers."""
