"""Devices of other machines, reached through ipyparallel's engines."""
