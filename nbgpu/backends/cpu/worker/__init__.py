"""The process in which kernels run, so that a crash or an endless loop costs only this process.

It is started with neither site-packages nor the rest of nbgpu, to be ready in a few milliseconds:
hence the relative imports, and the avoidance of the standard library's heavier modules.
"""
