"""The pretended GPU."""

import os
import queue
import threading
from concurrent.futures import Future

import numpy as np

import nbgpu
from nbgpu.runtime import context

MODE = os.environ.get("STANDIN", "cuda")
MULTIPROCESSORS = 4
MEMORY = 1 << 30


class StatusError(RuntimeError):
    def __init__(self, status):
        names = {
            1: "InvalidValue",
            2: "MemoryAllocation",
            35: "InsufficientDriver",
            100: "NoDevice",
            700: "IllegalAddress",
            710: "Assert",
        }
        super().__init__(f"cudaError{names.get(status, status)}")
        self.status = status


class CUDARuntimeError(StatusError):
    pass


class CUDADriverError(StatusError):
    pass


class Gpu:
    def __init__(self):
        self.buffers, self.printed, self.status = {}, [], 0
        self._work = queue.SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        for work, future in iter(self._work.get, None):
            try:
                future.set_result(work())
            except Exception as error:
                self.status = 719
                future.set_exception(error)

    def enqueue(self, work):
        self._work.put((work, future := Future()))
        return future

    @property
    def engine(self):
        return context.find_device("cpu")

    def check(self, error=CUDARuntimeError):
        if self.status:
            raise error(self.status)

    def buffer_at(self, address):
        return next((item for item in list(self.buffers.values()) if 0 <= address - item.address < item.nbytes), None)

    def view(self, address, nbytes):
        buffer = self.buffer_at(address)
        if buffer is None or address + nbytes > buffer.address + buffer.nbytes:
            raise CUDARuntimeError(1)
        return np.asarray(buffer.allocation.bytes)[address - buffer.address :][:nbytes]

    def start(self, build, call):
        def run():
            try:
                build.launch(call, build.plan(call), lambda text: self.printed.append((1, text)))
            except nbgpu.KernelFault as fault:
                found = fault.findings[0]
                self.status = 710 if found.kind == "assert" else 700
                if found.kind == "assert":
                    where = f"block: {list(found.block)}, thread: {list(found.thread)}".replace(", ", ",")
                    how = f"{where} Assertion `it` failed."
                    self.printed.append((2, f"{build.file}:{found.line}: void k(): {how.replace(',t', ', t')}\n"))

        self.enqueue(run)

    def synchronize(self, until=None):
        (until or self.enqueue(lambda: None)).result()
        while self.printed:
            descriptor, text = self.printed.pop(0)
            os.write(descriptor, text.encode())
        self.check()


gpu = Gpu()
