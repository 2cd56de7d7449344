"""Devices behind one interface. These names are all that a device from outside nbgpu needs."""

from nbgpu.backends.device import Buffer, Build, Call, Device, Geometry, Local, Memory, Plan, Resources
from nbgpu.backends.queues import Marker, Queue, QueuedLaunch
from nbgpu.backends.specs import DeviceSpec, Limits

__all__ = [
    "Buffer",
    "Build",
    "Call",
    "Device",
    "DeviceSpec",
    "Geometry",
    "Limits",
    "Local",
    "Marker",
    "Memory",
    "Plan",
    "Queue",
    "QueuedLaunch",
    "Resources",
]
