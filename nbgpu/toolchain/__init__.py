"""Running clang and lld, and remembering what they made."""
