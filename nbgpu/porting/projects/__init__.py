"""Ports a folder: its sources and headers, and its build files."""
