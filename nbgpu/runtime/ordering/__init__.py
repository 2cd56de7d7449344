"""The order that a GPU would promise for the work on its streams, and what follows from it.

Here each piece of work has ended when its call returns, which hides a missing wait. So beside the work itself an
`Order` keeps the happens-before relation of CUDA, HIP and OpenCL, and the bytes of all that the host has not yet waited
for. docs/streams.md has the rules.
"""
