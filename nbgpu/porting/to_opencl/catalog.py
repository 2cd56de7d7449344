"""Every function, type and variable of a C++ source, each instance of a template by itself, with its name in C."""

from __future__ import annotations

import collections
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from nbgpu.frontends.cxx.lexer import Tokens
from nbgpu.porting import types
from nbgpu.porting.syntax import Node, TokenPlace, Tree
from nbgpu.porting.to_opencl import reserved

FUNCTIONS = ("FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl", "CXXDestructorDecl")
RECORDS = ("CXXRecordDecl", "ClassTemplateSpecializationDecl")
ALIASES = ("TypedefDecl", "TypeAliasDecl")
VARIABLES = ("VarDecl", "VarTemplateSpecializationDecl")
SCOPES = ("NamespaceDecl", "LinkageSpecDecl")
TEMPLATES = ("FunctionTemplateDecl", "ClassTemplateDecl", "VarTemplateDecl")

_ALWAYS_IN_USE = {"threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize"} | {
    f"get_{name}" for name in ("local_id", "group_id", "global_id", "local_size", "global_size", "num_groups")
}
"""Later passes know these by their names alone, or write them."""
_ARITHMETIC = ("IntegerLiteral", "BinaryOperator", "ParenExpr", "ImplicitCastExpr", "ConstantExpr", "CUDAConstantAttr")
_SIGNS = """+ add - subtract * multiply / divide % modulo & and | or ^ xor << shift_left >> shift_right
    == equal != differ < less > greater <= at_most >= at_least ! not ~ invert [] at () call = assign
    ++ increment -- decrement -> pointer && both || either , then"""
_OPERATORS = dict(zip(_SIGNS.split()[::2], _SIGNS.split()[1::2], strict=True))


class Unresolved(Exception):
    """A type that C has no name for."""


@dataclass(eq=False)
class Entity:
    node: Node
    home: Node
    """The declaration at namespace scope that holds it."""
    owner: Entity | None = None
    """The class that it is a member of."""
    name: str = ""
    is_static: bool = False
    """For a method that is defined outside its class, where it does not say so."""
    captures: dict[str, tuple[str, Node]] = field(default_factory=dict)
    """For a lambda: from the id of each captured variable, or "this", to the name and declaration of its field."""
    text: str = ""
    """For one that the port makes up: all of it."""
    uses: list[Entity] = field(default_factory=list)
    """Those that its text needs."""

    @property
    def arguments(self) -> list[Node]:
        return [child for child in self.node.children if child.kind == "TemplateArgument"]

    @property
    def is_kernel(self) -> bool:
        return self.node.has("CUDAGlobal")

    @property
    def has_self(self) -> bool:
        node = self.node
        is_static = node["storageClass"] == "static" or self.is_static
        return node.kind in ("CXXMethodDecl", "CXXConversionDecl", "CXXDestructorDecl") and not is_static

    @property
    def is_instance(self) -> bool:
        return bool(self.arguments or (self.owner and self.owner.is_instance))


class Catalog:
    def __init__(self, tree: Tree, tokens: Tokens) -> None:
        self.tree, self._tokens = tree, tokens
        self.entities: dict[str, Entity] = {}
        self.names: dict[str, str] = {}
        """By id: those of the entities, and of enumerators."""
        self._types: dict[str, list[Entity]] = collections.defaultdict(list)
        self._taken: set[str] = set()
        self.homes = list(self._homes(tree.declarations))
        for home in self.homes:
            self._collect(home, home, None)
        self._name_all()
        self._unhide()
        self.destructors = [entity for entity in self.entities.values() if entity.node.kind == "CXXDestructorDecl"]

    def made_up(self, kind: str, name: str, text: str, uses: list[Entity], home: Node | None) -> Entity:
        """A declaration of the port's own. It goes after `home`, and after those that it uses."""
        node = Node({"kind": kind, "id": text, "name": name, "isImplicit": True})
        self.entities[node.id] = Entity(node, home or self.homes[0], name=name, text=text, uses=uses)
        return self.entities[node.id]

    def _homes(self, declarations: list[Node]) -> Iterator[Node]:
        for node in declarations:
            if node.kind in SCOPES:
                yield from self._homes(node.children)
            elif node.begin.expansion >= 0 and not node["isImplicit"] and node.kind.endswith("Decl"):
                yield node

    def _collect(self, node: Node, home: Node, owner: Entity | None) -> None:
        kind = node.kind
        if node["parentDeclContextId"] and not owner:
            owner = self.entities.get(node["parentDeclContextId"])
            if (
                owner is None
                and kind != "FunctionDecl"
                and self.tree.by_id.get(node["parentDeclContextId"], node).kind in RECORDS
            ):
                return  # A member of a template, whose instances are listed in those of its class.
        if kind in TEMPLATES or kind == "FriendDecl":
            for child in node.children:
                if kind == "FriendDecl" or any(other.kind == "TemplateArgument" for other in child.children):
                    self._collect(child, home, owner if kind != "FriendDecl" else None)
        elif kind in FUNCTIONS and node.body and not (node["isImplicit"] or node["explicitlyDefaulted"]):
            self.entities[node.id] = Entity(node, home, owner)
            self._place_parameters(node)
            earlier = self.tree.by_id.get(node["previousDecl"])
            self.entities[node.id].is_static = earlier is not None and earlier["storageClass"] == "static"
            self._collect_local(node.body, home)
        elif kind in RECORDS and node["completeDefinition"]:
            entity = self.entities[node.id] = Entity(node, home, owner)
            self._types[node.name or self._alias_of(node)].append(entity)
            for child in node.children:
                if not child["isImplicit"]:
                    self._collect(child, home, entity)
        elif kind in (*ALIASES, *VARIABLES, "EnumDecl"):
            self.entities[node.id] = Entity(node, home, owner)
            if kind == "EnumDecl" and owner and owner.is_instance and node.children:  # Its range stops at its name.
                last = self._tokens[self._tokens.statement_end(self._tokens.index(node.begin.expansion))].start
                node.end = TokenPlace(last, 1, last)
            if kind not in VARIABLES:
                self._types[node.name].append(self.entities[node.id])

    def _place_parameters(self, function: Node) -> None:
        """An instance of a template that is declared before it is defined has its parameters in the declaration."""
        if any(parameter.begin.expansion < function.begin.expansion for parameter in function.parameters):
            twins = (node for node in self.tree.by_id.values() if node.kind in FUNCTIONS and node.end == function.end)
            for twin in (
                node for node in twins if all(p.begin.expansion > node.begin.expansion for p in node.parameters)
            ):
                for own, written in zip(function.parameters, twin.parameters, strict=False):
                    own.begin, own.place, own.end = written.begin, written.place, written.end
                    own.fields["name"] = written.name

    def _collect_local(self, node: Node, home: Node) -> None:
        """Lambdas, and classes with methods, which C cannot have inside a function."""
        if node.kind == "LambdaExpr":
            record, *values, _ = node.children
            entity = self.entities[record.id] = Entity(record, home)
            self._types[types.parse(node.type).base].append(entity)
            for member, value in zip(record.members, values, strict=False):
                target = next((descendant.target for descendant in value.walk() if descendant.target), None)
                if name := self.declared_by_capture(value):
                    entity.captures[f"={name}"] = name, member
                elif target:
                    key = target.id if target.id in self.tree.by_id else f"={target.name}"
                    entity.captures[key] = target.name, member
                else:
                    entity.captures["this"] = "outer", member
            for child in record.children:
                if child.name == "operator()":
                    self._collect(child, home, entity)
        elif node.kind in RECORDS and any(
            child.kind in FUNCTIONS and not child["isImplicit"] for child in node.children
        ):
            self._collect(node, home, None)
        else:
            for child in node.children:
                self._collect_local(child, home)

    def declared_by_capture(self, value: Node) -> str:
        """The `name` of a capture `[name = value]`."""
        tokens, index = self._tokens, self._tokens.index(max(value.begin.expansion, 0))
        is_declared = tokens[index - 1].text == "=" and tokens[index - 2].kind == "name"
        return tokens[index - 2].text if is_declared and tokens[index - 3].text in ("[", ",", "&") else ""

    def _unhide(self) -> None:
        """No local may hide an outer name in use: C has no `::`, and default values are written where they are used."""
        for function in (entity.node for entity in self.entities.values() if entity.node.kind in FUNCTIONS):
            nodes = [
                descendant for node in function.walk() for descendant in (node.filler.walk() if node.filler else [node])
            ]
            named = (self.tree.named(node) for node in nodes if node.kind == "DeclRefExpr")
            outer = {self.names[node.id] for node in named if node and node.id in self.names and not _is_local(node)}
            for node in (
                node for node in nodes if (node.name in outer or node.name in _ALWAYS_IN_USE) and _is_local(node)
            ):
                self.names.setdefault(node.id, self.fresh(f"{node.name}_local"))

    def enumerator_type(self, constant: Node) -> str:
        """Its type, if that is not the `int` that C gives all of them."""
        declared = self.tree.by_id.get(constant.id)
        text = underlying_type(declared.parent) if declared and declared.parent else ""
        return text if types.scalar(text) in ("uint", "long", "ulong") else ""

    def _alias_of(self, record: Node) -> str:
        """The name that `typedef struct {...} Name` gives."""
        start = record.begin.expansion
        around = (
            node for node in self.homes if node.kind in ALIASES and node.begin.expansion < start < node.end.expansion
        )
        return next((node.name for node in around), "")

    def _name_all(self) -> None:
        entities = list(self.entities.values())
        for group in (RECORDS, (*ALIASES, "EnumDecl"), (*VARIABLES, *FUNCTIONS)):
            members = [entity for entity in entities if entity.node.kind in group]
            counts = collections.Counter(map(self._family, members))
            for entity in members:
                entity.name = self.names[entity.node.id] = self._name(entity, counts[self._family(entity)] > 1)
                for constant in (child for child in entity.node.children if child.kind == "EnumConstantDecl"):
                    scope = entity.name if entity.node["scopedEnumTag"] else entity.owner.name if entity.owner else ""
                    wanted = f"{scope}_{constant.name}" if scope else constant.name
                    self.names[constant.id] = self.fresh(wanted, is_own=not scope)

    def _family(self, entity: Entity) -> tuple[object, str]:
        return entity.owner, "" if entity.node.kind in VARIABLES and not entity.arguments else _stem(entity.node)

    def _name(self, entity: Entity, has_namesakes: bool) -> str:
        node = entity.node
        stem = _stem(node)
        if node.kind in RECORDS and not node.name:
            is_lambda = node.parent is not None and node.parent.kind == "LambdaExpr"
            holder = node.parent.user if node.parent and is_lambda else node
            alias = self._alias_of(node)
            return (
                self.fresh(f"{holder.name if holder.kind == 'VarDecl' else 'unnamed'}_lambda") if is_lambda else alias
            )
        if not stem or node["previousDecl"] in self.names:
            return self.names.get(node["previousDecl"], "")
        if node.kind in ALIASES and any(
            other.name == stem and other.node.kind not in ALIASES for other in self._types[stem]
        ):
            return stem  # As in `typedef struct Node Node`.
        parts = [entity.owner.name, stem] if entity.owner and entity.owner.name else [stem]
        if has_namesakes and entity.arguments:
            parts += [
                self._label(argument.type) if argument.type else str(argument["value"]).replace("-", "m")
                for argument in entity.arguments
            ]
        elif node.kind in FUNCTIONS and (has_namesakes or (node.name.startswith("operator") and not entity.owner)):
            parts += dict.fromkeys(self._label(parameter.type) for parameter in node.parameters)
        name = "_".join(part for part in parts if part and part != "None")
        is_hidden = any(ancestor.kind == "NamespaceDecl" for ancestor in node.ancestors()) and name in self._locals
        return self.fresh(name, is_own=name == node.name and not is_hidden)

    @functools.cached_property
    def _locals(self) -> set[str]:
        nodes = self.tree.by_id.values()
        return {node.name for node in nodes if node.kind.endswith("VarDecl") and node.id not in self.entities}

    def _label(self, text: str) -> str:
        try:
            base = self.resolve(text).base
        except Unresolved:
            base = types.parse(text).base
        return types.scalar(base) or re.sub(r"\W+", "_", base).strip("_")

    def fresh(self, wanted: str, is_own: bool = False) -> str:
        """`is_own` says that the source's uses of the name are uses of this very thing."""
        name, number = wanted + "_" * reserved.is_built_in(wanted), 1
        while name in self._taken or (name in self._tokens.places and not (is_own and name == wanted)):
            number += 1
            name = f"{wanted}_{number}"
        self._taken.add(name)
        return name

    def entity(self, use: Node) -> Entity | None:
        found = self.tree.named(use)
        return self.entities.get(found.id) if found else None

    def record(self, text: str, context: Entity | None = None) -> Entity | None:
        """The class that a type is, or is an array of, if it is the user's."""
        try:
            return self._by_name.get(self.resolve(text, context, through_aliases=True).base)
        except Unresolved:
            return None

    @functools.cached_property
    def _by_name(self) -> dict[str, Entity]:
        return {entity.name: entity for entity in self.entities.values() if entity.node.kind in RECORDS and entity.name}

    def is_plain_alias(self, entity: Entity) -> bool:
        """Whether C can keep it. One for a pointer would hide the place where an address space has to go."""
        return not entity.owner and not re.search(r"[*&]", types.parse(entity.node.type).declarator)

    @functools.cached_property
    def changed_types(self) -> set[str]:
        """The names of types that cannot stay as they are written."""
        return {"dim3"} | {
            name
            for name, found in self._types.items()
            for entity in found
            if entity.name != name or (entity.node.kind in ALIASES and not self.is_plain_alias(entity))
        }

    @functools.cached_property
    def plain_constants(self) -> set[str]:
        """Names that C can work an array's size out from: they keep their names, and no call gives their values."""
        found: dict[str, bool] = {}
        for node in self.tree.by_id.values():
            if node.kind in ("VarDecl", "EnumConstantDecl", "NonTypeTemplateParmDecl"):
                is_plain = all(descendant.kind in _ARITHMETIC for child in node.children for descendant in child.walk())
                is_plain &= self.names.get(node.id, node.name) == node.name and node.kind != "NonTypeTemplateParmDecl"
                found[node.name] = found.get(node.name, True) and is_plain
        return {name for name, is_plain in found.items() if is_plain}

    @functools.cached_property
    def _alias_counts(self) -> collections.Counter[str]:
        return collections.Counter(node.name for node in self.tree.by_id.values() if node.kind in ALIASES)

    def is_ambiguous(self, text: str) -> bool:
        """A deduced type is spelled as where it came from, and there `value_type` may be another's."""
        return self._alias_counts[types.parse(text).base] > 1

    def resolve(self, text: str, context: Entity | None = None, through_aliases: bool = False) -> types.Type:
        """The type with a base that C can name."""
        type = types.parse(text)
        if type.is_function_pointer:
            return type._replace(base="int")
        if type.is_function or "::*" in text:
            raise Unresolved(text)
        base = type.base.removeprefix("::")
        if vector := types.native_vector(base):
            return type._replace(base=vector.name)
        if base == "dim3" or base == "void" or (types.scalar(base) and base not in self._types):
            return type._replace(base="uint3" if base == "dim3" else base.removeprefix("std::"))
        if re.search(r"\((unnamed|anonymous) (struct |union |enum )?at [^()]*\)$", base):
            return type  # C has these too. Whatever would have to name one fails the last check.
        found = self.find(base, context)
        if found is None and re.fullmatch(r"\w+", base) and base != "auto":
            return type
        if found is None:
            raise Unresolved(text)
        if found.node.kind in ALIASES and (through_aliases or not self.is_plain_alias(found)):
            inner = self.resolve(found.node.type, found.owner or context) if found.node.type != base else type
            if inner.declarator:
                return inner._replace(declarator=inner.declarator + " ".join(type.qualifiers) + type.declarator)
            return types.Type(inner.base, tuple(dict.fromkeys(inner.qualifiers + type.qualifiers)), type.declarator)
        return type._replace(base=found.name or base)

    def find(self, base: str, context: Entity | None = None) -> Entity | None:
        if base.startswith("(lambda"):
            found = self._types.get(base, [])
            return next(
                (entity for entity in found if context and context.node in entity.node.ancestors()),
                found[-1] if found else None,
            )
        *scopes, last = split(base, "::")
        name, _, listed = last.removeprefix("template ").partition("<")
        found = self._types.get(name.strip(), [])
        records = [entity for entity in found if entity.node.kind not in ALIASES]
        found = records if records and not any(entity.owner for entity in found) else found
        if len(found) > 1 and listed:
            wanted = [self._argument(text, context) for text in split(listed[:-1], ",")]
            found = [entity for entity in found if self._arguments(entity)[: len(wanted)] == wanted]
        if len(found) > 1:
            owner = self.record("::".join(scopes), context) if scopes else context and (context.owner or context)
            found = (
                [entity for entity in found if owner and owner in (entity.owner, entity)]
                or [
                    entity
                    for entity in found
                    if scopes and entity.node.parent and entity.node.parent.name == scopes[-1]
                ]
                or [entity for entity in found if not entity.owner and not entity.arguments]
            )
        return found[0] if found else None

    def _argument(self, text: str, context: Entity | None) -> str:
        number = re.fullmatch(r"(?:\(\w+\))?(-?\d+)[UL]*", text.strip().replace("true", "1").replace("false", "0"))
        try:
            return number[1] if number else self.resolve(text.strip(), context, through_aliases=True).declare()
        except Unresolved:
            return text

    def _arguments(self, entity: Entity) -> list[str]:
        """clang gives `true` as the value of a signed bit."""
        template = next((node for node in entity.node.ancestors() if node.kind in TEMPLATES), entity.node)
        declared = [child.type for child in template.children if child.kind.endswith("ParmDecl")]
        return [
            self._argument(
                argument.type
                or str(abs(argument["value"] or 0) if "bool" in declared[n : n + 1] else argument["value"]),
                None,
            )
            for n, argument in enumerate(entity.arguments)
        ]


def underlying_type(enum: Node) -> str:
    """The one that it states, or else the first that holds all its values."""
    if fixed := enum["fixedUnderlyingType"]:
        return str(fixed.get("desugaredQualType") or fixed["qualType"])
    values = [
        int(node["value"])
        for node in enum.walk()
        if node.kind == "ConstantExpr" and str(node["value"]).lstrip("-").isdigit()
    ]
    least, most = min(values, default=0), max(values, default=0)
    if least >= -(2**31) and most < 2**31:
        return "int"
    return "long" if least < 0 else "unsigned int" if most < 2**32 else "unsigned long"


def _is_local(node: Node) -> bool:
    is_variable = node.kind == "VarDecl" and node.parent is not None and node.parent.kind == "DeclStmt"
    return is_variable or node.kind == "ParmVarDecl"


def _stem(node: Node) -> str:
    if node.kind == "CXXConstructorDecl":
        return "make"
    if node.kind == "CXXDestructorDecl":
        return "destroy"
    if node.kind == "CXXConversionDecl":
        return "to_" + re.sub(r"\W+", "_", node.type.partition("(")[0].replace("*", " pointer")).strip("_")
    sign = node.name.removeprefix("operator").strip()
    if sign == node.name or sign.isidentifier():
        return node.name
    if sign in "-*" and len(node.parameters) == (node.kind == "FunctionDecl"):
        return "negate" if sign == "-" else "value"
    return _OPERATORS.get(sign) or f"{_OPERATORS.get(sign[:-1], 'operator')}_assign"


def split(text: str, separator: str) -> list[str]:
    """At the separators that are outside all brackets."""
    parts, depth, start = [], 0, 0
    for match in re.finditer(rf"[<>()]|{separator}", text):
        depth += (match[0] in "<(") - (match[0] in ">)")
        if match[0] == separator and not depth:
            parts.append(text[start : match.start()])
            start = match.end()
    return [*parts, text[start:]]
