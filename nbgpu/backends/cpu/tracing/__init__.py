"""Runs a launch again under the tracer, or in search of an origin, and reads what that logs."""
