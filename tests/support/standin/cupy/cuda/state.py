"""The pretended GPU."""

import os
import threading

import numpy as np

import nbgpu
from nbgpu.runtime import context

MODE = os.environ.get("STANDIN", "cuda")
IS_HIP = MODE == "hip"
MEMORY = 1 << 30


class StatusError(RuntimeError):
    def __init__(self, status):
        names = {1: "InvalidValue", 35: "InsufficientDriver", 100: "NoDevice", 700: "IllegalAddress", 710: "Assert"}
        super().__init__(f"cudaError{names.get(status, status)}")
        self.status = status


class CUDARuntimeError(StatusError):
    pass


class CUDADriverError(StatusError):
    pass


class Gpu:
    def __init__(self):
        self.buffers, self.on_other_streams, self.printed = {}, [], []
        self.status = self.copies = self.entered = 0
        self.kernel = None

    @property
    def engine(self):
        return context.find_device("cpu:wave64" if IS_HIP else "cpu")

    def check(self, error=CUDARuntimeError):
        if self.status:
            raise error(self.status)

    def check_current(self):
        assert self.entered, "the device must be made current, as the user's code may have chosen another"

    def buffer_at(self, address):
        return next((item for item in list(self.buffers.values()) if 0 <= address - item.address < item.nbytes), None)

    def view(self, address, nbytes):
        buffer = self.buffer_at(address)
        if buffer is None or address + nbytes > buffer.address + buffer.nbytes:
            raise CUDARuntimeError(1)
        return np.asarray(buffer.allocation.bytes)[address - buffer.address :][:nbytes]

    def start(self, build, call):
        """It does not wait for other streams."""

        def run():
            try:
                build.launch(call, build.plan(call), lambda text: self.printed.append((1, text)))
            except nbgpu.KernelFault as fault:
                found = fault.findings[0]
                self.status = 710 if found.kind == "assert" else 700
                if found.kind == "assert":
                    where = f"block: {list(found.block)}, thread: {list(found.thread)}".replace(", ", ",")
                    how = "Device-side assertion `it' failed." if IS_HIP else f"{where} Assertion `it` failed."
                    self.printed.append((2, f"{build.file}:{found.line}: void k(): {how.replace(',t', ', t')}\n"))

        self.kernel = threading.Thread(target=run, daemon=True)
        self.kernel.start()

    def synchronize(self):
        if self.kernel:
            self.kernel.join()
        while self.on_other_streams:
            self.on_other_streams.pop(0)()
        while self.printed:
            descriptor, text = self.printed.pop(0)
            os.write(descriptor, text.encode())
        self.check()


gpu = Gpu()
