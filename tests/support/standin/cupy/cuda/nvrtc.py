"""The binary is the user's part of the source. Whether the whole compiles is for the real compilers to say."""

import pickle
import re
from types import SimpleNamespace

import nbgpu
from nbgpu.frontends import languages
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from tests.support.standin.cupy.cuda.state import gpu

_PARTS = re.compile(r'(?s)#line 1 "<options>"\n(.*?)#line (\d+) "(.*?)"\n(.*)#line 1 "<interface>"')
# What the real compilers have built in, or are given ahead of the user's part.
_SUPPLIED = {"std::": ["algorithm", "array", "cfloat", "cmath", "limits", "type_traits", "utility"]}


class NVRTCError(RuntimeError):
    pass


def getVersion():
    return 13, 0


def getSupportedArchs():
    return (75, 80, 86, 90)


def createProgram(source, name, headers, names):
    assert all(isinstance(item, bytes) for item in (*headers, *names))
    return SimpleNamespace(source=source, headers=dict(zip(names, headers, strict=True)), names=[], log="")


def addNameExpression(program, name):
    program.names.append(name)


def build(recipe):
    text, first_line, file, flags, instance = recipe
    language = languages.choose(source := Source.from_text(text, first_line), "cuda")
    preamble = "".join(f"#include <{name}>\n" for word, names in _SUPPLIED.items() if word in text for name in names)
    preamble += "using namespace std;" if "std::" in text else ""
    result = gpu.engine.build(Unit(source, {}, language, Options(flags=flags), instance, preamble))
    result.file = file
    return result


def compileProgram(program, options):
    assert "-arch=sm_80" in options
    macros, line, file, text = _PARTS.search(program.source).groups()
    for name, header in program.headers.items():
        text = text.replace(f'#include "{name.decode()}"', header.decode())
    flags = tuple("-D" + item.replace(" ", "=", 1) for item in re.findall(r"#define (.*)", macros))
    instance = next((name[1:] for name in program.names if name.endswith(">")), None)
    program.recipe = text, int(line), file, flags, instance
    try:
        program.build = build(program.recipe)
    except nbgpu.CompileError as error:
        program.log = "".join(f"{file}({item.line}): error: {item.message}\n" for item in error.diagnostics)
        raise NVRTCError("NVRTC_ERROR_COMPILATION (6)") from None


def getLoweredName(program, name):
    if name not in program.names:
        raise NVRTCError("NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID (10)")
    if overload := re.search(r"__nbgpu_overload_(\d+)", name):
        return program.build.kernels[int(overload[1])].symbol
    items = [*program.build.kernels, *program.build.symbols]
    return items[0].symbol if name.endswith(">") else next(item.symbol for item in items if item.name == name[1:])


def getProgramLog(program):
    return program.log


def getCUBIN(program):
    return pickle.dumps(program.recipe)


def getPTX(program):
    raise AssertionError("a GPU that the compiler knows gets its own code, which an older driver can load too")


def destroyProgram(program):
    vars(program).clear()
