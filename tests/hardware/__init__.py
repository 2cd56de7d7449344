"""`make record`: kernels and programs that ask an NVIDIA GPU what its manuals leave open, and keep the answers."""
