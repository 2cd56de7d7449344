"""The engine's C runtime, and the IR that the primitives expand to."""
