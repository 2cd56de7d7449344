"""From what the user pasted to LLVM IR and kernel signatures."""
