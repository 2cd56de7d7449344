"""The memory behind a device array and its views, which follows them from device to device."""

from __future__ import annotations

import math
import weakref

from nbgpu.backends.device import Buffer, Device
from nbgpu.frontends.dtypes import DType
from nbgpu.runtime import commands, context
from nbgpu.runtime.ledger import Ledger


class Storage:
    """It is freed with this object. `shape` and `dtype` are those of the array that it was made for."""

    def __init__(self, device: Device, shape: tuple[int, ...], dtype: DType, zeroed: bool) -> None:
        self.shape, self.dtype, self.nbytes = shape, dtype, math.prod(shape) * dtype.itemsize
        self.is_unwritten = not zeroed
        """The device has yet to be told, which waits in case all of it is about to be written."""
        self._keep(device.memory.allocate(self.nbytes, zeroed), device)

    def _keep(self, buffer: Buffer, device: Device) -> None:
        self.buffer, self.device = buffer, device
        self.is_exported = False
        """Another library has its address."""
        ledger = context.current().ledger
        ledger.add(self, device, self.nbytes)
        self._free = weakref.finalize(self, _release, ledger, device, buffer)
        self._free.atexit = False

    def on(self, device: Device) -> Buffer:
        """Moves it there."""
        if device.memory is not self.device.memory:
            content = commands.read_bytes(self.device, self.buffer, logged=True)
            moved = device.memory.allocate(self.nbytes)
            try:
                commands.write_bytes(device, moved, content, logged=True)
            except BaseException:
                device.memory.free(moved)
                raise
            if not self.is_exported:  # Otherwise its old memory stays for the other library, as long as this object.
                self._free()
            self._keep(moved, device)
        if self.is_unwritten:
            device.memory.mark_unwritten(self.buffer)
        self.device, self.is_unwritten = device, False
        return self.buffer

    def copy_to(self, device: Device) -> Storage:
        copy = Storage(device, self.shape, self.dtype, zeroed=False)
        if not self.is_unwritten:
            commands.write_bytes(device, copy.buffer, commands.read_bytes(self.device, self.buffer))
            copy.is_unwritten = False
        return copy


def _release(ledger: Ledger, device: Device, buffer: Buffer) -> None:
    ledger.remove(device, buffer.nbytes)
    device.memory.free(buffer)
