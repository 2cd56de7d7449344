"""What OpenCL C calls CUDA's and HIP's functions. Those that it lacks are in helpers/to_opencl.cl."""

from __future__ import annotations

import re

from nbgpu.porting import types, warp_assumptions, widths
from nbgpu.porting.edit_buffer import EditBuffer, Editor, InMacro, is_tight
from nbgpu.porting.library import MATHS_IN_COMMON, Helpers
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl import sub_groups
from nbgpu.porting.to_opencl.spaces import FunctionCopy, Spaces, library_name, padded, space_of
from nbgpu.porting.to_opencl.uniformity import is_collective

INDICES = {
    "threadIdx": "get_local_id",
    "blockIdx": "get_group_id",
    "blockDim": "get_local_size",
    "gridDim": "get_num_groups",
}
MATHS = [
    *MATHS_IN_COMMON,
    "isnan",
    "isinf",
    "isfinite",
    "isnormal",
    "signbit",
]
RENAMED = {
    **{f"__{name}f": f"native_{name}" for name in ("sin", "cos", "tan", "exp", "exp10", "log", "log2", "log10")},
    "__powf": "native_powr", "__fdividef": "native_divide", "__tanhf": "tanh", "__frsqrt_rn": "rsqrt",
    "__fsqrt_rn": "sqrt", "__dsqrt_rn": "sqrt", "__fmaf_rn": "fma", "__fma_rn": "fma",
    "nearbyint": "rint", "nearbyintf": "rint", "scalbn": "ldexp", "scalbnf": "ldexp",
    "__popc": "popcount", "__popcll": "popcount", "__clz": "clz", "__clzll": "clz",
    **dict.fromkeys(("__mulhi", "__umulhi", "__mul64hi", "__umul64hi"), "mul_hi"),
    "__hadd": "hadd", "__uhadd": "hadd", "__rhadd": "rhadd", "__urhadd": "rhadd",
    **{f"{kind}{name}": name for kind in ("u", "ll", "ull") for name in ("min", "max")},
    "labs": "abs", "llabs": "abs", "__double_as_longlong": "as_long", "__longlong_as_double": "as_double",
    "__int_as_float": "as_float", "__uint_as_float": "as_float",
    "__float_as_int": "as_int", "__float_as_uint": "as_uint",
}  # fmt: skip
ATOMICS = {"Add": "add", "Sub": "sub", "Exch": "xchg", "CAS": "cmpxchg", "Min": "min", "Max": "max"}
ATOMICS |= {"And": "and", "Or": "or", "Xor": "xor", "Inc": "wrap_up", "Dec": "wrap_down"}
ROUNDINGS = {"rn": "rte", "rz": "rtz", "ru": "rtp", "rd": "rtn"}

_NEXT_VALUES = {"add": "old.real + value", "sub": "old.real - value", "xchg": "value"}
_NEXT_VALUES |= {name: f"f{name}(old.real, value)" for name in ("min", "max")}
_REDUCTIONS = {"add": "total + next", "and": "total & next", "or": "total | next", "xor": "total ^ next"}
_REDUCTIONS |= {name: f"{name}(total, next)" for name in ("min", "max")}
_SCRATCH = {"takes": "__local void* lanes, ", "takes_only": "__local void* lanes", "gives": "lanes, "}
_NO_SCRATCH = {"takes": "", "takes_only": "void", "gives": ""}
_IMPOSSIBLE = {
    r"malloc|free": (
        "heap",
        "OpenCL C has no heap",
        "use an array of fixed size, or a slice of a buffer for each thread",
    ),
    r"(wall_)?clock(64)?": ("clock", "OpenCL C has no clock", "time the launch from the host"),
    r"__trap|abort|__brkpt": ("trap", "an OpenCL kernel cannot stop its launch", "set a flag in a buffer, and return"),
}


class CudaBuiltins:
    """Edits the uses of the language's own names in one instance of a function."""

    def __init__(
        self, editor: Editor, buffer: EditBuffer, helpers: Helpers, spaces: Spaces, instance: FunctionCopy
    ) -> None:
        self._draft, self._tokens, self._tree = editor.draft, editor.tokens, editor.tree
        self._buffer, self._helpers, self._spaces, self._instance = buffer, helpers, spaces, instance
        self.scratch = ""
        self.fences = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"

    def index(self, node: Node) -> bool:
        """Whether the node is a thread's index or the like, which it then translates."""
        name, axis = _global(node)
        if not name:
            return False
        text = f"{name}({'xyz'.index(axis)})"
        is_cast = (
            widths.matters(node, is_narrowed=False)
            or bool(self._tokens.directive_at(node.begin.spelling))
            or bool(library_name(self._tree, _past_arithmetic(node)))  # Its type chooses the overload.
        )
        self._buffer.set(node, f"(uint){text}" if is_cast else text, in_definition=True)
        self._draft.info(
            "thread-index", f"`{text}` is OpenCL's name for `{_spelled(name, axis)}`", node.begin.expansion
        )
        return True

    def cast(self, argument: Node, type: str | None) -> None:
        """OpenCL's functions are overloaded, and choose by the types as written."""
        inner = argument.bare
        if (
            not type
            or (types.scalar(inner.type) == type and inner.kind != "CXXBoolLiteralExpr")
            or argument.kind == "CXXDefaultArgExpr"
        ):
            return
        if inner.kind in ("IntegerLiteral", "FloatingLiteral") and not inner.begin.in_macro:
            text = self._buffer.text(inner)
            suffix = {"float": "f", "double": "", "uint": "u"}.get(type)
            is_exact = inner.kind == "IntegerLiteral" or (type == "float" and text[-1].isdigit())
            if (
                suffix is not None
                and is_exact
                and re.fullmatch(r"0|[1-9]\d{0,6}|\d*\.\d*(e-?\d+)?", text)
                and (text.isdigit() or type != "uint")
            ):
                self._buffer.set(inner, text + ".0" * (text.isdigit() and type != "uint") + suffix)
                return
        self._buffer.prefix(argument, f"({type})")

    def call(self, node: Node, name: str) -> None:
        arguments = node.children[1:]
        result, first = types.scalar(node.type), types.scalar(arguments[0].type) if arguments else None
        stem = name if name in MATHS else name.removesuffix("f")
        if name.startswith("__builtin_") and node.begin.spelling < 0:
            return  # It comes from one of our macros, such as INFINITY, which OpenCL has too.
        if is_collective(name):
            self._collective(node, name)
        elif match := re.fullmatch(r"(?:unsafeA|safeA|a)tomic([A-Z][A-Za-z]+)(_block|_system)?", name):
            self._atomic(node, ATOMICS[match[1]])
        elif stem in MATHS or name in ("min", "max", "abs"):
            is_real = not types.is_integer(result) or stem in MATHS
            type = result if not types.is_integer(result) or not is_real else "float" if first == "float" else "double"
            self._built_in(
                node, stem if stem in MATHS else "f" * is_real + name, [type] * (1 if stem in ("ldexp", "frexp") else 3)
            )
        elif name in ("__mul24", "__umul24"):
            why = f"`{name}` drops the top 8 bits of its arguments, which OpenCL's `mul24` need not do"
            self._rename(node, self._helpers.need(f"{name.removeprefix('__')}_low"), why=why)
        elif name in RENAMED:
            self._built_in(node, RENAMED[name], [types.scalar(argument.type) for argument in arguments])
        elif match := re.fullmatch(r"__(?:float|double|u?int|u?ll)2(float|double|u?int|u?ll)_(r[nzud])", name):
            saturated = "_sat" * types.is_integer(result)
            self._built_in(node, f"convert_{result}{saturated}_{ROUNDINGS[match[2]]}", [first])
        elif re.fullmatch(r"__ld(g|ca|cg|cs|lu|cv)", name):
            self._buffer.set(node.children[0].bare, "*", in_definition=True)
            self._buffer.wrap(node, "(", ")")
            self._draft.info("intrinsic", f"`{name}` only chose a cache, so this is a plain load", node.begin.expansion)
        elif name.startswith("make_"):
            self._vector(node, name.removeprefix("make_").replace("longlong", "long"))
        elif name.startswith("__threadfence"):
            self._buffer.set(node, "mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)", in_definition=True)
            if name != "__threadfence_block":
                message = "OpenCL 1.2 orders memory within a work-group only; most devices do so across groups too"
                self._draft.warn("fence", message, node.begin.expansion, "pass data between groups in a second launch")
        elif name == "assert":
            self._helpers.need(name)
            message = "an OpenCL kernel cannot stop its launch, so a failed `assert` only prints"
            self._draft.warn("assert", message, node.begin.expansion)
        elif name == "printf":
            self._printf(arguments[0].bare)
        elif not name.startswith("primitive_") or not self._primitive(node, name):
            self._helper(node, name, result or first)

    def _rename(self, node: Node, name: str, code: str = "intrinsic", why: str = "") -> None:
        callee = node.children[0].bare
        if callee.target and callee.target.name != name:
            self._buffer.set(callee, name, in_definition=True)
            self._draft.info(code, why or f"`{callee.target.name}` is `{name}` in OpenCL C", node.begin.expansion)

    def _built_in(self, node: Node, name: str, wanted: list[str | None]) -> None:
        for argument, type in zip(node.children[1:], wanted, strict=False):
            self.cast(argument, None if "*" in argument.type else type)
        self._rename(node, name)
        result = types.scalar(node.type)
        if name == "abs" or (name in ("popcount", "clz") and result != wanted[0]):
            self._buffer.prefix(node, f"({result})")

    def _shapes(self, node: Node) -> list[str]:
        pointers = [child for child in node.children[1:] if "*" in child.type]
        return [padded(self._spaces.value(pointer, self._instance), 1)[0] for pointer in pointers]

    def _helper(self, node: Node, name: str, type: str | None) -> None:
        """One with a section of its own, or one that serves both `float` and `double`."""
        offset = node.begin.expansion
        for pattern, (code, message, help) in _IMPOSSIBLE.items():
            if re.fullmatch(pattern, name):
                self._draft.manual(code, message, offset, help)
                return
        if node.type == "void" and len(node.children) > 1:
            type = types.scalar(types.parse(node.children[1].type).base)
        stem, spaces = name.removeprefix("__"), "".join(f"_{space}" for space in self._shapes(node))
        candidates = f"{stem}{spaces}", f"{stem}_{type}{spaces}", f"{stem.removesuffix('f')}_{type}{spaces}"
        if found := next(filter(self._helpers.has, candidates), None):
            found = self._helpers.need(found, sign="-" * ("sub" in name), f="f" * (type == "float"))
            self._rename(node, found, why=f"OpenCL C has no `{name}`, so the port brings its own")
        else:
            self._draft.manual(
                "no-twin", f"OpenCL C has no `{name}`", offset, "write it out with the functions that it has"
            )

    def _primitive(self, node: Node, name: str) -> bool:
        """What helpers/half.cu is written in terms of."""
        self._buffer.set(node.children[0].bare, self._helpers.need(name.removeprefix("primitive_")))
        return True

    def _atomic(self, node: Node, operation: str) -> None:
        type, [space, *_] = types.scalar(node.type) or "", self._shapes(node)
        if types.SIZES.get(type) == 8:
            self._helpers.need("int64_atomics")
        if (type in ("int", "uint", "long", "ulong") and "wrap" not in operation) or (type, operation) == (
            "float",
            "xchg",
        ):
            name = f"{'atom' if 'long' in type else 'atomic'}_{operation}"
            for argument in node.children[2:]:
                self.cast(argument, type)
            self._rename(node, name, "atomic")
        elif self._helpers.has(name := f"atomic_{operation}_{type}_{space}"):
            bits = (
                {"Bits": "ulong", "swap": "atom_cmpxchg"}
                if type == "double"
                else {"Bits": "uint", "swap": "atomic_cmpxchg"}
            )
            name = self._helpers.need(name, next=_NEXT_VALUES.get(operation), **bits)
            self._rename(
                node, name, "atomic", f"OpenCL 1.2 has no such atomic for `{type}`, so this is a compare-and-swap loop"
            )
        else:
            self._draft.manual("atomic", f"OpenCL C has no such atomic in {space} memory", node.begin.expansion)

    def _collective(self, node: Node, name: str) -> None:
        offset, arguments = (
            node.begin.expansion,
            [child for child in node.children[1:] if child.kind != "CXXDefaultArgExpr"],
        )
        in_sub_group = self._draft.is_for_opencl_2 and sub_groups.is_in_warp(name)
        if in_sub_group and name == "__syncwarp":
            self._helpers.need("sub_groups")
            self._buffer.set(node, f"sub_group_barrier({self.fences})", in_definition=True)
            self._draft.info("barrier", "`__syncwarp` is `sub_group_barrier` in OpenCL C", offset)
            return
        if name in ("__syncthreads", "__syncwarp"):
            self._buffer.set(node, f"barrier({self.fences})", in_definition=True)
            why = (
                "OpenCL has no warps, so this waits for the whole work-group"
                if name == "__syncwarp"
                else "`__syncthreads` is `barrier` in OpenCL C"
            )
            self._draft.info("barrier", why, offset)
            return
        has_mask, stem = name.endswith("_sync"), name.removeprefix("__").removesuffix("_sync").removesuffix("64")
        leading = [] if in_sub_group else [self.scratch]
        value = arguments[has_mask] if len(arguments) > has_mask else None
        type = types.scalar(node.type if warp_assumptions.SHUFFLE.fullmatch(name) or not value else value.type)
        if warp_assumptions.SHUFFLE.fullmatch(name):
            helper = f"{stem.replace('shfl', 'shuffle')}_{type}"
            if in_sub_group and len(arguments) == 3 + has_mask:
                sub_groups.check_width(self._draft, arguments[-1])
            if has_mask and in_sub_group:
                self._drop_first(node, len(arguments))
            elif has_mask:
                self._buffer.set(arguments[0], self.scratch)
                leading = []
            if len(arguments) < 3 + has_mask:
                closing = self._tokens[self._buffer.token(node, last=True)].start
                self._buffer.replace(node, closing, closing, ", warpSize")
        elif stem.startswith("syncthreads"):
            helper = stem.replace("syncthreads", "group")
        else:
            helper = f"warp_{stem}_{type}" if stem.startswith(("match", "reduce")) else f"warp_{stem}"
            helper += "".join(f"_{space}" for space in self._shapes(node))
            leading += [] if has_mask or stem == "activemask" else ["~0u"]
        if not self._helpers.has(helper):
            self._draft.manual("warp", f"`{name}` is not translated for this type", offset, "pass it a number")
            return
        scratch = _NO_SCRATCH if in_sub_group else _SCRATCH
        helper = self._helpers.need(helper, step=_REDUCTIONS.get(stem.removeprefix("reduce_")), **scratch)
        opening = self._tokens[self._tokens.opener(self._buffer.token(node, last=True))].end
        self._buffer.append(node, opening, ", ".join(leading + [""] * bool(arguments and leading)))
        why = "OpenCL 1.2 has no warps, so groups of 32 work-items do this through local memory"
        if self._draft.is_for_opencl_2:
            why = "each run of 32 work-items in a sub-group does this" if in_sub_group else "it counts in local memory"
        self._rename(node, helper, "warp", why)
        if node.type.count("long") and warp_assumptions.BALLOT.fullmatch(name):
            self._buffer.prefix(node, "(ulong)")

    def _drop_first(self, call: Node, count: int) -> None:
        """Of its `count` arguments."""
        written = self._tokens.arguments(self._tokens.opener(self._buffer.token(call, last=True)))
        if len(written) != count:
            raise InMacro(call, *call.children[1:])
        self._buffer.replace(call, written[0][0].start, written[1][0].start, "")

    def _vector(self, node: Node, name: str) -> None:
        vector = types.native_vector(name)
        if vector is None:
            self._helper(node, f"make_{name}", None)
        elif vector.count in (1, 3):
            closing = self._tokens[self._buffer.token(node, last=True)]
            opening = self._tokens[self._tokens.opener(self._tokens.index(closing.start))]
            self._buffer.replace(node, self._buffer.span(node.children[0].bare, True)[0], opening.end, f"({name}){{")
            self._buffer.replace(node, closing.start, closing.end, "}")
        else:
            self._rename(node, f"({name})", "vector-type")

    def operator(self, node: Node, sign: str) -> None:
        """One of HIP's, on a vector type."""
        operands = node.children[1:]
        vector = next(filter(None, (types.native_vector(types.parse(operand.type).base) for operand in operands)), None)
        if vector is None or sign == "=":
            return
        element = vector.element.replace("longlong", "long")
        if sign == "[]":
            space = padded(self._spaces.place(operands[0], self._instance), 1)[0]
            self._buffer.wrap(operands[0], f"((__{space} {element}*)&", ")")
        elif vector.count == 3:
            texts = [self._buffer.text(operand, node) for operand in operands]
            wide = [
                f"{self._helpers.need(f'unpack_{element}3')}({text})"
                if not types.scalar(operand.type)
                else f"({element})({text})"
                for operand, text in zip(operands, texts, strict=True)
            ]
            plain = sign if sign in ("==", "!=") else sign.removesuffix("=")
            value = f" {plain} ".join(wide) if len(wide) > 1 else sign + wide[0]
            packer = {"==": "all", "!=": "any"}.get(sign) or self._helpers.need(f"pack_{element}3")
            if sign in ("++", "--") or (
                plain != sign
                and any(
                    descendant["opcode"] in ("++", "--") or descendant.kind == "CallExpr"
                    for descendant in operands[0].walk()
                )
            ):
                self._draft.manual(
                    "vector-operator", f"this `{sign}` is not translated", node.begin.expansion, "work on the members"
                )
            self._buffer.set(node, f"{texts[0]} = " * (plain != sign) + f"{packer}({value})")
        else:
            for operand in (operand for operand in operands if types.scalar(operand.type) and sign not in ("++", "--")):
                self.cast(operand, element)
            if sign in ("==", "!="):
                self._buffer.wrap(node, "all(" if sign == "==" else "any(", ")")

    def _printf(self, format: Node) -> None:
        if format.kind == "StringLiteral" and re.search(
            pattern := r"(%%)|(%[-+ #0-9.*]*)(?:ll|z|j|t)([diuoxX])|(%[-+ #0-9.*]*)l([feg])", format["value"]
        ):
            start, end = self._buffer.span(format, in_definition=True)
            text = re.sub(
                pattern, lambda m: m[1] or (f"{m[2]}l{m[3]}" if m[2] else m[4] + m[5]), self._draft.text[start:end]
            )
            self._buffer.set(format, text, in_definition=True)

    def saturate(self, cast: Node) -> None:
        """C leaves it open what a negative number becomes as an unsigned one. GPUs give 0, and kernels count on it."""
        type, [value] = types.scalar(cast.type), cast.children
        names = (self._tree.named(descendant) for descendant in value.walk() if descendant.target)
        varies = any(not node or (node.kind.endswith("VarDecl") and space_of(node) != "constant") for node in names)
        if type in ("uint", "ulong") and varies:
            bare = value.kind != "ParenExpr" or value.begin.in_macro
            self._buffer.wrap(value, f"convert_{type}_sat" + "(" * bare, ")" * bare)
            message = f"`convert_{type}_sat` turns a negative number into 0, as the cast does on a GPU"
            self._draft.info("conversion", message, value.begin.expansion)

    def condition(self, test: Node) -> None:
        """OpenCL takes no floating-point value before a `?`."""
        if types.scalar(test.bare.type) in ("float", "double"):
            self._buffer.wrap(test, *(("", " != 0") if is_tight(test) else ("(", ") != 0")))


def _past_arithmetic(node: Node) -> Node:
    return next(user for user in node.ancestors() if user.bare is user and not user.kind.endswith("Operator"))


def _member(node: Node) -> tuple[str, str]:
    inner = node.bare
    owner = inner.children[0].bare.target if inner.kind == "MemberExpr" else None
    return (owner.name, inner.name) if owner and owner.name in INDICES and owner.type.startswith("const ") else ("", "")


def _global(node: Node) -> tuple[str, str]:
    """OpenCL's function for the node, and the axis."""
    if node.kind == "MemberExpr":
        name, axis = _member(node)
        return INDICES.get(name, ""), axis
    if node.kind != "BinaryOperator" or node.begin.in_macro != node.end.in_macro:
        return "", ""
    left, right = sorted(node.children, key=lambda child: child.bare.kind)
    (one, axis), (other, other_axis) = sorted(map(_member, node.children))
    if node["opcode"] == "*" and axis == other_axis and (one, other) == ("blockDim", "gridDim"):
        return "get_global_size", axis
    factors = sorted(map(_member, left.bare.children)) if left.bare["opcode"] == "*" else []
    is_sum = node["opcode"] == "+" and other == "threadIdx"
    if is_sum and factors == [("blockDim", other_axis), ("blockIdx", other_axis)]:
        return "get_global_id", _member(right)[1]
    return "", ""


def _spelled(function: str, axis: str) -> str:
    whole = {"get_global_id": "blockIdx.@ * blockDim.@ + threadIdx.@", "get_global_size": "gridDim.@ * blockDim.@"}
    return (whole | {new: f"{old}.@" for old, new in INDICES.items()})[function].replace("@", axis)
