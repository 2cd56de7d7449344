"""The constructors and assignments that the compiler writes for a class, where they do more than C's own would."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from nbgpu.porting import types
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl.catalog import Entity, Unresolved
from nbgpu.porting.to_opencl.expressions import CONSTRUCTING, CONSTRUCTIONS, ExpressionLowering


class SpecialMembers(ExpressionLowering):
    def constructor(self, construction: Node) -> Node | None:
        """The definition of the one that it calls, if the class is the user's."""
        record = self.catalog.record(construction.type, self.entity)
        members = [
            member
            for child in (record.node.children if record else ())
            for member in (child.children if child.kind == "FunctionTemplateDecl" else [child])
            if member.kind == "CXXConstructorDecl" and member.type == construction["ctorType"]["qualType"]
        ]
        definitions = [self.tree.definition(member) for member in members]
        return next((member for member in definitions if member.id in self.catalog.entities), next(iter(members), None))

    def copied(self, construction: Node, place: str) -> str | None:
        """The copy or move that it makes of the object at `place`. None if the bytes will do."""
        declared = self.constructor(construction)
        if declared is None:
            return None
        if function := self.catalog.entities.get(declared.id):
            if len(declared.parameters) != 1:
                raise Unresolved(construction.type)
            self.needs.append(function)
            return (
                f"{function.name}({_address(place) if self.references.is_pointer(declared.parameters[0]) else place})"
            )
        copier = self.copier(declared)
        return copier and f"{copier}({_address(place)})"

    def copier(self, constructor: Node) -> str | None:
        """The name of a function for an implicit copy or move. It takes the address of the original."""

        def write(record: Entity) -> list[str]:
            rows = []
            captures = {member.id: name for name, member in record.captures.values()}
            for step in _steps(constructor):
                name, type = _part(step) or captures.get(step["anyInit"].id, ""), step.children[0].type
                construction = next((node for node in step.walk() if node.kind in CONSTRUCTIONS), None)
                loops, indices = _loops(type)
                if construction and (copy := self.copied(construction, f"other->{name}{indices}")):
                    rows.append(f"{loops}made.{name}{indices} = {copy};")
            return rows and [f"{record.name} made = *other;", *rows, "return made;"]

        return self._function(constructor, "copy", "{0} {1}({2}{0}* other)", write)

    def assigner(self, method: Node) -> str | None:
        """The name of a function for an implicit `operator=`. It takes both addresses, and gives the first."""

        def write(record: Entity) -> list[str]:
            calls = {_assigned_part(call): call for call in method.walk() if call.kind == "CXXMemberCallExpr"}
            parts = [("base", "")] * bool(record.node["bases"])
            rows, is_needed = [], False
            for name, type in parts + [(member.name, member.type) for member in record.node.members]:
                loops, indices = _loops(type)
                ours, theirs = f"self->{name}{indices}", f"other->{name}{indices}"
                call = self._assignment(calls[name], ours, theirs) if name in calls else None
                rows.append(f"{loops}{call or f'{ours} = {theirs}'};")
                is_needed |= call is not None
            return [*rows, "return self;"] * is_needed

        return self._function(method, "assign", "{0}* {1}({0}* self, {2}{0}* other)", write)

    def _assignment(self, call: Node, ours: str, theirs: str) -> str | None:
        declared = self.tree.named(call.children[0].bare)
        if declared is None:
            return None
        if function := self.catalog.entities.get(declared.id):
            self.needs.append(function)
            given = call.children[1].bare
            if self.references.is_pointer(declared.parameters[0]):
                theirs = _address(theirs)
            elif given.kind in CONSTRUCTIONS:
                theirs = self.copied(given, theirs) or theirs
            return f"{function.name}(&{ours}, {theirs})"
        assigner = self.assigner(declared)
        return assigner and f"{assigner}(&{ours}, &{theirs})"

    def default_value(self, constructor: Node | None, record: Entity | None) -> str:
        """What an implicit default constructor makes, if that is anything: a list in braces, or else a call."""
        if record is None or constructor is None:
            return ""
        steps = [(_part(step), step, step.children[0]) for step in _steps(constructor)]
        steps = steps or [(member.name, member, member.value) for member in record.node.members if member.value]
        if not any(node.kind == "CXXThisExpr" or _is_variable(node) for *_, value in steps for node in value.walk()):
            texts = {name: self._text_from(holder, value, record) for name, holder, value in steps}
            listed = ", ".join(f".{name} = {text}" for name, text in texts.items() if text)
            return f"{{{listed}}}" if listed else ""

        def write(record: Entity) -> list[str]:
            rows = [f"{record.name} {self.self_name} = {{0}};"]
            for name, _, value in steps:
                member = next((member for member in record.node.members if member.name == name), None)
                inner = self.nested(CONSTRUCTING, record, value)
                rows += inner.initialisation(f"{self.self_name}.{name}", member, value)
                self.needs += inner.needs
            self.refuse_own_address(constructor)
            return [*rows, f"return {self.self_name};"]

        return f"{self._function(constructor, 'make', '{0} {1}()', write)}()"

    def initialisation(self, place: str, member: Node | None, value: Node) -> list[str]:
        """The statements with which a constructor gives a field, or else the base, its value."""
        text = self.value_text(value, declared=member)
        if not (member and types.parse(member.type).is_array and text):
            return [f"{place} = {f'({self.type_of(value).base})' * text.startswith('{')}{text};"] if text else []
        array = self.type_of(member)._replace(qualifiers=())
        count, given = int(re.findall(r"\d+", array.declarator)[0]), value.bare.children
        is_plain = types.scalar(array.base) and array.declarator.count("[") == 1
        if is_plain and value.bare.kind == "InitListExpr" and len(given) == count:
            return [f"{place}[{index}] = {self.text(child)};" for index, child in enumerate(given)]
        name, (loops, indices) = f"{member.name}_values", _loops(member.type)
        return [f"{{ {array.declare(name)} = {text}; {loops}{place}{indices} = {name}{indices}; }}"]

    def refuse_own_address(self, constructor: Node) -> None:
        """In the port a constructor returns a copy of what it made, where a pointer into the object would dangle."""
        for node in self._kept_addresses(constructor, {constructor}):
            message = "this constructor keeps an address inside its own object, which moves in the port"
            offset = max(node.begin.expansion, constructor.place.expansion)
            self.draft.manual("c++", message, offset, "keep an index, or set the pointer in a method that runs later")

    def _kept_addresses(self, function: Node, seen: set[Node]) -> Iterator[Node]:
        for node in function.walk():
            if node.kind == "CXXCtorInitializer" and node["anyInit"] and re.search(r"[*&]", node["anyInit"].type):
                kept = node.children
            elif node["opcode"] == "=" and "*" in node.type and node.children[0].bare.kind != "DeclRefExpr":
                kept = node.children[1:]
            elif node.kind in (*CONSTRUCTIONS, "InitListExpr") and (
                made := self.catalog.record(node.type, self.entity)
            ):
                kept = node.children * any(re.search(r"[*&]", member.type) for member in made.node.members)
            else:
                kept = []
            yield from filter(_is_own_address, kept)
            method = self.tree.named(node) if node.kind == "MemberExpr" else None
            if method and method.body and method not in seen and _is_own_address(node.children[0]):
                yield from self._kept_addresses(method, seen | {method})

    def _function(self, declared: Node, stem: str, head: str, write: Callable[[Entity], list[str]]) -> str | None:
        """Made once for each implicit member. `head` takes the class, the name and the original's qualifier."""
        record, known = self.catalog.entities.get(declared.parent.id if declared.parent else ""), self.whole.implicit
        if record and declared.id not in known:
            count = len(self.needs)
            rows, known[declared.id] = write(record), None
            if rows:
                name = self.catalog.fresh(f"{record.name}_{stem}")
                qualifier = "const " * any("const" in types.parse(p.type).qualifiers for p in declared.parameters)
                body = "".join(f"    {row}\n" for row in rows)
                text = f"__device__ {head.format(record.name, name, qualifier)} {{\n{body}}}"
                known[declared.id] = self.catalog.made_up("FunctionDecl", name, text, self.needs[count:], record.home)
                self.explain(record.node, f"`{name}` does what C++ does for `{record.node.name}` without a word")
        function = known.get(declared.id)
        self.needs += filter(None, [function])
        return function.name if function else None


def _steps(constructor: Node) -> list[Node]:
    return [child for child in constructor.children if child.kind == "CXXCtorInitializer"]


def _part(step: Node) -> str:
    return str(step["anyInit"].name) if step["anyInit"] else "base"


def _assigned_part(call: Node) -> str:
    owner = call.children[0].bare.children[0]
    return next((node.name for node in owner.walk() if node.kind == "MemberExpr"), "base")


def _loops(type: str) -> tuple[str, str]:
    """Those that go over an array of that type, and the subscripts that they give."""
    counts = re.findall(r"\[(\d+)\]", type) if types.parse(type).is_array else []
    loops = "".join(f"for (int i{n} = 0; i{n} < {count}; ++i{n}) " for n, count in enumerate(counts))
    return loops, "".join(f"[i{n}]" for n in range(len(counts)))


def _address(place: str) -> str:
    return place[1:] if place.startswith("*") else f"&{place}"


def _is_variable(node: Node) -> bool:
    """Or another name that a local variable could hide, were the value written out where the object is made."""
    return node.kind == "DeclRefExpr" and node.target is not None and node.target.kind != "FunctionDecl"


def _is_own_address(node: Node) -> bool:
    """Whether an expression is, or lies in, the object at `this`."""
    if node["castKind"] == "LValueToRValue" or node.kind in CONSTRUCTIONS:
        return False
    return node.kind == "CXXThisExpr" or any(map(_is_own_address, node.children))
