"""The `cpu` devices: the engine's programs, run in a worker process over shared memory."""
