"""Edits OpenCL C's calls, and the conversions that C makes and C++ does not."""

from __future__ import annotations

import functools
import re

from nbgpu.porting import types, understood, widths
from nbgpu.porting.edit_buffer import EditBuffer, Editor, is_tight
from nbgpu.porting.from_opencl import vectors, version_2
from nbgpu.porting.from_opencl.builtins import ATOMICS, INDICES, OpenClBuiltins, Unknown
from nbgpu.porting.from_opencl.vectors import SCALARS, Vectors
from nbgpu.porting.library import Helpers
from nbgpu.porting.syntax import Node

_PLAIN_VALUES = ("DeclRefExpr", "ArraySubscriptExpr", "MemberExpr", "ExtVectorElementExpr", "FloatingLiteral")
_BRANCHES = ("IfStmt", "ForStmt", "WhileStmt", "DoStmt", "SwitchStmt", "ConditionalOperator")
_VECTOR_FORMAT = re.compile(r"%%|%([-+ #0-9.]*)(?:v(\d+))?(hh|hl|h|l)?([a-zA-Z])")


class ExpressionEditor:
    def __init__(self, editor: Editor, buffer: EditBuffer, helpers: Helpers, target: str) -> None:
        self.editor, self.buffer, self.helpers = editor, buffer, helpers
        self.draft, self.tokens, self.tree = editor.draft, editor.tokens, editor.tree
        self.vectors = Vectors(helpers, target)
        self._builtins = OpenClBuiltins(helpers, self.vectors)
        self.renamed: dict[str, str] = {}
        """Kernels that are called as functions, with the names of their copies."""

    def visit(self, node: Node) -> None:
        if not understood.is_code(node) or not understood.FROM_OPENCL.accepts(node, self.draft):
            return
        if node.kind == "UnaryExprOrTypeTraitExpr" and self._size_of_number(node):
            return
        for child in node.children:
            self.visit(child)
        if (handler := getattr(self, f"_{node.kind}", None)) and node.begin.expansion >= 0:
            with self.editor.attempt():
                handler(node)

    def _size_of_number(self, node: Node) -> bool:
        """A comparison, a character or a choice of two small numbers is an `int` in C, and smaller in C++."""
        operand = node.children[0] if node.children and not node["argType"] else None
        type = types.scalar(operand.type) if operand and operand["valueCategory"] == "prvalue" else None
        if type and node.name == "sizeof":
            with self.editor.attempt():
                self.buffer.set(node, f"sizeof({SCALARS[type]})")
        return type is not None

    def _is_enum(self, text: str) -> bool:
        type = types.parse(text)
        return not type.declarator and ("enum " in text or type.base in self._enum_aliases)

    @functools.cached_property
    def _enum_aliases(self) -> set[str]:
        aliases = (node for node in self.tree.by_id.values() if node.kind == "TypedefDecl")
        return {node.name for node in aliases if node.written_type.startswith("enum ")}

    def count_enum(self, node: Node) -> None:
        """C++ has no `++` or `+=` for an enum, so they work on the number that it is kept as."""
        place = node.children[0]
        if self._is_enum(place.type):
            kept = node["computeLHSType"]["qualType"] if node["computeLHSType"] else "int"
            self.buffer.wrap(place, f"(({'unsigned' if 'unsigned' in kept else 'int'}&)(", "))")

    def _CallExpr(self, node: Node) -> None:
        callee, arguments = node.children[0].bare, node.children[1:]
        name, declared, offset = (
            callee.target.name if callee.target else "",
            self.tree.named(callee),
            node.begin.expansion,
        )
        if name.startswith("__builtin_") and node.begin.spelling < 0:
            return  # It comes from one of our macros, such as INFINITY.
        if declared:
            if name in self.renamed:
                self.buffer.set(callee, self.renamed[name], in_definition=True)
        elif name in INDICES:
            self._index(node, name, arguments[0].bare)
        elif (name in ("barrier", "work_group_barrier") and len(arguments) == 1) or name.endswith("mem_fence"):
            new = "__syncthreads" if name.endswith("barrier") else "__threadfence"
            self.buffer.set(node, f"{new}()", in_definition=True)
            self.draft.info("barrier", f"`{name}` is `{new}`, which covers both shared and global memory", offset)
        elif name == "get_work_dim":
            self.helpers.need(name)
            message = (
                "a launch does not know its number of dimensions, so this counts those that have more than one thread"
            )
            self.draft.warn("work-dim", message, offset, "pass the number as an argument")
        elif name.startswith("as_"):
            if (given := types.scalar(arguments[0].type)) and arguments[0].bare.kind not in _PLAIN_VALUES:
                self.buffer.prefix(arguments[0], f"({SCALARS[given]})")  # In C++ a comparison is a `bool`, of one byte.
        elif name == "printf":
            self._printf(node, arguments)
        elif version_2.has(name):
            self._built_in(node, callee, name)
            if version_2.AMONG_ACTIVE_LANES.fullmatch(name) and self.vectors.target == "cuda":
                self._rejoin_lanes(node, name)
        elif match := re.fullmatch(r"atom(?:ic)?_(\w+)", name):
            self._atomic(node, callee, match[1])
        else:
            self._built_in(node, callee, name)

    def _built_in(self, node: Node, callee: Node, name: str) -> None:
        arguments = node.children[1:]
        try:
            new = self._builtins.function(name, node.type, [argument.type for argument in arguments])
        except (Unknown, KeyError):
            help = "write it out with the functions that there are"
            self.draft.manual("no-twin", f"`{name}` is not translated for these types", node.begin.expansion, help)
            return
        is_overloaded = new == name or not new.endswith("f")
        for argument in arguments if is_overloaded and not new.startswith("(") and not name.startswith("v") else ():
            wanted, inner = types.scalar(argument.type), argument.bare
            is_size = "size_t" in inner.written_type or inner.kind == "UnaryExprOrTypeTraitExpr"
            is_size |= "long" in inner.type and any(
                descendant.target and descendant.target.name in INDICES for descendant in inner.walk()
            )
            if wanted and (
                types.scalar(inner.type) != wanted or is_size or (types.SIZES[wanted] < 4 and inner.kind == "CallExpr")
            ):
                self.buffer.prefix(argument, f"({SCALARS[wanted]})")
        if new != name:
            self.buffer.set(callee, new, in_definition=True)
        why = (
            f"`{name}` is `{new}` here"
            if new != name
            else f"there is no such `{name}` here, so the port brings its own"
        )
        if new != name or not (
            name in ("min", "max", "isnan", "isinf", "isfinite", "signbit") or types.scalar(node.type) == "double"
        ):
            self.draft.info("built-in", why, node.begin.expansion)

    def _rejoin_lanes(self, node: Node, name: str) -> None:
        """On NVIDIA's GPUs, lanes that have parted need not be together again unless they are told to."""
        around = list(node.ancestors())
        is_in_kernel = any(child.kind.endswith("KernelAttr") for outer in around for child in outer.children)
        if is_in_kernel and not any(outer.kind in _BRANCHES or outer["opcode"] in ("&&", "||") for outer in around):
            self.buffer.wrap(node, "(__syncwarp(), ", ")")
        else:
            message = f"`{name}` works among `__activemask()`, which may lack lanes that take the same branch"
            self.draft.warn("warp-mask", message, node.begin.expansion, "call it where the whole sub-group does")

    def _index(self, node: Node, name: str, axis: Node) -> None:
        if axis.kind != "IntegerLiteral" or int(axis["value"]) > 2:
            choices = {f"on_{letter}": INDICES[name].replace("@", letter) for letter in "xyz"}
            self.helpers.need(name, **choices, beyond=int("size" in name or "num" in name))
            return
        text, user = INDICES[name].replace("@", "xyz"[int(axis["value"])]), node.user
        is_stored_wide = "*" in text and user.kind == "VarDecl" and "long" in user.type
        if widths.matters(node, is_narrowed=True) or is_stored_wide or self.tokens.directive_at(node.begin.spelling):
            text = f"(size_t){text}"
        is_in_brackets = node.parent is not None and any(
            ancestor.kind == "ParenExpr" and ancestor.bare is node for ancestor in node.ancestors()
        )
        is_alone = user.kind in ("VarDecl", "CallExpr", "ReturnStmt") or (
            user.children[-1].bare is node
            and (user.kind in ("ArraySubscriptExpr", "CompoundAssignOperator") or user["opcode"] == "=")
        )
        needs_brackets = (
            "*" in text and not is_in_brackets and (not is_alone or node.begin.in_macro or self._is_cast_later(node))
        )
        self.buffer.set(node, f"({text})" if needs_brackets else text, in_definition=True)
        self.draft.info("thread-index", f"`{name}({axis['value']})` is `{text}`", node.begin.expansion)

    def _is_cast_later(self, node: Node) -> bool:
        callee = node.user.children[0].bare if node.user.kind == "CallExpr" else None
        return callee is not None and not self.tree.named(callee)

    def _atomic(self, node: Node, callee: Node, operation: str) -> None:
        type, [address, *values] = types.scalar(node.type) or "", node.children[1:]
        if "long" in type:
            self.helpers.need(
                f"atom_{operation}<{type}>",
                T=SCALARS[type],
                function=f"atomic{ATOMICS[operation]}",
                sign="-" * (operation in ("sub", "dec")),
            )
            self.buffer.set(callee, f"atom_{operation}", in_definition=True)
            return
        if (
            "volatile" in types.parse(address.bare.type).qualifiers
            or types.scalar(types.parse(address.bare.type).base) != type
        ):
            self.buffer.prefix(address, f"({SCALARS[type]}*)")
        for value in (value for value in values if types.scalar(value.bare.type) != type):
            self.buffer.prefix(value, f"({SCALARS[type]})")
        if not values:
            closing = self.tokens[self.buffer.token(node, last=True)].start
            self.buffer.replace(node, closing, closing, ", 1u" if type == "uint" else ", 1")
        self.buffer.set(callee, f"atomic{ATOMICS[operation]}", in_definition=True)
        self.draft.info("atomic", f"this atomic is `atomic{ATOMICS[operation]}`", node.begin.expansion)

    def _printf(self, node: Node, arguments: list[Node]) -> None:
        """A vector is printed element by element."""
        literal, rest = arguments[0].bare, iter(arguments[1:])
        if literal.kind != "StringLiteral" or not re.search(r"%[-+ #0-9.]*(v\d|l[diouxX])", literal["value"]):
            return

        def plain(match: re.Match[str]) -> str:
            argument = next(rest, None) if match[4] else None
            length = {"hl": "", "l": "ll" * (match[4] in "diouxX" if match[4] else 0)}.get(match[3], match[3] or "")
            if argument and match[2]:
                text = self.buffer.text(argument, node)
                text = text if is_tight(argument) and argument.bare.kind != "UnaryOperator" else f"({text})"
                self.buffer.set(argument, ", ".join(f"{text}.{member}" for member in vectors.members(int(match[2]))))
            return ",".join([f"%{match[1]}{length}{match[4]}"] * int(match[2] or 1)) if match[4] else match[0]

        self.buffer.set(literal, _VECTOR_FORMAT.sub(plain, self.buffer.text(literal)))

    def _ImplicitCastExpr(self, node: Node) -> None:
        kind, [child], user = node["castKind"], node.children, node.user
        is_listed = (
            node.parent is not None
            and node.parent.kind == "InitListExpr"
            and node.parent.user.kind != "CompoundLiteralExpr"
        )
        if kind == "VectorSplat" and (vector := vectors.of(node.type)):
            if user.kind != "CStyleCastExpr" and not self._takes_scalar(user):
                self.buffer.wrap(node, f"{self.vectors.maker(vector, [child.type])}(", ")")
        elif (
            kind in ("BitCast", "AddressSpaceConversion")
            and types.parse(node.type).pointers
            and not self._is_library_argument(user)
        ):
            wanted, given = types.parse(node.type), types.parse(child.type)
            differs = (wanted.base, wanted.pointers) != (given.base, given.pointers)
            loses = {"const", "volatile"} & set(given.qualifiers) - set(wanted.qualifiers)
            if (wanted.base != "void" and differs) or loses:
                self._cast(node)
        elif kind == "NoOp" and types.parse(node.type).pointers and not self._is_library_argument(user):
            if set(types.parse(child.type).qualifiers) & {"const", "volatile"} - set(
                types.parse(node.type).qualifiers
            ) - ({"const"} if "__constant" in node.type else set()):
                self._cast(node)
        elif kind == "IntegralCast" and self._is_enum(node.type):
            if not (child.bare.target and child.bare.target.kind == "EnumConstantDecl"):
                self._cast(node)
        elif kind == "IntegralCast" and self._is_enum(child.type) and node.type == "unsigned int":
            self._cast(node)  # With no negative value, an enum is unsigned in C and becomes an `int` in C++.
        elif is_listed and kind in ("IntegralCast", "IntegralToFloating", "FloatingToIntegral", "FloatingCast"):
            literals = [descendant for descendant in child.walk() if descendant.kind.endswith("Literal")]
            is_constant = not any(
                descendant.target and descendant.target.kind != "EnumConstantDecl" for descendant in child.walk()
            )
            is_small = all(literal.kind != "IntegerLiteral" or int(literal["value"]) < 128 for literal in literals)
            if (
                not is_constant
                or kind == "FloatingToIntegral"
                or (kind == "IntegralCast" and not self._fits(node, child, is_small))
            ):
                self._cast(node)

    def _fits(self, node: Node, value: Node, is_small: bool) -> bool:
        """C++ allows no constant in braces that the type cannot hold."""
        type = types.scalar(node.type) or "int"
        if value.bare.kind == "IntegerLiteral":
            return int(value.bare["value"]) < 1 << (8 * types.SIZES[type] - (not type.startswith("u")))
        return not type.startswith("u") and (is_small or types.SIZES[type] >= 4)

    def _is_library_argument(self, user: Node) -> bool:
        return user.kind == "CallExpr" and not self.tree.named(user.children[0].bare)

    def _cast(self, node: Node) -> None:
        type = types.parse(node.written_type)
        qualifiers = tuple(
            dict.fromkeys(
                "const" if qualifier == "__constant" else qualifier
                for qualifier in type.qualifiers
                if qualifier in ("const", "volatile", "__constant")
            )
        )
        self.buffer.prefix(node, f"({type._replace(qualifiers=qualifiers if type.pointers else ()).declare()})")
        self.draft.info("c++", "C++ wants a cast where C converts without one", node.begin.expansion)

    def _takes_scalar(self, user: Node) -> bool:
        sign = (user["opcode"] or "").removesuffix("=")
        return user.kind.endswith(("BinaryOperator", "AssignOperator")) and sign in (
            "+",
            "-",
            "*",
            "/",
            "%",
            "&",
            "|",
            "^",
        )
