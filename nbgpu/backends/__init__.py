"""Devices behind one interface."""
