"""`nbgpu.tune`: the best values for the macros of a kernel."""
