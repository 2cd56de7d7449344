"""What HIP's functions do. Each takes the words that runtime.c sends, and gives words, bytes, or work to wait for."""

import itertools
import json
import math
import traceback
from dataclasses import dataclass

import numpy as np

import nbgpu
from nbgpu.backends.device import BoundBuffer, Call, Geometry
from nbgpu.runtime import context
from tests.support import mock_hip
from tests.support.mock_hip.modules import Function, Module
from tests.support.mock_hip.timeline import Stream, Timeline, Work

INVALID_VALUE, OUT_OF_MEMORY, INVALID_CONFIGURATION, NO_BINARY, INVALID_HANDLE, NOT_FOUND = 1, 2, 9, 209, 400, 500
NOT_READY, ILLEGAL_ADDRESS, LAUNCH_FAILURE, UNKNOWN = 600, 700, 719, 999

_TO_DEVICE, _TO_HOST = 1, 2
_LEGACY, _NON_BLOCKING, _UNTIMED = 1, 1, 2
_GARBAGE = 0xAB


class Refusal(Exception):
    """Its argument is HIP's status."""


@dataclass
class Event:
    device: int
    is_timed: bool
    work: Work | None = None


class Card:
    def __init__(self):
        self.device, self.sent = 0, b""
        """The calling thread's current device, and the bytes that came with its call."""
        self.fault = 0
        """Every later call gives it."""
        self.printed, self.complained = [], []
        self.calls, self.kernels, self.device_waits, self.contexts = [], [], 0, set()
        self.timeline = Timeline(mock_hip.DEVICES)
        self._engine = context.find_device("cpu:wave64")
        self._numbers = itertools.count(0x1000, 16)
        self._handles = {}
        self._memory = {}
        """By address: the device, the engine's buffer, and the module if it is a variable."""

    def mockHipTakeLog(self):
        log = mock_hip.Log(self.calls, self.kernels, self.device_waits, sorted(self.contexts))
        self.calls, self.kernels, self.device_waits = [], [], 0
        return json.dumps(log._asdict()).encode()

    def _new(self, thing):
        self._handles[handle := next(self._numbers)] = thing
        return [handle]

    def _find(self, handle, kind):
        if kind is Stream and handle <= _LEGACY:
            return self.timeline.null[self.device]
        if not isinstance(self._handles.get(handle), kind):
            raise Refusal(INVALID_HANDLE)
        return self._handles[handle]

    def _destroy(self, handle, kind):
        if self._find(handle, kind) in self.timeline.null:
            raise Refusal(INVALID_HANDLE)
        return self._handles.pop(handle)

    def _later(self, stream, action):
        def attempt():
            try:
                return None if self.fault else action()
            except Refusal:  # Its memory has gone since.
                self.fault = ILLEGAL_ADDRESS
            except Exception:
                self.complained.append(traceback.format_exc())
                self.fault = UNKNOWN

        return self.timeline.add(stream, attempt)

    def hipSetDevice(self):
        pass

    def hipDeviceSynchronize(self):
        self.device_waits += 1
        return self.timeline.end_of_device(self.device)

    def _after_all(self, device, action):
        self.device_waits += 1
        work = self.timeline.end_of_device(device)
        work.action = action
        return work

    # Memory.

    def hipMemGetInfo(self):
        taken = (buffer.nbytes for device, buffer, _ in list(self._memory.values()) if device == self.device)
        return [mock_hip.MEMORY - sum(taken)]

    def hipMalloc(self, size):
        if size > self.hipMemGetInfo()[0]:
            raise Refusal(OUT_OF_MEMORY)
        buffer = self._engine.memory.allocate(size)
        self._memory[buffer.address] = self.device, buffer, None
        self._view(buffer.address, size)[: 1 << 16] = _GARBAGE
        return [buffer.address]

    def hipFree(self, address):
        if not address:
            return None
        if address not in self._memory or self._memory[address][2]:
            raise Refusal(INVALID_VALUE)
        return self._after_all(self._memory[address][0], lambda: self._engine.memory.free(self._memory.pop(address)[1]))

    def _around(self, address, size=0):
        found = [(device, buffer) for device, buffer, _ in list(self._memory.values()) if buffer.address <= address]
        device, buffer = max(found, key=lambda pair: pair[1].address, default=(0, None))
        if buffer is None or address + size > buffer.address + buffer.nbytes:
            raise Refusal(INVALID_VALUE)
        return device, buffer

    def _view(self, address, size):
        _, buffer = self._around(address, size)
        return buffer.allocation.bytes[address - buffer.base :][:size]

    def hipPointerGetAttributes(self, address):
        return [self._around(address, 1)[0]]

    def hipMemsetAsync(self, address, value, size, stream):
        self._around(address, size)
        self._later(self._find(stream, Stream), lambda: self._view(address, size).fill(value))

    def hipMemcpyAsync(self, target, source, size, kind, stream):
        """As with pageable memory: the host's bytes are taken at once, and a copy to the host is waited for."""
        stream, sent = self._find(stream, Stream), np.frombuffer(self.sent, np.uint8)
        for address in {_TO_DEVICE: [target], _TO_HOST: [source]}.get(kind, [target, source]):
            self._around(address, size)
        if kind == _TO_HOST:
            return self._later(stream, lambda: self._view(source, size).tobytes())
        self._later(
            stream,
            lambda: np.copyto(self._view(target, size), sent if kind == _TO_DEVICE else self._view(source, size)),
        )
        return None

    # Streams and events.

    def hipStreamCreateWithFlags(self, flags):
        self.timeline.streams.append(stream := Stream(self.device, not flags & _NON_BLOCKING))
        return self._new(stream)

    def hipStreamDestroy(self, stream):
        self._destroy(stream, Stream)

    def hipStreamSynchronize(self, stream):
        return self.timeline.add(self._find(stream, Stream))

    def hipStreamQuery(self, stream):
        if not self.timeline.poll(self._find(stream, Stream).last):
            raise Refusal(NOT_READY)

    def hipStreamWaitEvent(self, stream, event):
        self.timeline.add(self._find(stream, Stream), after=[self._find(event, Event).work])

    def hipEventCreateWithFlags(self, flags):
        return self._new(Event(self.device, not flags & _UNTIMED))

    def hipEventDestroy(self, event):
        self._destroy(event, Event)

    def hipEventRecord(self, event, stream):
        event, stream = self._find(event, Event), self._find(stream, Stream)
        if event.device != stream.device:
            raise Refusal(INVALID_HANDLE)
        event.work = self.timeline.add(stream)

    def hipEventQuery(self, event):
        if not self.timeline.poll(self._find(event, Event).work):
            raise Refusal(NOT_READY)

    def hipEventSynchronize(self, event):
        return self._find(event, Event).work

    def hipEventElapsedTime(self, start, end):
        start, end = events = self._find(start, Event), self._find(end, Event)
        if start.device != end.device or not all(event.is_timed and event.work for event in events):
            raise Refusal(INVALID_HANDLE)
        if not all(event.work.ended.is_set() for event in events):
            raise Refusal(NOT_READY)
        return [(end.work.time - start.work.time) % 2**64]

    # Code.

    def hipModuleLoadData(self):
        module = Module(self._engine, self.device, self.sent)
        if module.code.target != mock_hip.ARCHITECTURE:
            raise Refusal(NO_BINARY)
        return self._new(module)

    def hipModuleUnload(self, handle):
        module = self._destroy(handle, Module)
        self._handles = {key: one for key, one in self._handles.items() if getattr(one, "module", None) is not module}

        def unmap():
            for address in [address for address, (*_, owner) in list(self._memory.items()) if owner is module]:
                del self._memory[address]

        return self._after_all(module.device, unmap)

    def hipModuleGetFunction(self, module):
        module, name = self._find(module, Module), self.sent.decode()
        if name not in module.code.kernels:
            raise Refusal(NOT_FOUND)
        function = module.function(name)
        return [*self._new(function), len(function.sizes), *function.sizes]

    def hipModuleGetGlobal(self, module):
        module, name = self._find(module, Module), self.sent.decode()
        if name not in module.code.variables:
            raise Refusal(NOT_FOUND)
        buffer = module.variable(name)
        self._memory[buffer.address] = module.device, buffer, module
        return [buffer.address, buffer.nbytes]

    def hipFuncGetAttribute(self, attribute, function):
        key = {0: ".max_flat_workgroup_size", 1: ".group_segment_fixed_size", 4: ".vgpr_count"}[attribute]
        return [self._find(function, Function).metadata[key]]

    def hipModuleLaunchKernel(self, function, gx, gy, gz, bx, by, bz, shared_bytes, stream):
        function, stream = self._find(function, Function), self._find(stream, Stream)
        grid, block, metadata, sent = (gx, gy, gz), (bx, by, bz), function.metadata, self.sent
        if not function.module.device == stream.device == self.device:
            raise Refusal(INVALID_HANDLE)
        if not all(0 < blocks * threads < 2**32 for blocks, threads in zip(grid, block, strict=True)):
            raise Refusal(INVALID_CONFIGURATION)
        if math.prod(block) > metadata[".max_flat_workgroup_size"]:
            raise Refusal(INVALID_CONFIGURATION)
        if shared_bytes + metadata[".group_segment_fixed_size"] > mock_hip.SHARED_BYTES:
            raise Refusal(INVALID_VALUE)
        self._later(stream, lambda: self._run(function, Geometry(grid, block, shared_bytes, 3), sent))

    def _run(self, function, geometry, sent):
        module, kernel, arguments, offsets, buffers = function.module, function.kernel, [], [], []
        for (name, type), size in zip(kernel.parameters, function.sizes, strict=True):
            value, sent, offset = sent[:size], sent[size:], 0
            if type.kind == "pointer" and (address := int.from_bytes(value, "little")):
                device, value = self._around(address)
                if device != module.device:
                    raise Refusal(INVALID_VALUE)
                offset = address - value.address
                buffers.append(BoundBuffer(name, 1, value))
            arguments.append(None if type.kind == "pointer" and not address else value)
            offsets.append(offset)
        call = Call(kernel, geometry, arguments, buffers, None, offsets)
        self.kernels.append(kernel.name)
        try:
            module.build.launch(call, module.build.plan(call), self.printed.append)
        except nbgpu.KernelFault as fault:
            found = fault.findings[0]
            if found.kind == "assert":
                self.complained.append(f"{module.file}:{found.line}: void k(): Device-side assertion `it' failed.\n")
            else:
                self.complained.append(f"Memory access fault by GPU node-{module.device}: {found.message}\n")
            self.fault = LAUNCH_FAILURE if found.kind == "assert" else ILLEGAL_ADDRESS
        self.timeline.microseconds += round(mock_hip.KERNEL_SECONDS * 1e6)
