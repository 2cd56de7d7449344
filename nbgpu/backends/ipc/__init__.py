"""Reaching a driver that runs in another process, or in this one."""
