"""A target for Numba whose result is IR for the engine. Nothing is compiled to native code in this process."""
