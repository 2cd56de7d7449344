"""`.profile()`: its counts, its advice and its pictures."""
