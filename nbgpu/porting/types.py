"""Types as clang prints them, taken apart."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

C_NAMES = {
    "char": "signed char",
    "uchar": "unsigned char",
    "short": "short",
    "ushort": "unsigned short",
    "int": "int",
    "uint": "unsigned int",
    "long": "long",
    "ulong": "unsigned long",
    "longlong": "long long",
    "ulonglong": "unsigned long long",
    "float": "float",
    "double": "double",
}
"""By the names that vector types start with."""
SIZES = {"bool": 1, "char": 1, "uchar": 1, "short": 2, "ushort": 2, "half": 2, "int": 4, "uint": 4, "float": 4}
SIZES |= {"long": 8, "ulong": 8, "double": 8}

_SHORT_NAMES = {name: short for short, name in C_NAMES.items()} | {"char": "char", "bool": "bool", "half": "half"}
_ALIASES = {"size_t": "ulong", "uintptr_t": "ulong", "ptrdiff_t": "long", "intptr_t": "long", "unsigned": "uint"}
_ALIASES |= {f"{u}int{8 * SIZES[name]}_t": u + name for u in ("", "u") for name in ("char", "short", "int", "long")}
_QUALIFIER = re.compile(r"\b(const|volatile|__restrict|restrict|__(private|global|local|constant|generic))\b ?")
_TO_FUNCTION = re.compile(r"([*&\w ]*\((?:[^()*&]+::)?)[*&]((?:const|volatile| )*)([^()]*)\)(\(.*)")


class Vector(NamedTuple):
    element: str
    count: int  # type: ignore[assignment]

    @property
    def name(self) -> str:
        return f"{self.element}{self.count}"


class Type(NamedTuple):
    base: str
    """Without qualifiers, and without `struct` or its kin. A pointer to a function is a base of its own."""
    qualifiers: tuple[str, ...]
    """Those of the base."""
    declarator: str
    """The rest, such as `*const` or `(*)[4]`."""

    @property
    def pointers(self) -> int:
        return self.declarator.count("*")

    @property
    def is_reference(self) -> bool:
        return "&" in self.declarator

    @property
    def is_array(self) -> bool:
        return "[" in self.declarator and "(" not in self.declarator

    @property
    def is_function(self) -> bool:
        return bool(re.search(r"\((?![*&])", self.declarator))

    @property
    def is_function_pointer(self) -> bool:
        return "*)(" in self.base and not self.base.endswith(">")

    def declare(self, name: str = "", base: str = "") -> str:
        """The declaration of `name`, in which a reference is a pointer."""
        rest = re.sub(r"&+", "*", _QUALIFIER.sub(lambda m: m[0] * (m[1] in ("const", "volatile")), self.declarator))
        cut = re.search(r"[)\[]|$", rest)
        left, right = (rest[: cut.start()].strip(), rest[cut.start() :]) if cut else (rest, "")
        start = " ".join([*self.qualifiers, base or self.base])
        return f"{start} {left}{name}{right}" if "(" in left else f"{start}{left} {name}".rstrip() + right


@functools.lru_cache(maxsize=4096)
def parse(text: str) -> Type:
    text = re.sub(r"_Atomic\(([\w ]+)\)", r"\1", text)
    depth, cut = 0, len(text)
    for match in re.finditer(r"\((?:anonymous|unnamed|lambda)[^()]*\)|__attribute__\(\(.*?\)\)\)?|[<>*&(\[]", text):
        depth += (match[0] == "<") - (match[0] == ">")
        if not depth and match[0] in "*&([":
            cut = match.start()
            break
    if found := _TO_FUNCTION.fullmatch(text, cut):
        base = f"{text[: found.end(1)]}*){found[4]}"
        return Type(base, tuple(re.findall("const|volatile", found[2])), found[3].strip())
    head, bracket, arguments = text[:cut].partition("<")
    arguments, closing, tail = arguments.rpartition(">")
    qualifiers = tuple(match[1] for match in _QUALIFIER.finditer(f"{head} {tail}"))
    head = re.sub(r"^(struct|class|union|enum|typename) ", "", _QUALIFIER.sub("", head))
    return Type(
        (head + bracket + arguments + closing + _QUALIFIER.sub("", tail)).strip(), qualifiers, text[cut:].strip()
    )


def function_parts(text: str) -> tuple[str, str, str, str]:
    """Of a function or a pointer to one: what it returns, a method's class, the parameters, and what follows them."""
    type = parse(text)
    text = type.base if type.is_function_pointer else text
    match = re.fullmatch(r"([^()]*)(?:\((?:([^()*]+)::)?\*\))?\((.*)\)([\w &]*?)(?: -> (.*))?", text)
    return (match[5] or match[1], match[2] or "", match[3], match[4]) if match else (text, "", "", "")


def scalar(text: str) -> str | None:
    """OpenCL's name for a type, if it is a number."""
    type = parse(text)
    name = _SHORT_NAMES.get(type.base) or _ALIASES.get(type.base.removeprefix("std::"), type.base)
    name = name.replace("longlong", "long")
    return name if name in SIZES and not type.declarator.strip("& ") else None


def vector(base: str) -> Vector | None:
    match = re.fullmatch(
        r"HIP_vector_type<([\w ]+), (\d)U?>|([\w ]+) __attribute__\(\(ext_vector_type\((\d+)\)\)\)", base
    )
    if match:
        element = match[1] or match[3]
        return Vector(_SHORT_NAMES.get(element, element), int(match[2] or match[4]))
    match = re.fullmatch(rf"({'|'.join(C_NAMES)})(\d+)", base)
    return Vector(match[1], int(match[2])) if match else None


def native_vector(base: str) -> Vector | None:
    """One that CUDA and HIP have. A `float8` there is the source's own struct."""
    found = vector(base)
    return found if found and found.count <= 4 else None


def is_integer(name: str | None) -> bool:
    return name in SIZES and name not in ("float", "double", "half")
