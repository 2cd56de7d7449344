import pickle
from types import SimpleNamespace

from tests.support.standin.cupy.cuda import driver, nvrtc, runtime
from tests.support.standin.cupy.cuda.state import CUDADriverError, gpu

__all__ = ["driver", "nvrtc", "runtime"]


def get_cuda_path():
    return None


def get_current_stream(device):
    return SimpleNamespace(ptr=0)


class Module:
    def load(self, binary):
        gpu.check(CUDADriverError)
        assert binary.endswith(b".\0"), "CuPy's getCUBIN and getPTX drop the last byte"
        self.build = nvrtc.build(pickle.loads(binary))

    def get_function(self, name):
        [kernel] = [item for item in self.build.kernels if item.symbol == name]
        return SimpleNamespace(ptr=driver.Function(self.build, kernel))

    def get_global_var(self, name):
        [buffer] = [self.build.symbol(item) for item in self.build.symbols if item.symbol == name]
        gpu.buffers[buffer.address] = buffer
        return buffer.address
