"""The lanes lowering: a warp runs at once, in vector registers. `pipeline` has the steps."""
