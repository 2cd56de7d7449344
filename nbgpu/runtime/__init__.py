"""Streams, commands, memory and arguments: all that lies between a call and a device, once for all devices."""
