"""printf."""

import ctypes
import os

import numpy as np
import pytest

import nbgpu
from tests.support.helpers import fault, kernel

FORMATS = [
    ("%d|%5d|%-5d|%05d|%+d|% d|%.3d|%8.3d|%.0d", ctypes.c_int, "int", [0, 7, -42, -(2**31)]),
    ("%u|%x|%#X|%#o|%08x|%hhu|%hd|%c", ctypes.c_uint, "unsigned", [65, 2**32 - 191]),
    ("%lld|%llu|%#llx|%zu", ctypes.c_longlong, "long long", [0, -1, 2**62]),
    (
        "%f|%.0f|%#.0f|%10.3f|%-10.2e|%+E|%g|%#g|%G|%010.2f|%a|%.2a",
        ctypes.c_double,
        "double",
        [0.5, -1234.5678, 1e-7, 1e20, -0.0, np.inf],
    ),
]


@pytest.mark.skipif(os.name != "posix", reason="needs the C library's snprintf")
@pytest.mark.parametrize(("format", "ctype", "c_name", "values"), FORMATS)
def test_formats_match_the_c_library(format, ctype, c_name, values):
    count = format.count("%")
    k = kernel(f'__global__ void k({c_name} v) {{ printf("{format}", {", ".join("v" * count)}); }}')
    snprintf = ctypes.CDLL(None).snprintf
    snprintf.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p]
    for value in values:
        text = ctypes.create_string_buffer(1000)
        snprintf(text, 1000, format.encode(), *[ctype(value)] * count)
        assert k[1, 1](value).stdout == text.value.decode()


def test_strings_stars_and_missing_arguments():
    k = kernel(r"""__global__ void k(const char* text) {
        char own[] = {'a', 'b', 0};
        printf("%s|%.2s|%*s|%-*d|%s|é %d %n\n", text, text, 4, own, 3, 1, (char*)0);
    }""")
    assert k[1, 1](np.frombuffer(b"no end", "u1")).stdout == "no end|no|  ab|1  |(null)|é %d %n\n"


def test_output_goes_to_stdout_in_the_order_of_blocks_and_threads(capsys):
    launch = kernel(r'__global__ void k() { printf("%d\n", blockIdx.x * 50 + threadIdx.x); }')[200, 50]()
    assert launch.stdout == capsys.readouterr().out == "".join(f"{number}\n" for number in range(10_000))


def test_a_flood_is_cut_with_a_line_that_says_so():
    launch = kernel(r'__global__ void k() { printf("a line of some length\n"); }')[4096, 256]()
    *lines, notice = launch.stdout.splitlines()
    assert len(launch.stdout) < 1_001_000
    assert set(lines) == {"a line of some length"}
    assert f"output cut: the kernel printed too much, and {2**20 - len(lines)} more" in notice


def test_output_before_a_crash_or_a_timeout_is_not_lost(capsys):
    k = kernel(r'__global__ void k(int* x) { printf("so far\n"); while (*x) {} }', bounds=False)
    fault(k[1, 1], None)
    with pytest.raises(nbgpu.KernelTimeout):
        k.options(timeout=1)[1, 1](np.ones(1, "i4"))
    assert capsys.readouterr().out == "so far\n" * 2
