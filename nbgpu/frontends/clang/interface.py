"""What a translation offers its caller: the signatures of its kernels, and its variables."""

from __future__ import annotations

import dataclasses
import math
import re

from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.errors import CompileError
from nbgpu.frontends.ctype import CType, Parameter, Signature, Symbol
from nbgpu.frontends.debuginfo import DebugInfo

PARAMETER_LIMIT = 4096
GLOBAL_OFFSET = "__nbgpu_global_offset"
"""A host program sets it, though OpenCL C 1.2 can declare it only as a constant."""

_NAME = r'@(?:"[^"]+"|[\w.$]+)'
_KERNEL = re.compile(rf"^define [^@\n]*\b(?:ptx|spir)_kernel [^@\n]*({_NAME})\((.*)\{{$", re.MULTILINE)
_VARIABLE = re.compile(rf"^({_NAME}) = [\w ]*addrspace\(([124])\) (.*), !dbg (!\d+)", re.MULTILINE)
_LAUNCH_BOUNDS = re.compile(r'(#\d+) = .*"nvvm.maxntid"="([\d,]+)"')
_OPENCL_SPACES = {"i32 1": "global", "i32 2": "constant", "i32 3": "local"}
_GENERAL_KERNELS = {
    "static_kernel": "cub::DeviceFor",
    "dynamic_kernel": "cub::DeviceFor",
    "transform_kernel": "cub::DeviceTransform",
    "_kernel_agent": "thrust::kernel",
}
_ALGORITHM = re.compile(r"\bcuda_cub::(?:__(\w+)::|(\w+)_f\b)")


def read_kernels(ir: str, debug: DebugInfo) -> list[Signature]:
    code, _, rest = ir.partition("\nattributes ")
    limits = dict(_LAUNCH_BOUNDS.findall(rest.partition("\n!")[0]))
    return [_signature(match[1], match[2], limits, debug) for match in _KERNEL.finditer(code)]


def read_symbols(ir: str, debug: DebugInfo) -> list[Symbol]:
    """The variables that the host or a kernel can change. A function's `static` ones have no name."""
    symbols = []
    for symbol, space, definition, expression in _VARIABLE.findall(ir):
        variable = debug.node(expression)["var"]
        type = debug.type(debug.node(variable).get("type"))
        is_constant = type.const or space == "2"
        if (symbol == f"@{GLOBAL_OFFSET}" or not is_constant) and "name" in debug.node(variable):
            name = "" if debug.is_local(variable) else debug.qualified_name(variable)
            symbols.append(Symbol(name, symbol, type, "@" in re.sub(r'c(?<![^ ]c)"[^"]*"', "", definition)))
    return symbols


def _signature(symbol: str, header: str, limits: dict[str, str], debug: DebugInfo) -> Signature:
    attached = dict(re.findall(r"!(\w+) (!\d+)", header))
    if "dbg" not in attached:
        raise CompileError(
            Diagnostic(
                f"the kernel `{symbol[1:]}` has no debug information, which nbgpu reads its parameters from",
                help="remove the flag or the `nodebug` attribute that turns it off",
            )
        )
    function = debug.node(attached["dbg"])
    types = [debug.type(reference) for reference in debug.items(debug.node(function["type"])["types"])[1:]]
    for index, space in enumerate(debug.items(attached.get("kernel_arg_addr_space"))):
        types[index] = _in_space(types[index], _OPENCL_SPACES.get(space, ""))
    variables = list(map(debug.node, debug.items(function.get("retainedNodes"))))
    restricted = (int(node["arg"]) - 1 for node in variables if "arg" in node and debug.is_restricted(node.get("type")))
    names = {
        int(variable["arg"]): variable["name"] for variable in variables if "arg" in variable and "name" in variable
    }
    parameters = []
    for number, type in enumerate(types, 1):
        name = names.get(number, f"arg{number}")
        repeated = list(names.values()).count(name) > 1  # A parameter pack.
        parameters.append(Parameter(f"{name}{number}" if repeated else name, type))

    span = _at_name(debug.span(attached["dbg"]), function["name"].partition("<")[0])
    name = debug.qualified_name(attached["dbg"])
    name = name if span else _library_name(name)
    if (size := sum(type.size for type in types)) > PARAMETER_LIMIT:
        message = f"the parameters of `{name}` take {size} bytes, and a GPU's limit is {PARAMETER_LIMIT}"
        raise CompileError(Diagnostic(message, span, help="pass the large ones by pointer"))
    sizes = [int(size.split()[1]) for size in debug.items(attached.get("reqd_work_group_size"))]
    required = (sizes[0], sizes[1], sizes[2]) if sizes else None
    warp = next((int(size.split()[1]) for size in debug.items(attached.get("intel_reqd_sub_group_size"))), None)
    most = _max_threads(header, limits)
    return Signature(name, symbol, tuple(parameters), span, most, required, tuple(restricted), warp)


def _library_name(name: str) -> str:
    """A short one. Thrust runs many algorithms through a few kernels, and then only the arguments tell which it is."""
    library, (kernel, _, arguments) = name.partition("::")[0], name.partition("<")
    kernel = kernel.rpartition("::")[2]
    if kernel not in _GENERAL_KERNELS:
        return f"{library}::{kernel}"
    algorithm = _ALGORITHM.search(arguments)
    return f"thrust::{algorithm[1] or algorithm[2]}" if algorithm else _GENERAL_KERNELS[kernel]


def _in_space(type: CType, space: str) -> CType:
    if not space or type.element is None or type.kind == "image":
        return type
    element = type.element._replace(const=type.element.const or space == "constant")
    return type._replace(element=element, space=space)


def _max_threads(header: str, limits: dict[str, str]) -> int | None:
    group = re.search(r"#\d+", header)
    return math.prod(map(int, limits[group[0]].split(","))) if group and group[0] in limits else None


def _at_name(span: Span | None, name: str) -> Span | None:
    match = span and re.search(rf"\b{re.escape(name)}\b", span.text)
    return dataclasses.replace(span, column=match.start() + 1, length=len(name)) if span and match else span
