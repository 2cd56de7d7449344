"""Lowers C++'s names, members and references to C. `calls`, `values`, `declarations` and `bodies` build on it."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from nbgpu.porting import edit_buffer, types, understood
from nbgpu.porting.edit_buffer import Editor
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl.catalog import FUNCTIONS, Catalog, Entity, Unresolved
from nbgpu.porting.to_opencl.dispatch import Dispatch, is_retyped
from nbgpu.porting.to_opencl.references import References

if TYPE_CHECKING:
    from typing_extensions import Self

INDICES = ("threadIdx", "blockIdx", "blockDim", "gridDim")
CONSTRUCTIONS = ("CXXConstructExpr", "CXXTemporaryObjectExpr")
CONSTRUCTING = Node({"kind": "CXXConstructorDecl"})
"""Stands for the constructor in which a field's default value is worked out."""
_CPP_WORDS = {"auto", "decltype", "typename", "template", "constexpr", "class", "enum", "mutable", "<", "::", "&", "&&"}
_NO_TRANSLATION = {
    "CXXNewExpr": ("heap", "OpenCL C has no heap", "use an array of fixed size, or a buffer"),
    "CXXDeleteExpr": ("heap", "OpenCL C has no heap", "use an array of fixed size, or a buffer"),
    "GCCAsmStmt": ("inline-assembly", "OpenCL C has no inline assembly", "write it in C, with the built-ins"),
    "CUDAKernelCallExpr": ("launch", "in OpenCL 1.2 a kernel cannot launch another", "launch it from the host"),
    "DecompositionDecl": ("c++", "structured bindings are not translated", "declare each variable by itself"),
    "CXXFoldExpr": ("c++", "parameter packs are not translated", "write a function for each number of arguments"),
}  # fmt: skip
_NO_NUMBER = "OpenCL C has no pointers to functions or members, and this one cannot be made a number"


class LoweringContext(NamedTuple):
    """What is known of all of the source."""

    editor: Editor
    catalog: Catalog
    references: References
    dispatch: Dispatch
    settable: Collection[str]
    """The variables that the host sets."""
    implicit: dict[str, Entity | None]
    """The functions that stand for implicit constructors and assignments, by the ids of those."""


class ExpressionLowering:
    """Edits one entity. A node in `pointers` now reads as a pointer to its value, until its user deals with that."""

    def __init__(self, whole: LoweringContext, entity: Entity, root: Node | None = None) -> None:
        """`root` is the part to edit, if that is not all of the entity."""
        self.whole, self.entity, editor = whole, entity, whole.editor
        self.editor, self.draft, self.tokens, self.tree = editor, editor.draft, editor.tokens, editor.tree
        self.catalog, self.references, self.dispatch = whole.catalog, whole.references, whole.dispatch
        self.buffer = editor.buffer(root or entity.node)
        self.needs: list[Entity] = []
        self.pointers: set[Node] = set()
        self.composed: dict[Node, str] = {}
        """The text of nodes that have no place of their own in the source."""
        self.self_name = "self" if "self" not in self.tokens.places else "self_object"
        scopes = (child for node in (entity.node, *entity.node.ancestors()) for child in node.children)
        self.template_words = {node.name for node in scopes if node.kind.endswith("ParmDecl") and node.name}
        self.template_words |= self._declared_by_template(entity.node)

    def _declared_by_template(self, node: Node) -> set[str]:
        """A partial specialisation, or a method outside its class, has template parameters of its own."""
        start = node.place.expansion
        homes = (
            [home for home in self.catalog.homes if home.begin.expansion <= start <= home.end.expansion]
            if self.entity.is_instance
            else []
        )
        tokens, found = self.tokens, set()
        for index in (tokens.index(home.begin.expansion) for home in homes):
            while tokens[index].text not in ("{", "(", ";", ""):
                if (
                    tokens[index].kind == "name"
                    and tokens[index + 1].text in (",", ">", "=")
                    and tokens[index - 1].kind == "name"
                ):
                    found.add(tokens[index].text)
                index += 1
        return found - {"int", "long", "char", "short"}

    def visit(self, node: Node) -> None:
        if not understood.is_code(node):
            return
        if node.kind in _NO_TRANSLATION:
            code, message, help = _NO_TRANSLATION[node.kind]
            self.draft.manual(code, message, node.begin.expansion, help)
            return
        if not is_retyped(node) and not understood.TO_OPENCL.accepts(node, self.draft):
            return
        handler = getattr(self, f"_{node.kind}", None)
        with self.editor.attempt():
            try:
                if is_retyped(node):
                    raise Unresolved("void (*)()")
                (handler or self.plain)(node)
            except Unresolved as error:
                type = types.parse(str(error))
                is_function = type.is_function or type.is_function_pointer or "::*" in str(error)
                message = _NO_NUMBER if is_function else f"C has no name for `{error}`"
                help = (
                    "choose the function with a `switch` or a template"
                    if is_function
                    else "use a plain struct or array"
                )
                self.draft.manual("function-pointer" if is_function else "c++", message, node.begin.expansion, help)

    def plain(self, node: Node) -> None:
        for child in node.children:
            self.visit(child)
            is_discarded = (
                node.kind.endswith("Stmt")
                and child.bare.kind.endswith("CallExpr")
                and child["valueCategory"] == "lvalue"
            )
            if not is_discarded:
                self.as_value(child)

    def as_value(self, node: Node) -> None:
        if node in self.pointers:
            self.pointers.remove(node)
            outer = edit_buffer.is_postfix_operand(node)
            self.around(node, "(" * outer + "*", ")" * outer)

    def as_address(self, node: Node) -> None:
        inner = node.bare
        if node in self.pointers:
            self.pointers.remove(node)
        elif (
            any(wrapper.kind == "MaterializeTemporaryExpr" for wrapper in _wrappers(node))
            or inner["valueCategory"] == "prvalue"
        ):
            self.around(node, f"({self.type_of(node)._replace(qualifiers=()).declare()}[]){{", "}")
        elif inner.kind == "UnaryOperator" and inner["opcode"] == "*" and not inner.begin.in_macro:
            self.buffer.replace(inner, inner.begin.spelling, inner.begin.spelling + 1, "")
        else:
            self.around(node, *(("&", "") if edit_buffer.is_tight(node) else ("&(", ")")))

    def around(self, node: Node, prefix: str, suffix: str) -> None:
        if node in self.composed:
            self.composed[node] = prefix + self.composed[node] + suffix
        else:
            self.buffer.wrap(node, prefix, suffix)

    def text(self, node: Node, within: Node | None = None) -> str:
        return self.composed[node] if node in self.composed else self.buffer.text(node, within)

    def value_text(self, node: Node, within: Node | None = None, declared: Node | None = None) -> str:
        """The node as the initial value of `declared`."""
        self.visit(node)
        (self.as_address if declared and self.references.is_pointer(declared) else self.as_value)(node)
        return self.text(node, within)

    def type_of(self, node: Node, described: dict[str, str] | None = None) -> types.Type:
        described = described or node["type"]
        written, plain = described["qualType"], described.get("desugaredQualType")
        if self.catalog.is_ambiguous(written):
            type = types.parse(written)
            if not plain and node.kind == "VarDecl" and node.value and not type.declarator.strip("& "):
                plain = " ".join([*type.qualifiers, node.value.type, type.declarator])
            written = plain or written
        try:
            return self.catalog.resolve(written, self.entity)
        except Unresolved:
            return self.catalog.resolve(plain or written, self.entity)

    def is_cpp(self, first: int, last: int) -> bool:
        """Whether a type that is written in these tokens has to be written anew."""
        words = self.tokens.words(self.tokens.items[first:last])
        return bool(words & _CPP_WORDS or words & self.template_words or words & self.catalog.changed_types)

    def explain(self, node: Node, message: str) -> None:
        self.draft.info("c++", message, node.place.expansion if node.place.expansion >= 0 else node.begin.expansion)

    def _pass_on(self, node: Node, child: Node) -> None:
        if child in self.pointers:
            self.pointers.remove(child)
            self.pointers.add(node)
        if child in self.composed:
            self.composed[node] = self.composed.pop(child)

    def _ParenExpr(self, node: Node) -> None:
        self.visit(node.children[-1])
        self._pass_on(node, node.children[-1])

    _ExprWithCleanups = _MaterializeTemporaryExpr = _CXXBindTemporaryExpr = _ConstantExpr = _ParenExpr

    def _ImplicitCastExpr(self, node: Node) -> None:
        kind, [child] = node["castKind"], node.children
        self.visit(child)
        if kind.startswith("NullTo") and types.parse(node.type).is_function_pointer and child not in self.composed:
            self.buffer.set(child, "0")
        elif kind.endswith("DerivedToBase") and "__nbgpu" in node.type:
            pass  # HIP's vector types have their members in a base class.
        elif kind.endswith("DerivedToBase"):
            is_pointer = types.parse(node.type).pointers > 0
            if is_pointer:
                self.as_value(child)
            path = ".".join(["base"] * len(node["path"]))
            is_indirect = is_pointer or child in self.pointers
            self.pointers.discard(child)
            if (child.bare.kind == "UnaryOperator" and child.kind != "ParenExpr") or not edit_buffer.is_tight(child):
                self.around(child, "(", ")")
            self.around(child, "(&" * is_pointer, ("->" if is_indirect else ".") + path + ")" * is_pointer)
        elif kind != "NoOp" and not (kind == "UserDefinedConversion" and node["valueCategory"] == "lvalue"):
            self.as_value(child)
        self._pass_on(node, child)

    def _ConditionalOperator(self, node: Node) -> None:
        for child in node.children:
            self.visit(child)
        self.as_value(node.children[0])
        is_read = node["valueCategory"] != "lvalue" or any(
            holder["castKind"] == "LValueToRValue" for holder in _holders(node)
        )
        is_read |= node.user.kind in CONSTRUCTIONS or types.parse(node.type).is_function
        is_read |= node.user.kind == "ReturnStmt" and not self.references.returns_pointer(self.entity)
        for arm in node.children[1:]:
            (self.as_value if is_read else self.as_address)(arm)
        if not is_read:
            self.buffer.wrap(node, "(", ")")
            self.pointers.add(node)

    def _UnaryOperator(self, node: Node) -> None:
        self.visit(child := node.children[0])
        if node["opcode"] in ("&", "*") and any(types.parse(other.type).is_function for other in (node, child)):
            self.buffer.set(node, self.text(child, node))
        elif node["opcode"] == "&" and child in self.pointers and not node.begin.in_macro:
            self.buffer.replace(node, node.begin.spelling, node.begin.spelling + 1, "")
        else:
            self.as_value(child)

    def _CXXNullPtrLiteralExpr(self, node: Node) -> None:
        if node.begin.spelling >= 0:
            self.buffer.set(node, "0", in_definition=True)

    def _SubstNonTypeTemplateParmExpr(self, node: Node) -> None:
        literal = next((descendant for descendant in node.children[-1].walk() if descendant["value"] is not None), None)
        if literal is None:
            raise Unresolved(node.type)
        suffix = {"uint": "u", "long": "l", "ulong": "ul"}.get(types.scalar(node.type) or "", "")
        text = str(literal["value"]).lower() + suffix
        self.buffer.set(node, f"({text})" if text.startswith("-") else text)

    def variable(self, target: Node) -> tuple[str, bool]:
        """How a local variable is reached from here, and whether that gives a pointer to it."""
        owner, declared = self.entity.owner, self.tree.by_id.get(target.id)
        key = target.id if declared else f"={target.name}"  # The tree lacks a variable that a capture declares.
        if owner and (capture := owner.captures.get(key) or owner.captures.get(target.id)):
            return f"{self.self_name}->{capture[0]}", "&" in capture[1].type
        return self.catalog.names.get(target.id, target.name), bool(declared and self.references.is_pointer(declared))

    def _DeclRefExpr(self, node: Node) -> None:
        target, declared = node.target, self.tree.named(node)
        assert target is not None
        if target.kind in FUNCTIONS:
            self.buffer.set(node, number := self.dispatch.number(node))
            self.needs += filter(None, [self.dispatch.numbers])
            message = f"OpenCL C has no pointers to functions, so the number `{number}` stands for this one"
            self.draft.info("function-pointer", message, node.begin.expansion)
            return
        if target.name in INDICES and not declared and node.user.kind != "MemberExpr":
            self.buffer.set(node, f"make_uint3({', '.join(f'{target.name}.{axis}' for axis in 'xyz')})")
            return
        name, is_pointer = self.variable(target)
        if entity := self.catalog.entity(node):
            self.needs.append(entity)
        elif declared and declared.kind == "VarDecl" and "->" not in name and self._is_outer_constant(declared):
            name = self._borrowed(declared)
        if target.kind == "EnumConstantDecl" and (type := self.catalog.enumerator_type(target)):
            name = f"(({type}){name})"
        if name != target.name or (declared and node.begin != node.end):
            self.buffer.set(node, name, in_definition=True)
        if is_pointer:
            self.pointers.add(node)

    def _is_outer_constant(self, declared: Node) -> bool:
        """A lambda may read a constant of the function around it without capturing it."""
        return declared.value is not None and self.entity.node not in declared.ancestors()

    def _borrowed(self, declared: Node) -> str:
        """The value of a constant that is declared elsewhere, in the constant's own type."""
        assert declared.value is not None
        text, type = self._text_from(declared, declared.value, self.entity.owner), types.scalar(declared.type)
        is_converted = type and types.scalar(declared.value.bare.type) != type
        return (
            f"(({self.type_of(declared)._replace(qualifiers=()).declare()})({text}))" if is_converted else f"({text})"
        )

    def nested(self, holder: Node, owner: Entity | None, root: Node | None = None) -> Self:
        return type(self)(self.whole, Entity(holder, self.entity.home, owner), root)

    def _text_from(self, holder: Node, value: Node, owner: Entity | None) -> str:
        """Lowers a value that is written outside this entity, in a buffer of its own."""
        other = self.nested(holder, owner)
        text = other.value_text(value)
        self.needs += other.needs
        return text

    def _CXXDefaultArgExpr(self, node: Node) -> None:
        self.composed[node] = ""
        if node.children and node.children[0].begin.expansion < 0:  # A library's, such as dim3's.
            self.composed[node] = str(
                next((descendant["value"] for descendant in node.walk() if descendant["value"]), 0)
            )
        elif node.children:
            self.composed[node] = self._text_from(node, node.children[0], self.entity.owner)

    def _CXXDefaultInitExpr(self, node: Node) -> None:
        if not any(descendant.kind == "CXXThisExpr" for descendant in node.walk()):
            self._CXXDefaultArgExpr(node)
        elif node.user.kind == "CXXCtorInitializer":
            inner = self.nested(CONSTRUCTING, self.entity.owner, node)
            self.composed[node] = inner.value_text(node.children[0])
            self.needs += inner.needs
        else:
            self.composed[node] = "0"
            message = "a field that this list leaves out gets its value from other fields, which C cannot say"
            self.draft.manual("c++", message, node.user.begin.expansion, "give every field a value in the list")

    def _ImplicitValueInitExpr(self, node: Node) -> None:
        is_number = types.scalar(node.type) or types.parse(node.type).declarator.startswith("*")
        self.composed[node] = "0" if is_number else self.zeros(node)

    def zeros(self, node: Node) -> str:
        type = self.type_of(node)
        vector = None if type.declarator else types.native_vector(type.base)
        return f"make_{vector.name}({', '.join('0' * vector.count)})" if vector else "{0}"

    def _CXXScalarValueInitExpr(self, node: Node) -> None:
        self.buffer.set(node, f"({self.type_of(node).declare()})0")

    def this(self) -> str:
        owner = self.entity.owner
        if owner and "this" in owner.captures:
            return f"{self.self_name}->outer"
        return f"(&{self.self_name})" if self.entity.node.kind == "CXXConstructorDecl" else self.self_name

    def _CXXThisExpr(self, node: Node) -> None:
        if node["implicit"]:
            self.composed[node] = self.this()
        else:
            self.buffer.set(node, self.this())

    def _MemberExpr(self, node: Node) -> None:
        [base], declared = node.children, self.tree.named(node)
        if declared and declared.kind != "FieldDecl":
            if declared.kind in FUNCTIONS:
                raise Unresolved("void (*)()")
            self.needs += filter(None, [self.catalog.entities.get(declared.id)])
            self.buffer.set(node, self.catalog.names.get(declared.id, node.name))
            return
        self.visit(base)
        if not node.name:  # An anonymous union or struct, which C has too.
            self._pass_on(node, base)
            return
        is_arrow = any(
            child["isArrow"]
            for child in (node, base.bare)
            if child is node or (child.kind == "MemberExpr" and not child.name)
        )
        if is_arrow:
            self.as_value(base)
        if base in self.composed:
            is_arrow = is_arrow or base in self.pointers
            owner = self.composed.pop(base) + ("->" if is_arrow else ".")
            self.buffer.set(node, re.sub(r"^\(&([\w.>-]+)\)->", r"\1.", owner) + node.name)
        elif base in self.pointers and not (node.end.in_macro or node.begin.in_macro):
            dot = self.tokens.before(node.end.spelling)
            self.buffer.replace(node, dot.start, dot.end, "->")
        else:
            self.as_value(base)
        if declared and self.references.is_pointer(declared):
            self.pointers.add(node)


def _wrappers(node: Node) -> list[Node]:
    is_written = node.bare is node and not (node.kind == "CXXDefaultArgExpr" and node.children)
    return [] if is_written else [node, *_wrappers(node.children[-1])]


def _holders(node: Node) -> list[Node]:
    """What the compiler put between the node and its user."""
    parent = node.parent
    return (
        [parent, *_holders(parent)]
        if parent and (parent.bare is node.bare or parent.kind == "ConditionalOperator")
        else []
    )
