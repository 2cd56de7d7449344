"""A short conformance set that comes with the install, for the hardware that users have. `runner.selftest` runs it."""
