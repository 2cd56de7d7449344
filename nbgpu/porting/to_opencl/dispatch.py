"""OpenCL C has no pointers to functions. Each function whose address is taken gets a number, and a call through a
pointer goes to a function that chooses by that number."""

from __future__ import annotations

from typing import NamedTuple

from nbgpu.porting import types
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl.catalog import FUNCTIONS, RECORDS, VARIABLES, Catalog, Entity, Unresolved, split

_RETYPING = {"BitCast", "PointerToIntegral", "IntegralToPointer", "ReinterpretMemberPointer"}
_RETYPING |= {"BaseToDerivedMemberPointer", "DerivedToBaseMemberPointer"}


class FunctionType(NamedTuple):
    """In C's types, without typedefs. A method's first parameter is its object."""

    returned: types.Type
    parameters: tuple[types.Type, ...]


class Choice(NamedTuple):
    name: str
    number: str
    """The name of its enumerator."""
    entity: Entity | None
    """None for one of the language's own."""


class Dispatch:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._by_use: dict[Node, Choice] = {}
        self._choices: dict[FunctionType, dict[str, Choice]] = {}
        self._callers: dict[FunctionType, Entity] = {}
        for entity in list(catalog.entities.values()):
            for node in entity.node.walk() if entity.node.kind not in RECORDS or not entity.owner else ():
                if node.kind == "DeclRefExpr" and node.target and node.target.kind in FUNCTIONS and _is_value(node):
                    self._add(node, entity)
        numbers = dict.fromkeys(choice.number for choice in self._by_use.values())
        listed = ", ".join(f"{name} = {index}" for index, name in enumerate(numbers, 1))
        self.chosen = [choice.entity for choice in self._by_use.values() if choice.entity]
        home = max((entity.home for entity in self.chosen), key=catalog.homes.index, default=None)
        self.numbers = catalog.made_up("EnumDecl", "", f"enum {{ {listed} }};", [], home) if numbers else None

    def _add(self, use: Node, context: Entity) -> None:
        assert use.target is not None
        function = self._catalog.entity(use)
        is_foreign = function is None and (self._catalog.tree.named(use) is not None or "&" in use.type)
        if is_foreign or (function and function.is_kernel):
            return
        try:
            signature = self._signature(use.user.type if function and function.has_self else use.type, context)
        except Unresolved:
            return
        name, found = function.name if function else use.target.name, self._choices.setdefault(signature, {})
        if name not in found:
            found[name] = Choice(name, self._catalog.fresh(f"{name}_id"), function)
        self._by_use[use] = found[name]

    def number(self, use: Node) -> str:
        if use not in self._by_use:
            raise Unresolved(use.type)
        return self._by_use[use].number

    def caller(self, pointer: Node, context: Entity) -> tuple[Entity, Entity | None]:
        """The function that stands for a call through the pointer, and one of the user's that it may call."""
        signature = self._signature(pointer.type, context)
        choices = list(self._choices.get(signature, {}).values())
        if not choices or not self.numbers:
            raise Unresolved("void (*)()")
        functions = [choice.entity for choice in choices if choice.entity]
        if signature not in self._callers:
            alias = types.parse(pointer.written_type).base
            name = self._catalog.fresh(f"call_{alias if alias.isidentifier() else 'function'}")
            text = self._caller_text(name, signature, choices)
            self._callers[signature] = self._catalog.made_up(
                "FunctionDecl", name, text, [self.numbers, *functions], self.numbers.home
            )
        return self._callers[signature], next(iter(functions), None)

    def _caller_text(self, name: str, signature: FunctionType, choices: list[Choice]) -> str:
        taken = {choice.name for choice in choices}
        chosen, *names = (
            word + "_" * (word in taken or word in self._catalog.tree.tokens.macros)
            for word in ("function", *(f"arg{index}" for index in range(len(signature.parameters))))
        )
        declared = [f"int {chosen}", *map(types.Type.declare, signature.parameters, names)]
        start = "return " * (signature.returned != types.parse("void"))
        calls = [f"{start}{choice.name}({', '.join(names)});" for choice in choices]
        rows = [f"if ({chosen} == {choice.number}) {call}" for choice, call in zip(choices[:-1], calls, strict=False)]
        body = "\n    else ".join([*rows, calls[-1]])
        return f"__device__ {signature.returned.declare(name)}({', '.join(declared)}) {{\n    {body}\n}}"

    def _signature(self, text: str, context: Entity) -> FunctionType:
        returned, owner, listed, qualifiers = types.function_parts(text)
        given = [part for part in split(listed, ",") if part.strip() not in ("", "void")]
        own = [f"{'const ' * ('const' in qualifiers)}{owner} *"] if owner else []
        return FunctionType(
            self._plain(returned, context), tuple(self._plain(parameter, context) for parameter in own + given)
        )

    def _plain(self, text: str, context: Entity) -> types.Type:
        """One spelling for each type, or a function could be missed among the choices."""
        type = self._catalog.resolve(text.strip(), context, through_aliases=True)
        name = types.scalar(type.base)
        is_known = name or type.base == "void" or types.native_vector(type.base) or self._catalog.find(type.base)
        if not is_known and type.base not in self._catalog.names.values():
            raise Unresolved(text)
        declarator = type.declarator.replace(" ", "").replace("__restrict", "").removesuffix("const")
        base = types.C_NAMES.get(name, name) if name and name != "char" else type.base
        return types.Type(base, tuple(sorted(type.qualifiers)) if declarator else (), declarator)

    def is_in(self, text: str, context: Entity, seen: frozenset[Entity] = frozenset()) -> bool:
        """Whether a type has a pointer to a function anywhere in it, or behind its pointers."""
        type = types.parse(text)
        found = None if type.is_function_pointer else self._catalog.find(type.base, context)
        if found is None or found in seen:
            return type.is_function_pointer
        node = found.node
        parts = (
            [descendant.type for descendant in node.walk() if descendant.kind == "FieldDecl"]
            if node.kind in RECORDS
            else [node.type]
        )
        parts += [base["type"]["qualType"] for base in node["bases"] or ()]
        return any(self.is_in(part, found, seen | {found}) for part in parts if part)

    def is_shared_with_host(self, declared: Node, context: Entity) -> bool:
        """The host knows nothing of the numbers."""
        is_variable = declared is context.node and declared.kind in VARIABLES and not declared.has("CUDAShared")
        is_parameter = declared.kind == "ParmVarDecl" and context.is_kernel
        return (is_variable or is_parameter) and self.is_in(declared.type, context)


def is_retyped(node: Node) -> bool:
    """Whether it casts a pointer to a function to or from something else."""
    sides = (node, *node.children) if node["castKind"] in _RETYPING else ()
    return any(types.parse(side.type).is_function_pointer for side in sides)


def _is_value(use: Node) -> bool:
    user = use.user
    is_called = user.kind.endswith("CallExpr") and user.children[0].bare is use
    return not is_called and all(node.kind != "SubstNonTypeTemplateParmExpr" for node in (user, user.user))
