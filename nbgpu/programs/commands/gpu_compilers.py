"""`nvcc` and `hipcc`, and what CMake asks them about themselves."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from nbgpu.frontends import architectures
from nbgpu.programs import nvcc_flags, stand_ins
from nbgpu.programs.commands import compiling, inputs

# CMake knows a compiler by these words, and refuses HIP's under the name hipcc.
_VERSIONS = {
    "cuda": "It reads CUDA 12, and takes nvcc's common flags. To build tools it is \"nvcc: NVIDIA (R) Cuda compiler "
    'driver",\nCuda compilation tools, release 12.0, V12.0.0',
    "hip": "It reads HIP 7, and takes hipcc's common flags. To build tools it is a clang version with\n"
    "HIP version: 7.0.0",
}
_SETTINGS = {"platform": "amd", "compiler": "clang", "runtime": "rocclr", "version": "7.0.0", "cpp_config": ""}


def main(tool: str, root: str, *arguments: str) -> int:
    """`root` is the toolkit's folder."""
    if tool == "hipconfig":
        return _configuration(root, arguments)
    return stand_ins.reporting(tool, lambda: _compile(tool, root, arguments))


def _compile(tool: str, root: str, arguments: Sequence[str]) -> int:
    line, language = nvcc_flags.read(arguments), "cuda" if tool == "nvcc" else "hip"
    introduction = f"{tool}: this is nbgpu's stand-in. What it builds runs on the CPU, and its times are a CPU's."
    if "version" in line.values or "help" in line.values:
        print(introduction, _VERSIONS[language], sep="\n")
        return 0
    print(introduction, file=sys.stderr)
    if "v" in line.values:
        print(_nvccs_steps(root) if language == "cuda" else _clangs_steps(root), file=sys.stderr)
        if not line.inputs:
            return 0
    return compiling.carry_out(line, lambda name: inputs.unit(name, line, language))


def _nvccs_steps(root: str) -> str:
    """CMake reads the toolkit's folders from these, the default architecture, and the command that links."""
    libraries = f'"-L{root}/lib64"'
    rows = [f"TOP={root}", f"PATH={root}/bin", f'INCLUDES="-I{root}/include"', f"LIBRARIES={libraries}"]
    rows += [f"nbgpu -arch compute_{architectures.OLDEST.level}", f'"{root}/bin/nvcc" {libraries} -lcudart_static']
    return "\n".join(f"#$ {row}" for row in rows)


def _clangs_steps(root: str) -> str:
    return f"Found HIP installation: {root}, version 7.0.0\nnbgpu -target-cpu {architectures.RDNA.name} (the default)"


def _configuration(root: str, arguments: Sequence[str]) -> int:
    settings = _SETTINGS | {"path": root, "rocmpath": root, "hipclangpath": f"{root}/bin"}
    names = [{"-p": "path", "-R": "rocmpath", "-v": "version"}.get(word, word.lstrip("-")) for word in arguments]
    if not names or not settings.keys() >= set(names):
        print(f"hipconfig: this is nbgpu's stand-in. It takes --{', --'.join(settings)}.", file=sys.stderr)
        return 1
    print(*(settings[name] for name in names), end="")
    return 0
