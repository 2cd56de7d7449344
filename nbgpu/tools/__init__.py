"""What uses kernels as a user would: `compare` and the doctor."""
