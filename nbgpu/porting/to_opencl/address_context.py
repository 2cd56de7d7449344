"""What is known of a whole source while its functions are given their address spaces."""

from __future__ import annotations

import collections
from collections.abc import Collection

from nbgpu.porting import types
from nbgpu.porting.edit_buffer import Editor
from nbgpu.porting.library import FOLDER, Helpers
from nbgpu.porting.result import Passed
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl import sub_groups, wide
from nbgpu.porting.to_opencl.spaces import Shape, Spaces, padded
from nbgpu.porting.to_opencl.variables import MovedVariables


class AddressContext:
    def __init__(self, editor: Editor, settable: Collection[str]) -> None:
        self.editor, self.draft, self.tokens, self.tree = editor, editor.draft, editor.tokens, editor.tree
        self.spaces = Spaces(self.tree)
        self.instances = self.spaces.instances
        words, has_sub_groups = self.tokens.places, self.draft.is_for_opencl_2
        self.variables = MovedVariables(self.tree, self.instances, settable, words, has_sub_groups)
        if has_sub_groups:
            self.helpers = Helpers("sub_groups.cl", words, [FOLDER / "to_opencl.cl"])
        else:
            self.helpers = Helpers("to_opencl.cl", words)
        self.in_sub_groups = sub_groups.users(self.tree, self.instances) if has_sub_groups else []
        self.kernels: dict[str, tuple[Passed, ...]] = {}
        self.has_wide_integers = any(name in self.tokens.places for name in wide.NAMES)
        self._variants: dict[Node, dict[Shape, str]] = collections.defaultdict(dict)
        self.by_value = self._passed_by_value()

    def _passed_by_value(self) -> set[str]:
        """Kernels' parameters, and the fields of the structs among them."""
        records: dict[str, list[Node]] = collections.defaultdict(list)
        for top, following in zip(self.tree.declarations, [*self.tree.declarations[1:], None], strict=False):
            if top.kind == "CXXRecordDecl":
                records[top.name or (following.name if following else "")] += [
                    descendant for descendant in top.walk() if descendant.kind == "FieldDecl"
                ]
        pending = [
            parameter
            for root in self.spaces.roots
            if root.function.has("CUDAGlobal")
            for parameter in root.function.parameters
        ]
        found = set()
        while pending:
            node = pending.pop()
            type = types.parse(node.type)
            found.add(node.id)
            if type.pointers > (node.kind == "ParmVarDecl"):
                message = (
                    f"`{node.name}` would bring a pointer from the host, and OpenCL 1.2's buffers have no addresses"
                )
                self.draft.manual(
                    "pointer-in-memory", message, node.place.expansion, "pass each array as a parameter of its own"
                )
            elif not type.pointers:
                pending += [node for node in records[type.base] if node.id not in found]
        return found

    def variant(self, type: str, shape: Shape) -> str:
        """The struct to use in place of the type's own, which is for global memory; empty if that will do."""
        pointer_structs = self.spaces.pointer_structs
        record = pointer_structs.record(type)
        held = padded(shape, pointer_structs.depth(type))[types.parse(type).pointers :]
        if record is None or set(held) <= {"global"}:
            return ""
        name = "_".join([pointer_structs.name(record), *(held if len(set(held)) > 1 else held[:1])])
        return self._variants[record].setdefault(held, name + "_" * (name in self.tokens.places))
