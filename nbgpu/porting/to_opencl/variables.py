"""Variables that OpenCL cannot have where CUDA does. They move to the kernel, and travel from there as parameters."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

from nbgpu.porting import types
from nbgpu.porting.syntax import Node, Tree
from nbgpu.porting.to_opencl.spaces import FunctionCopy, library_name, space_of
from nbgpu.porting.to_opencl.sub_groups import is_in_warp
from nbgpu.porting.to_opencl.uniformity import is_collective

MOST_THREADS = 1024


@dataclass(eq=False)
class Moved:
    name: str
    type: types.Type
    space: str
    node: Node | None = None
    """None for the port's own scratch memory."""

    @property
    def is_dynamic(self) -> bool:
        return self.node is not None and self.space == "local" and self.node["storageClass"] == "extern"

    @property
    def is_scalar(self) -> bool:
        return not self.type.is_array

    @property
    def pointer(self) -> types.Type:
        rest = re.sub(r"\[\d*\]", "", self.type.declarator, count=1)
        return self.type._replace(declarator=f"(*){rest}" if "[" in rest else f"{rest}*")

    def parameter(self) -> str:
        return f"__{self.space} {self.pointer.declare(self.name)}"


class MovedVariables:
    def __init__(
        self,
        tree: Tree,
        instances: list[FunctionCopy],
        settable: Collection[str],
        words: Collection[str],
        has_sub_groups: bool,
    ) -> None:
        self._tree, self._settable, self._has_sub_groups = tree, settable, has_sub_groups
        self.moved: dict[str, Moved] = {}
        self.fixed: list[Node] = []
        """`__constant__` variables with initial values, which stay where they are."""
        room = 1 if has_sub_groups else MOST_THREADS  # A vote of the whole block needs only its count.
        self.scratch = Moved("lanes" if "lanes" not in words else "lane_values", types.parse(f"uint[{room}]"), "local")
        self._own: dict[Node, list[Moved]] = {}
        for instance in instances:
            if instance.function not in self._own:
                self._own[instance.function] = self._find(instance.function)
        for top in tree.declarations:
            self.get(top)
        self._rename(instances, words)

    def _find(self, function: Node) -> list[Moved]:
        found = []
        for node in function.walk():
            declared = (
                node if node.kind == "VarDecl" else self._tree.named(node) if node.kind == "DeclRefExpr" else None
            )
            if declared and (moved := self.get(declared)):
                found.append(moved)
            elif is_collective(name := library_name(self._tree, node)) and name not in ("__syncthreads", "__syncwarp"):
                if self._has_sub_groups and is_in_warp(name):
                    continue
                found.append(self.scratch)
                if any(
                    types.SIZES.get(types.scalar(child.type) or "", 8) == 8
                    for child in node.children[1 + name.endswith("_sync") :]
                ):
                    self.scratch.type = self.scratch.type._replace(base="ulong")
        return found

    def get(self, node: Node) -> Moved | None:
        if node.kind != "VarDecl" or node.id in self.moved:
            return self.moved.get(node.id)
        space, scope = space_of(node), node.parent.parent if node.parent else None
        if space == "local":
            is_in_place = scope is not None and scope.parent is not None and scope.parent.has("CUDAGlobal")
            if is_in_place and node["storageClass"] != "extern":
                return None
        elif space == "private" or (space == "constant" and "const" in types.parse(node.type).qualifiers):
            return None
        elif space == "constant" and has_value(node) and node.name not in self._settable:
            self.fixed += [node] * (node not in self.fixed)
            return None
        written = node.written_type if "[" in node.written_type or "[" not in node.type else node.type
        self.moved[node.id] = Moved(node.name, types.parse(written), space, node)
        return self.moved[node.id]

    def needed(self, instance: FunctionCopy) -> list[Moved]:
        """By a function and all that it calls: the host's variables, then dynamic and static shared memory."""
        found = dict.fromkeys(moved for reached in instance.reached() for moved in self._own[reached.function])
        return sorted(
            found,
            key=lambda moved: (
                moved.space == "local",
                not moved.is_dynamic,
                moved.node.place.expansion if moved.node else 1 << 60,
            ),
        )

    def _rename(self, instances: list[FunctionCopy], words: Collection[str]) -> None:
        """One that has moved must not meet another of its name."""
        taken = set(words)
        for instance in instances:
            declared = [node for node in instance.function.walk() if node.kind.endswith("VarDecl")]
            seen = {node.name for node in declared if node.id not in self.moved}
            for moved in self.needed(instance):
                if moved.name in seen:
                    moved.name = next(
                        name for number in range(2, len(taken) + 3) if (name := f"{moved.name}_{number}") not in taken
                    )
                    taken.add(moved.name)
                seen.add(moved.name)


def has_value(node: Node) -> bool:
    return node.value is not None and (node.value.kind != "CXXConstructExpr" or bool(node.value.children))
