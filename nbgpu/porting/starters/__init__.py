"""Host programs to start from, for a port to or from OpenCL C."""
