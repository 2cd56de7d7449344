"""CUDA and HIP to OpenCL C 1.2. `passes` lists the passes."""
