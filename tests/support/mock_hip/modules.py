"""A loaded code object. The engine builds the user's part of the source that hipRTC was given, and runs that."""

import re
from pathlib import Path
from typing import NamedTuple

from nbgpu.frontends import languages
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from tests.support import mock_hip
from tests.support.mock_hip import code_objects

_PARTS = re.compile(r'(?s)#line 1 "<options>"\n(.*?)#line (\d+) "(.*?)"\n(.*)#line 1 "<interface>"')
# What hipRTC has built in, or is given ahead of the user's part.
_SUPPLIED = {
    "std::": ["algorithm", "array", "cfloat", "cmath", "limits", "type_traits", "utility"],
    "half": ["hip/hip_fp16.h"],
    "cooperative_groups": ["hip/hip_cooperative_groups.h"],
    "Complex": ["hip/hip_complex.h"],
}


class Function(NamedTuple):
    module: "Module"
    kernel: object
    """The engine's."""
    metadata: dict
    sizes: list


class Module:
    def __init__(self, engine, device, code):
        self.device, self.code, fields = device, code_objects.read(code), _recipe(code)
        self._expressions = dict(zip(fields["l"], fields["n"], strict=True))
        macros, line, self.file, text = _PARTS.search(fields["s"][0]).groups()
        for name, header in zip(fields["f"], fields["h"], strict=True):
            text = text.replace(f'#include "{name}"', header)
        flags = tuple("-D" + macro.replace(" ", "=", 1) for macro in re.findall(r"#define (.*)", macros))
        fast_math, fma = "-ffast-math" in fields["o"], "-ffp-contract=off" not in fields["o"]
        options = Options(flags=flags, fast_math=fast_math, fma=fma, lowering="threads")
        instance = next((name[1:] for name in fields["n"] if name.endswith(">")), None)
        preamble = "".join(f"#include <{name}>\n" for word in _SUPPLIED if word in text for name in _SUPPLIED[word])
        preamble += "using namespace std;" if "std::" in text else ""
        source = Source.from_text(text, int(line))
        self.build = engine.build(Unit(source, {}, languages.choose(source, "hip"), options, instance, preamble))

    def function(self, name):
        """The engine must agree with the code object on the size of each parameter, and on which are pointers."""
        metadata, expression = self.code.kernels[name], self._expressions[name]
        if overload := re.search(r"__nbgpu_overload_(\d+)", expression):
            kernel = self.build.kernels[int(overload[1])]
        else:
            [kernel] = [one for one in self.build.kernels if expression.endswith(">") or one.name == expression[1:]]
        given = [one for one in metadata.get(".args", ()) if not one[".value_kind"].startswith("hidden")]
        for theirs, (_, type) in zip(given, kernel.parameters, strict=True):
            assert theirs[".size"] == type.size, (theirs, type)
            assert type.kind != "pointer" or theirs[".value_kind"] == "global_buffer", (theirs, type)
        assert metadata[".wavefront_size"] == 64
        return Function(self, kernel, metadata, [one[".size"] for one in given])

    def variable(self, name):
        [symbol] = [one for one in self.build.symbols if one.name == self._expressions[name][1:]]
        assert self.code.variables[name] == symbol.type.size
        return self.build.symbol(symbol)


def _recipe(code):
    """hiprtc.c has the format."""
    digest = 0xCBF29CE484222325
    for byte in code:
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    fields = Path(mock_hip.FOLDER, "recipes", f"{digest:016x}").read_bytes().decode().split("\0")
    return {kind: [field[1:] for field in fields if field.startswith(kind)] for kind in "sfhonl"}
