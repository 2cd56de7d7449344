"""What CUDA and HIP call OpenCL's built-in functions. Those that they lack are in helpers/from_opencl.cu."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from nbgpu.frontends.includes import INCLUDE
from nbgpu.porting import types
from nbgpu.porting.from_opencl import vectors, version_2
from nbgpu.porting.from_opencl.vectors import SCALARS, Vectors
from nbgpu.porting.library import MATHS_IN_COMMON, Helpers

INDICES = {
    "get_local_id": "threadIdx.@",
    "get_group_id": "blockIdx.@",
    "get_local_size": "blockDim.@",
    "get_enqueued_local_size": "blockDim.@",
    "get_num_groups": "gridDim.@",
    "get_global_id": "blockIdx.@ * blockDim.@ + threadIdx.@",
    "get_global_size": "gridDim.@ * blockDim.@",
    "get_global_offset": "0",
}
ATOMICS = {"add": "Add", "sub": "Sub", "xchg": "Exch", "cmpxchg": "CAS", "min": "Min", "max": "Max"}
ATOMICS |= {"and": "And", "or": "Or", "xor": "Xor", "inc": "Add", "dec": "Sub"}
COMPARISONS = {"isequal": "==", "isnotequal": "!=", "isless": "<", "islessequal": "<=", "isgreater": ">"}
COMPARISONS |= {"isgreaterequal": ">="}

_SHARED = ("collectives.h", "image_constants.h", "sampling.h")
_FAST = {name: f"__{name}f" for name in ("sin", "cos", "tan", "exp", "exp10", "log", "log2", "log10")}
_FAST |= {"powr": "__powf", "divide": "__fdividef"}
_TESTS = ("isnan", "isinf", "isfinite", "signbit")
_WHOLE = {"rte": "rint", "rtp": "ceil", "rtn": "floor", "rtz": "trunc", None: "trunc"}
_HALF = {"rte": "rn", "rtp": "ru", "rtn": "rd", "rtz": "rz", None: "rn"}


def helpers() -> Helpers:
    """The engine and the ports have the same text for what takes more than a few lines."""
    return Helpers("from_opencl.cu", headers=[INCLUDE / "opencl" / name for name in _SHARED])


class Unknown(Exception):
    """A built-in function that has no translation."""


class OpenClBuiltins:
    """Gives the name to call for an overload, and defines it if need be. Types are as clang prints them."""

    def __init__(self, helpers: Helpers, made: Vectors) -> None:
        self._helpers, self._vectors = helpers, made

    def function(self, name: str, result: str, parameters: Sequence[str]) -> str:
        if match := re.fullmatch(r"v(load|store)(a?)(_half)?(\d*)(?:_(rt[enpz]))?", name):
            return self._memory(name, match, result, parameters)
        if re.fullmatch(r"(read|write)_image(f|u?i)|get_image_\w+", name) and self._helpers.has(name):
            self._helpers.need("image2d_t")
            self._helpers.need(f"sampled_{name}" if name.startswith("read") and len(parameters) == 3 else name)
            return name
        if version_2.has(name):
            if new := version_2.function(name, parameters, self._helpers, self._vectors.target):
                return new
            raise Unknown(name)
        if name == "async_work_group_strided_copy":  # The stride is on the side of global memory.
            if "__local" in parameters[0]:
                return self._helpers.need("gather_copy", to_step=1, from_step="stride")
            return self._helpers.need("scatter_copy", to_step="stride", from_step=1)
        if name in ("async_work_group_copy", "prefetch", "wait_group_events"):
            return self._helpers.need(name)
        vector = next(filter(None, map(vectors.of, parameters)), None)
        if (
            name.removeprefix("fast_") in ("dot", "cross", "length", "distance", "normalize", "any", "all")
            or "shuffle" in name
        ):
            return self._across(name, result, parameters)
        elements = [_element(parameter) for parameter in parameters]
        if not vector:
            return self._scalar(name, _element(result), elements)
        if name == "select":
            return self._vectors.each(
                name,
                result,
                parameters,
                lambda row: f"({SCALARS[elements[2].lstrip('u')]}){row[2]} < 0 ? {row[1]} : {row[0]}",
            )
        if name in COMPARISONS:
            return self._vectors.each(name, result, parameters, lambda row: f"-({f' {COMPARISONS[name]} '.join(row)})")
        callee = self._scalar(re.sub(r"^(convert_[a-z]+)\d+", r"\1", name), _element(result), elements)
        form = "-({}({}) != 0)" if name.startswith("is") or name == "signbit" else "{}({})"
        return self._vectors.each(name, result, parameters, lambda row: form.format(callee, ", ".join(row)))

    def _scalar(self, name: str, result: str, parameters: list[str]) -> str:
        type = parameters[0] if parameters else result
        is_real, f = type in ("float", "double"), "f" * (type == "float")
        fast, _, stem = name.partition("_")
        if fast in ("native", "half"):
            return _FAST.get(stem) or self._scalar(stem, result, parameters)
        if match := re.fullmatch(r"convert_([a-z]+)(_sat)?(?:_(rt[enpz]))?", name):
            return self._conversion(name, type, match[1], bool(match[2]), match[3])
        plain = {"mad": "fma", "pown": "pow"}.get(name, f"f{name}" if is_real and name in ("min", "max") else name)
        if plain in MATHS_IN_COMMON and is_real:
            return plain + f
        if name in ("min", "max", *_TESTS):
            return name
        if name in ("mul24", "mul_hi") and type in ("int", "uint"):
            return f"__{'u' * (type == 'uint')}{name.replace('_', '')}"
        if name in COMPARISONS:
            return self._vectors.define(
                "int", f"is_{name[2:]}", [SCALARS[type]] * 2, f"return a {COMPARISONS[name]} b;"
            )
        kinds = ["real"] if is_real else [f"{'un' * type.startswith('u')}signed", "integer"]
        wide = ["wide_" + kind for kind in kinds] if "long" in type else []
        for key in (f"{name}_{kind}<{type}>" for kind in (*wide, *kinds, "any")):
            if self._helpers.has(key):
                last = SCALARS.get(parameters[-1], "")
                self._helpers.need(key, **_facts(type), R=SCALARS[result], Last=last)
                return name if name != "abs" else "magnitude"
        raise Unknown(name)

    def _conversion(self, name: str, source: str, result: str, saturates: bool, rounding: str | None) -> str:
        least, most, type = _facts(result)["least"], _facts(result)["most"], SCALARS[result]
        if not types.is_integer(result):
            is_exact = types.SIZES[source] < types.SIZES[result] or source == result
            if rounding in (None, "rte") or is_exact:
                return f"({type})"
            if "long" in source:
                raise Unknown(name)
            self._helpers.need("narrowed")
            return self._vectors.define(type, name, [SCALARS[source]], f"return narrowed(a, '{_HALF[rounding][1]}');")
        if types.is_integer(source) and saturates:
            below = f"a < 0 && (long long)a < {least} ? {least} : " * (not source.startswith("u"))
            body = f"return {below}a > 0 && (unsigned long long)a > {most} ? {most} : ({type})a;"
        elif types.is_integer(source) or (not saturates and rounding in (None, "rtz")):
            return f"({type})"
        else:
            whole = f"{_WHOLE[rounding]}{'f' * (source == 'float')}(a)"
            limits = f"a != a ? 0 : a <= {least} ? {least} : a >= ({source}){most} ? {most} : "
            body = f"return {limits * saturates}({type}){whole};"
        return self._vectors.define(type, name, [SCALARS[source]], body)

    def _across(self, name: str, result: str, parameters: Sequence[str]) -> str:
        """The functions that mix the elements of a vector."""
        made, vector = self._vectors, vectors.of(parameters[0])
        type, spelled = _element(parameters[0]), list(map(made.spell, parameters))
        parts = [f".{member}" for member in vectors.members(vector.count)] if vector else [""]
        f = "f" * (type == "float")
        if name in ("any", "all"):
            body = (" || " if name == "any" else " && ").join(f"a{part} < 0" for part in parts)
        elif name == "dot":
            body = " + ".join(f"a{part} * b{part}" for part in parts)
        elif name.endswith(("length", "distance")):
            sides = [f"a{part}" if name.endswith("length") else f"(a{part} - b{part})" for part in parts]
            body = _norm(sides, f, is_fast=name.startswith("fast_"))
        elif name.endswith("normalize"):
            sides, start = [f"a{part}" for part in parts], ""
            if name == "normalize":  # Divided by the longest side, no square overflows or underflows.
                self._helpers.need(f"scaled_side<{type}>", T=type, f=f)
                most = functools.reduce(lambda one, other: f"fmax{f}({one}, {other})", (f"fabs{f}({x})" for x in sides))
                start = f"{type} most = {most}; " + "".join(f"{side} = scaled_side({side}, most); " for side in sides)
            values = ", ".join(f"{side} / size" for side in sides)
            value = f"make_{spelled[0]}({values})" if vector else values
            body = f"{start}{type} size = {_norm(sides, f, is_fast=True)}; return size == 0 ? a : {value};"
            return made.define(spelled[0], name, spelled, body)
        elif name == "cross":
            values = ", ".join(f"a.{p} * b.{q} - a.{q} * b.{p}" for p, q in ("yz", "zx", "xy"))
            body = f"make_{spelled[0]}({values}{', 0' * (len(parts) == 4)})"
        else:
            table = ", ".join(source + part for source in "ab"[: len(parameters) - 1] for part in parts)
            mask, count = vectors.of(parameters[-1]), len(parts) * (len(parameters) - 1)
            picks = (
                f"all[{'bc'[len(parameters) - 2]}.{member} % {count}]"
                for member in vectors.members(mask.count if mask else 0)
            )
            body = f"{SCALARS[type]} all[] = {{{table}}}; return make_{made.spell(result)}({', '.join(picks)});"
            return made.define(made.spell(result), name, spelled, body)
        return made.define(made.spell(result), name, spelled, f"return {body};")

    def _memory(self, name: str, match: re.Match[str], result: str, parameters: Sequence[str]) -> str:
        operation, aligned, half, digits, rounding = match.groups()
        made, count = self._vectors, int(digits or 1)
        stride = 4 if aligned and count == 3 else count
        spelled = [made.spell(parameter) if "size_t" not in parameter else "size_t" for parameter in parameters]
        spelled[-2] = "size_t"
        if operation == "load":
            places = [f"b[{stride} * a + {index}]" for index in range(count)]
            listed = ", ".join(f"__half2float({place})" if half else place for place in places)
            body = f"return make_{made.spell(result)}({listed});" if count > 1 else f"return {listed};"
            return made.define(
                made.spell(result), name, spelled, body.replace("[1 * a + 0]", "[a]").replace(" + 0]", "]")
            )
        is_double = _element(parameters[0]) == "double"
        if half and is_double and (_HALF[rounding] != "rn" or made.target == "hip"):
            raise Unknown(name)
        narrow = "__double2half" if is_double else f"__float2half_{_HALF[rounding]}"
        values = [f"a.{member}" for member in vectors.members(count)] if count > 1 else ["a"]
        values = [f"{narrow}({value})" if half else value for value in values]
        body = " ".join(f"c[{stride} * b + {index}] = {value};" for index, value in enumerate(values))
        return made.define("void", name, spelled, body.replace("[1 * b + 0]", "[b]").replace(" + 0]", "]"))


def _norm(sides: list[str], f: str, is_fast: bool) -> str:
    """Only OpenCL's fast functions may overflow or underflow in the squares."""
    if is_fast:
        return f"sqrt{f}({' + '.join(f'{side} * {side}' for side in sides)})"
    return (
        functools.reduce(lambda text, side: f"hypot{f}({text}, {side})", sides) if sides[1:] else f"fabs{f}({sides[0]})"
    )


def _element(text: str) -> str:
    base = types.parse(text).base
    vector = vectors.of(base)
    return vector.element if vector else types.scalar(base) or base


def _facts(type: str) -> dict[str, object]:
    """What the helpers' text is filled in with."""
    bits, is_signed = 8 * types.SIZES[type], not type.startswith("u")
    unsigned = {8: "uchar", 16: "ushort", 32: "uint", 64: "ulong"}[bits]
    suffix = "ll" * (bits == 64)
    most = f"{2 ** (bits - is_signed) - 1}{'u' * (not is_signed and bits >= 32)}{suffix}"
    least = "0" if not is_signed else f"(-{most} - 1)" if bits >= 32 else str(-(2 ** (bits - 1)))
    facts = {"T": SCALARS[type], "U": SCALARS[unsigned], "bits": bits, "most": most, "least": least}
    return {**facts, "f": "f" * (type == "float"), "u": "u" * (not is_signed)}
