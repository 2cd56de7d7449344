"""Lowers the declarations of variables, aliases, enums and classes."""

from __future__ import annotations

import re

from nbgpu.porting import edits, macros, standalone, types
from nbgpu.porting.edit_buffer import InMacro
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl import addresses, reserved
from nbgpu.porting.to_opencl.catalog import FUNCTIONS, RECORDS, VARIABLES, Unresolved, underlying_type
from nbgpu.porting.to_opencl.values import ValueLowering

_SPACES = {"CUDAShared": "__shared__", "CUDAConstant": "__constant__", "CUDADevice": "__device__"}
_ALIGNMENTS = ("__align__", "alignas", "__attribute__", "__builtin_align__")


class Declarations(ValueLowering):
    _first: int
    """The index of the entity's first token."""

    def _swap(self, node: Node, first: int, last: int, text: str) -> None:
        """Replaces the tokens from `first` up to `last`."""
        start = self.tokens[first].start
        self.buffer.replace(node, start, self.tokens[last - 1].end if last > first else start, text)

    def _DeclStmt(self, node: Node) -> None:
        kinds = {child.kind for child in node.children}
        is_hoisted = node.children[0].id in self.catalog.entities
        if kinds <= {
            "StaticAssertDecl",
            "UsingDecl",
            "UsingDirectiveDecl",
            "UsingShadowDecl",
            "NamespaceAliasDecl",
        } or (is_hoisted and len(node.children) == 1):
            self._delete(node, *self.buffer.span(node))
        elif is_hoisted:
            self.buffer.set(node.children[0], self.catalog.names[node.children[0].id])
            for variable in node.children[1:]:
                self.visit(variable)
        else:
            self.plain(node)

    def _delete(self, node: Node, start: int, end: int) -> None:
        self.buffer.replace(node, *standalone.deletion(self.draft.text, start, end)[:2], "")

    def _VarDecl(self, node: Node) -> None:
        tokens, value, is_top = self.tokens, node.value, node is self.entity.node
        if node.kind == "VarDecl" and not is_top:
            self._check_local(node)
        if node.kind == "FieldDecl" and node["isBitfield"]:
            self._bit_field(node)
            return
        is_table = self._check_functions(node)
        keeps_value = value is not None and node.kind in VARIABLES
        if value and keeps_value:
            self.visit(value)
            (self.as_address if self.references.is_pointer(node) else self.as_value)(value)
        name = self.catalog.names.get(node.id, node.name)
        is_odd = value is not None and (not keeps_value or node["init"] != "c" or value in self.composed)
        if node.place.in_macro:
            words = [tokens.index(at) for at in (node.begin.spelling, node.place.spelling) if at >= 0]
            in_one = len(words) == 2 and tokens.directive_at(node.begin.spelling) == tokens.directive_at(
                node.place.spelling
            )
            is_plain = in_one and not self.is_cpp(*words) and not self.entity.is_instance and name == node.name
            if not is_plain or (is_odd and value and self.composed.get(value) != ""):
                raise InMacro(node)
            return
        first = self._first if is_top else tokens.index(node.begin.expansion)
        at = tokens.index(node.place.expansion)
        end = at + (tokens[at].text == node.name)
        if tokens[end].text == "<" and node.kind == "VarTemplateSpecializationDecl":
            end = next(index for index in range(end, len(tokens)) if tokens[index].text in ("=", ";", "{"))
        is_bracketed = "(" in types.parse(node.written_type).declarator and tokens[end].text == ")"
        bounds = end = end + is_bracketed
        while tokens[end].text == "[":
            end = tokens.closer(end) + 1
        if is_function := types.parse(node.written_type).is_function_pointer:
            bounds = end = self._function_pointer_end(node, first, end)
        siblings = (
            [child for child in node.parent.children if child.begin == node.begin and child.kind == node.kind]
            if node.parent
            else []
        )
        is_later = bool(siblings) and siblings[0] is not node and node.kind != "ParmVarDecl"
        if node.kind == "ParmVarDecl" and len(siblings) > 1:
            raise Unresolved("a parameter pack")
        specifiers = tokens.index(siblings[0].place.expansion) if is_later else at
        is_shared_type = any(token.text == "{" for token in tokens.items[first:specifiers])
        own = self._declarator_start(first, at) if is_later else first
        has_simple_bounds = self._is_simple(bounds, end)
        is_cpp = not is_shared_type and (self.is_cpp(first, specifiers) or self.is_cpp(own, at))
        if (
            is_cpp
            or is_function
            or is_table
            or name != node.name
            or (is_top and len(siblings) > 1 and not is_shared_type)
        ):
            written = tokens.spelled(tokens.items[bounds:end]) if has_simple_bounds else ""
            text = self._declaration(node, name or "unused", tokens.index(node.begin.expansion), specifiers, written)
            text = text.replace("__device__", "__constant__") if is_table else text
            if is_later and not is_top and node.parent and node.parent.parent and node.parent.parent.kind == "ForStmt":
                self._swap(node, own, end, "*" * types.parse(node.type).pointers + name)
            elif is_later and not is_top:
                self._swap(node, own - 1, end, f"; {text}")
            else:
                self._swap(node, first, end, text)
            self._explain_type(node, first, specifiers)
        elif not has_simple_bounds:
            self._swap(node, bounds, end, "".join(re.findall(r"\[\d*\]", node.type)))
        elif not node.name and node.kind == "ParmVarDecl" and node.parent:
            self.buffer.append(node, tokens[end - 1].end, f" unused{node.parent.parameters.index(node)}")
        if node.kind == "ParmVarDecl" and not value and tokens[end].text == "=":  # A default that no call uses.
            self.buffer.replace(node, tokens[end - 1].end, macros.use_end(tokens, node.end.expansion), "")
        elif node.kind == "FieldDecl" and not value and tokens[end].text in ("=", "{"):  # Nor any constructor.
            stop = end
            while tokens[stop].text not in (",", ";", ""):
                stop = (tokens.closer(stop) if tokens[stop].text in ("(", "[", "{") else stop) + 1
            self.buffer.replace(node, tokens[end - 1].end, tokens[stop - 1].end, "")
        elif value and is_odd:
            stop = tokens.index(macros.use_end(tokens, node.end.expansion))
            text = self.text(value) if keeps_value else ""
            self.buffer.replace(node, tokens[end - 1].end, tokens[max(stop, end) - 1].end, f" = {text}" if text else "")

    _ParmVarDecl = _FieldDecl = _VarTemplateSpecializationDecl = _VarDecl

    def _bit_field(self, node: Node) -> None:
        """It stays one until a later pass, which takes its type and width from the tree."""
        if node.begin.in_macro or node.place.in_macro:
            raise InMacro(node)
        assert node.parent is not None
        assert node.value is not None
        first, end = self.tokens.index(node.begin.expansion), macros.use_end(self.tokens, node.end.expansion)
        name = types.parse(node.type).base.rpartition("::")[2]
        enums = (child for child in self.tree.by_id.values() if child.kind == "EnumDecl" and child.name == name)
        is_unsigned = any(  # As GCC and clang have it, though the port makes the enum itself an `int`.
            not enum["fixedUnderlyingType"] and not any(str(part["value"]).startswith("-") for part in enum.walk())
            for enum in enums
        )
        text = f"{self.type_of(node).declare(node.name, 'unsigned' * is_unsigned)} : {node.value['value']}"
        if next(child for child in node.parent.children if child.begin == node.begin) is not node:
            first, text = self._declarator_start(first, self.tokens.index(node.value.begin.expansion)) - 1, f"; {text}"
        self.buffer.replace(node, self.tokens[first].start, end, text)

    def _check_functions(self, node: Node) -> bool:
        """Gives whether it is a table of functions, which has to become a constant."""
        if not self.dispatch.is_shared_with_host(node, self.entity):
            return False
        if node.kind == "ParmVarDecl" or not addresses.never_changes(self.tree, node, self.whole.settable):
            message = f"`{node.name}` would bring a function's address from the host, and OpenCL has none"
            help = "pass a number, and look the function up in a constant table"
            self.draft.manual("function-pointer", message, node.place.expansion, help)
        return node.kind != "ParmVarDecl"

    def _function_pointer_end(self, node: Node, first: int, index: int) -> int:
        """Past the `)(float) const` that may follow its name."""
        tokens = self.tokens
        is_in_brackets = tokens[index].text == ")" and tokens.opener(index) >= first
        if is_in_brackets or (node.kind == "ParmVarDecl" and tokens[index].text == "("):
            index = tokens.closer(index + is_in_brackets) + 1
        while tokens[index].text in ("const", "noexcept"):
            index += 1
        return index

    def _check_local(self, node: Node) -> None:
        name, offset = node.name, node.place.expansion
        if node["storageClass"] == "static" and not node.has("CUDAShared") and "const" not in node.type:
            help = "make it a `__device__` variable outside the function"
            self.draft.manual("static-variable", "OpenCL C has no `static` variables in functions", offset, help)
        if reserved.is_built_in(name) and ({f"{name}f", f"__{name}"} & self.tokens.places.keys() or name == "barrier"):
            self.catalog.names.setdefault(node.id, f"{name}_")
            self.draft.info("reserved-name", f"`{name}` would hide OpenCL's function of that name", offset)

    def _explain_type(self, node: Node, first: int, last: int) -> None:
        words = {token.text for token in self.tokens.items[first:last]}
        if "&" in node.type:
            how = (
                "a pointer"
                if self.references.is_pointer(node)
                else "a copy, since nothing can change what it refers to"
            )
            self.explain(node, f"C has no references, so `{node.name}` is {how}")
        elif found := words & {"auto", "constexpr", "decltype"}:
            self.explain(node, f"C has no `{found.pop()}`, so the declaration spells out its type")

    def _declarator_start(self, first: int, name: int) -> int:
        while name > first and self.tokens[name - 1].text != ",":
            name -= 1
        return name

    def _is_simple(self, first: int, last: int) -> bool:
        """Whether C can work out an array's size as it is written."""
        part = self.tokens.items[first:last]
        names = {word for word in self.tokens.words(part) if word.isidentifier()} - self.tokens.macros.keys()
        return not names - {"sizeof", "float", "int", "double", "char"} - self.catalog.plain_constants

    def _declaration(self, node: Node, name: str, first: int, last: int, bounds: str) -> str:
        type = self.type_of(node)
        if type.is_reference and not self.references.is_pointer(node):
            type = type._replace(declarator=type.declarator.replace("&", ""))
        if bounds and "(" not in type.declarator:
            kept = type.declarator.partition("[")[0] if "[" in type.declarator else type.declarator.replace("*", "", 1)
            type = type._replace(declarator=kept + bounds)
        tokens = self.tokens
        words = [node["storageClass"]] if node["storageClass"] == "extern" else []
        words += ["static"] * (node["storageClass"] == "static" and node is not self.entity.node)
        words += [word for attribute, word in _SPACES.items() if node.has(attribute)][:1]
        for index in range(first, last):
            if tokens[index].text in _ALIGNMENTS and tokens[index + 1].text == "(":
                is_known = not self.is_cpp(index, tokens.closer(index + 1))
                words.append(
                    tokens.spelled(tokens.items[index : tokens.closer(index + 1) + 1]) if is_known else "__align__(16)"
                )
        restricted = (
            "__restrict__ " if "__restrict" in node.type and type.declarator.strip().endswith("restrict") else ""
        )
        return " ".join([*words, type.declare(restricted + name)])

    def _TypedefDecl(self, node: Node) -> None:
        first, last = self.tokens.index(node.begin.expansion), self.tokens.index(node.end.expansion) + 1
        name = self.catalog.names.get(node.id, node.name)
        has_body = any(token.text == "{" for token in self.tokens.items[first:last])
        is_respelled = node.kind == "TypeAliasDecl" or types.parse(node.written_type).is_function_pointer
        if not has_body and (is_respelled or self.is_cpp(first, last) or name != node.name):
            self.buffer.set(node, f"typedef {self.catalog.resolve(node.type, self.entity).declare(name)}")

    _TypeAliasDecl = _TypedefDecl

    def _EnumDecl(self, node: Node) -> None:
        tokens, name = self.tokens, self.catalog.names.get(node.id, node.name)
        for constant in (child for child in node.children if child.kind == "EnumConstantDecl"):
            if (new := self.catalog.names.get(constant.id, constant.name)) != constant.name:
                self.buffer.replace(
                    constant, constant.place.spelling, constant.place.spelling + len(constant.name), new
                )
            self.plain(constant)
        first, last = tokens.index(node.begin.expansion), tokens.index(node.end.expansion)
        if node.name and tokens[last].text == "}" and tokens[last + 1].text == ";":
            fixed = node["fixedUnderlyingType"]
            underlying = self.type_of(node, fixed).base if fixed else underlying_type(node)
            self._swap(node, first, tokens.opener(last), "enum")
            self.buffer.append(node, tokens[last].end, f";\ntypedef {underlying} {name}")

    def _CXXRecordDecl(self, node: Node) -> None:
        tokens, entity = self.tokens, self.catalog.entities.get(node.id)
        if not node["completeDefinition"] or node["isImplicit"]:
            return
        closing = tokens.index(node.end.expansion)
        opening = tokens.opener(closing)
        first = self._first if node is self.entity.node else tokens.index(node.begin.expansion)
        indent = edits.indentation(self.draft.text, tokens[first].start) + "    "
        extra = self._check_class(node)
        if not extra and not node.members:
            extra = ["char unused;"]
        if (
            entity
            and node.name
            and (entity.name != node.name or node["tagUsed"] == "class" or node["bases"] or self.is_cpp(first, opening))
        ):
            aligned = (
                tokens.items[first + 1 : tokens.closer(first + 2) + 1] if tokens[first + 1].text in _ALIGNMENTS else []
            )
            words = ["union" if node["tagUsed"] == "union" else "struct", tokens.spelled(aligned), entity.name]
            self._swap(node, first, opening, " ".join(filter(None, words)))
        is_one_line = "\n" not in self.draft.text[tokens[opening].start : tokens[closing].start]
        self.buffer.append(
            node, tokens[opening].end, "".join((" " if is_one_line else f"\n{indent}") + row for row in extra)
        )
        gone = []
        pattern = self.tree.by_id.get(node["TemplateInstantiationPattern"], node)
        for member in (child for child in node.children if _is_field(child)):
            self.visit(member)
        for member in (child for child in pattern.children if child.kind.endswith("Decl") and not child["isImplicit"]):
            if not _is_field(member) and tokens[opening].start < member.begin.expansion < tokens[closing].start:
                end = macros.use_end(tokens, member.end.expansion)
                end = tokens.after(end).end if tokens.after(end).text == ";" else end
                start, end = standalone.with_comments(tokens, member.begin.expansion, end)
                gone.append(
                    standalone.deletion(
                        self.draft.text, start - (self.draft.text[start - 1] == " " and is_one_line), end
                    )
                )
        for edit in standalone.merged(gone):
            start = edit.start
            if not self.draft.text[edit.end : tokens[closing].start].strip() and not is_one_line:
                start = len(self.draft.text[:start].rstrip()) + 1 if self.draft.text[start - 1] == "\n" else start
            self.buffer.replace(node, start, edit.end, "")
        if entity and any(child.kind in FUNCTIONS and not child["isImplicit"] for child in node.children):
            self.explain(node, f"the methods of `{node.name}` are functions that take it as `{self.self_name}`")

    _ClassTemplateSpecializationDecl = _CXXRecordDecl

    def _check_class(self, node: Node) -> list[str]:
        """Gives the field that stands for its base class."""
        offset, bases = node.place.expansion, node["bases"] or []
        if (node["definitionData"] or {}).get("isPolymorphic"):
            help = "keep the kind in a field, and choose the function with a `switch`"
            self.draft.manual("virtual", "OpenCL C has no virtual functions", offset, help)
        elif len(bases) > 1:
            self.draft.manual("c++", "a class with several bases is not translated", offset, "make the bases fields")
        for member in node.children:
            if member.kind == "CXXConstructorDecl" and member.body and not member["isImplicit"]:
                copies = len(member.parameters) == 1 and member.parameters[0].type.startswith(node.name + " &")
                if copies:
                    self.draft.manual("c++", "a constructor that changes its source is not translated", offset)
        return [f"{self.type_of(node, base['type']).base} base;" for base in bases[:1]]


def _is_field(member: Node) -> bool:
    return not member["isImplicit"] and (member.kind == "FieldDecl" or (member.kind in RECORDS and not member.name))
