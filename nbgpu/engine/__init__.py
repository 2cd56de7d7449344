"""The CPU engine: from a kernel's LLVM IR to a native library. `pipeline` lists the passes in order."""
