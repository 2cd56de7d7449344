"""Running clang over a source, and reading what it gives."""
