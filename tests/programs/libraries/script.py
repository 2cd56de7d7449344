"""Writes a CUDA program that makes many library calls, runs it or its port to HIP, and compares each array after it."""

import contextlib

import numpy as np

import nbgpu

START = r"""
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cufftXt.h>
#include <curand.h>
#include <stdio.h>
#include <stdlib.h>

struct Pointer {
    char *address;
    size_t size;
    bool on_device;
    template <class T> operator T *() const { return (T *)address; }
};
static Pointer arrays[8192];
static FILE *file;

static void load(int number, size_t size, bool on_device) {
    char *host = (char *)malloc(size + 1), *device;
    if (fread(host, 1, size, file) != size) exit(2);
    if (on_device) cudaMalloc(&device, size), cudaMemcpy(device, host, size, cudaMemcpyHostToDevice);
    arrays[number] = {on_device ? device : host, size, on_device};
}
static Pointer table(int first, int count) {
    char *host[16], *device;
    for (int i = 0; i < count; i++) host[i] = arrays[first + i].address;
    cudaMalloc(&device, 8 * count), cudaMemcpy(device, host, 8 * count, cudaMemcpyHostToDevice);
    return {device};
}
static void save(Pointer array) {
    char *host = (char *)malloc(array.size + 1);
    cudaMemcpy(host, array.address, array.size, cudaMemcpyDefault);
    fwrite(host, 1, array.size, file);
}
static void check(int status, int line) { if (status) printf("line %d gave %d\n", line, status); }
"""
# By the bytes of a real number.
TOLERANCES = {1: 0, 2: 1e-2, 4: 1e-4, 8: 1e-11}


class Array:
    def __init__(self, number, values, on_device):
        self.number, self.values, self.on_device = number, values, on_device
        self.expected = values.copy()
        """A case changes this to what the calls should leave."""
        self.last_call = ""

    def __str__(self):
        return f"arrays[{self.number}]"


class Script:
    def __init__(self, language):
        self.language, self.arrays, self.rows = language, [], []
        self._random = np.random.default_rng(0)

    def numbers(self, dtype, *shape):
        values = self._random.uniform(-1, 1, (2, *shape))
        if np.dtype(dtype).kind == "i":
            return (values[0] * 100).astype(dtype)
        return (values[0] + 1j * values[1] if np.dtype(dtype).kind == "c" else values[0]).astype(dtype)

    def device(self, values, on_device=True):
        """An allocation of exactly that size, so that a call that reached further would be refused."""
        self.arrays.append(Array(len(self.arrays), np.array(values, order="C", ndmin=1), on_device))
        return self.arrays[-1]

    def host(self, values):
        return self.device(values, on_device=False)

    def table(self, arrays):
        return f"table({arrays[0].number}, {len(arrays)})"

    def call(self, name, *arguments):
        text = f"{name}({', '.join(map(str, arguments))})"
        self.rows.append(f"check({text}, __LINE__);")
        for argument in arguments:
            if isinstance(argument, Array):
                argument.last_call = text

    @contextlib.contextmanager
    def block(self, declarations):
        self.rows.append(f"{{ {declarations};")
        yield
        self.rows.append("}")

    @property
    def source(self):
        loads = [f"load({array.number}, {array.values.nbytes}, {array.on_device:d});" for array in self.arrays]
        rows = [START, "int main(int, char **paths) {", 'file = fopen(paths[1], "rb");', *loads]
        rows += ["cublasHandle_t handle;", "cublasCreate(&handle);", *self.rows, 'file = fopen(paths[2], "wb");']
        return "\n".join([*rows, f"for (int i = 0; i < {len(self.arrays)}; i++) save(arrays[i]);", "}"])

    def write_input(self, folder):
        (folder / "in").write_bytes(b"".join(array.values.tobytes() for array in self.arrays))
        return [str(folder / "in"), str(folder / "out")]

    def read_output(self, folder):
        with (folder / "out").open("rb") as file:
            return [
                np.frombuffer(file.read(a.values.nbytes), a.values.dtype).reshape(a.values.shape) for a in self.arrays
            ]

    def run(self, folder):
        source = self.source
        if self.language == "hip":
            port = nbgpu.port(source, "hip")
            assert [note for note in port.notes if note.level == "manual"] == []
            source = port.source
        run = nbgpu.run(source, self.write_input(folder))
        assert (run.stdout, run.stderr) == ("", "")
        return self.read_output(folder)

    def verify(self, folder):
        for array, result in zip(self.arrays, self.run(folder), strict=True):
            kind, size = result.dtype.kind, result.dtype.itemsize
            message = f"{array} after {array.last_call}"
            if kind in "iu":
                np.testing.assert_array_equal(result, array.expected, message)
                continue
            tolerance = TOLERANCES[size // 2 if kind == "c" else size]
            got, expected = (values.astype(complex) for values in (result, array.expected))
            np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance, err_msg=message)
