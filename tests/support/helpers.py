import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import nbgpu

ROOT = Path(__file__).parents[2]

needs_programs = pytest.mark.skipif(sys.platform != "linux", reason="whole programs run only on Linux")

SAXPY = """\
__global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
"""


def kernel(source, lang=None, **options):
    """The one kernel in `source`."""
    [found] = nbgpu.compile(source, lang, **options).kernels.values()
    return found


def compile_error(source, lang=None, **options):
    with pytest.raises(nbgpu.CompileError) as caught:
        nbgpu.compile(source, lang, **options)
    return caught.value


def fault(launcher, *args):
    with pytest.raises(nbgpu.KernelFault) as caught:
        launcher(*args)
    return caught.value


def marked_line(source, mark="HERE"):
    """The number of the line that has the comment `// HERE`."""
    return next(number for number, row in enumerate(source.split("\n"), 1) if f"// {mark}" in row)


def python(script, **environment):
    """What `script` prints in a new process."""
    command = [sys.executable, "-c", textwrap.dedent(script)]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


def require(present, what):
    """CI has everything, so there a missing tool is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
