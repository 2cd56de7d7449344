"""Inline PTX as CUDA C++. The engine compiles that, and the porter keeps it where it is portable."""
