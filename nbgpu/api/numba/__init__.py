"""What users hold of a Python source: its module, its kernels, and the `cuda` that it sees outside a kernel."""
