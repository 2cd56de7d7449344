"""C types as the compiler laid them out, and the kernels and variables that have them.

These are named tuples because a dataclass adds about a millisecond to `import nbgpu`.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from nbgpu.diagnostics import Index3, Span

TypeKind = Literal[
    "bool", "int", "uint", "char", "float", "bfloat", "float8", "vector", "array", "struct", "pointer", "opaque",
    "image", "sampler",
]  # fmt: skip


class Field(NamedTuple):
    name: str
    offset: int
    type: CType


class CType(NamedTuple):
    kind: TypeKind
    name: str
    size: int
    const: bool = False
    element: CType | None = None
    """What a pointer points to, or what an array or a vector holds. For an image, its name is the plain type's."""
    length: int = 0
    fields: tuple[Field, ...] = ()
    space: str = ""
    """An OpenCL pointer's address space, or an image's access, such as `read_only`."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.length, *self.element.shape) if self.kind == "array" and self.element else ()

    @property
    def item(self) -> CType:
        """The element of an array of any rank; any other type is its own item."""
        return self.element.item if self.kind == "array" and self.element else self

    def pointer_offsets(self) -> list[int]:
        if self.kind == "pointer":
            return [0]
        if self.kind == "array" and self.element and (inner := self.element.pointer_offsets()):
            return [index * self.element.size + offset for index in range(self.length) for offset in inner]
        return [field.offset + offset for field in self.fields for offset in field.type.pointer_offsets()]

    def declare(self, name: str = "") -> str:
        """The declaration of `name`, as C spells it."""
        if self.kind == "array":
            return self.item.declare(name) + "".join(f"[{count}]" for count in self.shape)
        if self.kind == "pointer" and self.element and not self.name:
            space = f"__{self.space} " if self.space else ""
            if self.element.kind == "array":
                return space + self.element.declare(f"(*{name})")
            return f"{space}{self.element.declare()}* {name}".rstrip()
        return f"{'const ' if self.const else ''}{self.name} {name}".rstrip()


class Parameter(NamedTuple):
    name: str
    type: CType


def as_constant(parameter: Parameter) -> Parameter:
    """With `const` on what it points to."""
    element = parameter.type.element
    return parameter._replace(type=parameter.type._replace(element=element and element._replace(const=True)))


class Signature(NamedTuple):
    """A compiled kernel."""

    name: str
    """With its namespaces and template arguments."""
    symbol: str
    parameters: tuple[Parameter, ...]
    span: Span | None = None
    max_threads: int | None = None
    """From `__launch_bounds__`."""
    required_block: Index3 | None = None
    """From `reqd_work_group_size`."""
    restricted: tuple[int, ...] = ()
    """The places of the parameters that are `restrict`."""
    required_warp: int | None = None
    """From `intel_reqd_sub_group_size`."""
    allows_uneven_blocks: bool = False
    """The last block along an axis may be smaller than the rest, as from OpenCL C 2.0 on."""

    def __str__(self) -> str:
        return f"{self.name}({', '.join(parameter.type.declare(parameter.name) for parameter in self.parameters)})"


def bare_name(name: str) -> str:
    """A kernel's, without its namespaces and template arguments."""
    return name.partition("<")[0].rpartition("::")[2]


class TemplateParameter(NamedTuple):
    name: str
    is_type: bool
    default: str | None = None
    is_pack: bool = False


class Template(NamedTuple):
    """A kernel template, which has no types and no code until it is given arguments."""

    name: str
    template_parameters: tuple[TemplateParameter, ...]
    parameters: tuple[tuple[str, ...], ...]
    """The tokens of each function parameter."""
    text: str

    def __str__(self) -> str:
        return self.text


class Symbol(NamedTuple):
    """A `__constant__` or `__device__` variable."""

    name: str
    symbol: str
    type: CType
    holds_addresses: bool = False
    """Its initial value has a pointer to something in the same build."""
