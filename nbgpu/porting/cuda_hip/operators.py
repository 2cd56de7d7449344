"""Operators on vector types, which HIP has and CUDA lacks."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nbgpu.frontends.cxx import outline
from nbgpu.frontends.cxx.lexer import blank
from nbgpu.porting import edits
from nbgpu.porting.draft import Draft
from nbgpu.porting.edits import Edit

VECTOR = re.compile(r"(u?(?:char|short|int|long|longlong)|float|double)([1-4])")

_HEAD = re.compile(r"\boperator\s*([-+*/%&|^]=?|<<=?|>>=?)\s*\(([^()]*)\)\s*\{")


def remove_clashing(draft: Draft) -> Iterator[Edit]:
    """A source's own operator is ambiguous beside HIP's. It can go if it does the same."""
    if "operator" not in draft.tokens.places:
        return
    code = blank(draft.text)
    try:
        declarations = outline.declarations(code, ())
    except outline.Unbalanced:
        return
    for declaration in declarations:
        head = _HEAD.search(code, declaration.start, declaration.end) if declaration.function == "operator" else None
        if not head:
            continue
        sign = head[1]
        parameters = [re.findall(r"\w+", re.sub(r"\bconst\b", "", part)) for part in head[2].split(",")]
        vectors = [match for words in parameters if words and (match := VECTOR.fullmatch(words[0]))]
        if len({match[0] for match in vectors}) != 1 or any(len(words) < 2 for words in parameters):
            continue
        # HIP's other operators are templates, and the source's own win against those.
        if not (sign.endswith("=") or len(parameters) == 1 or (sign in "*/" and len(vectors) == 2)):
            continue
        element = vectors[0][1]
        scalars = ["".join(words[:-1]).replace("unsigned", "u") for words in parameters if words[0] != vectors[0][0]]
        if scalars not in ([], [element]) or (sign.endswith("=") and parameters[0][0] != vectors[0][0]):
            continue
        if _is_element_wise(sign, parameters, int(vectors[0][2]), code[head.end() : declaration.end]):
            yield Edit(*edits.whole_lines(draft.text, declaration.start, declaration.end), "")
            message = f"HIP's `{vectors[0][0]}` has this `{sign}` already, and two would be ambiguous"
            draft.info("vector-operator", message, head.start())
        else:
            message = f"HIP's `{vectors[0][0]}` has its own element-wise `{sign}`, which clashes with this one"
            draft.manual("vector-operator", message, head.start(), "make it a function with a name, and call that")


def _is_element_wise(sign: str, parameters: list[list[str]], count: int, body: str) -> bool:
    body, plain = "".join(body.split()), sign.rstrip("=")
    for member in "xyzw"[:count]:
        operands = [
            re.escape(f"{words[-1]}.{member}" if VECTOR.fullmatch(words[0]) else words[-1]) for words in parameters
        ]
        left, right = operands if len(operands) == 2 else ("", operands[0])
        spellings = [left + re.escape(sign) + right]
        spellings += [f"{left}={left}{re.escape(plain)}{right}"] if sign != plain else []
        spellings += [right + re.escape(sign) + left] if sign in ("*", "+") else []
        body, found = re.subn(rf"(?:{'|'.join(spellings)})\b", member.upper(), body, count=1)
        if not found:
            return False
    members = "XYZW"[:count]
    listed, assigned = ",".join(members), "".join(rf"\w+\.{member.lower()}={member};" for member in members)
    forms = (
        rf"return\w*[({{]{listed}[)}}];",
        rf"\w+=?\w*[({{]{listed}[)}}];return\w+;",
        rf"{';'.join(members)};(return\w+;)?",
        rf"\w+;{assigned}return\w+;",
    )
    return any(re.fullmatch(form + "}", body) for form in forms)


def definition(sign: str, types: list[str], vector: str, members: list[str]) -> str:
    """An element-wise operator for CUDA. Each of `types` is `vector`, or a scalar that stands for all elements."""
    names = "ab"[: len(types)]
    parameters = ", ".join(f"{type} {name}" for type, name in zip(types, names, strict=True))
    rows = [
        [f"{name}.{m}" if type == vector else name for type, name in zip(types, names, strict=True)] for m in members
    ]
    if sign in ("==", "!="):
        result, value = "bool", (" && " if sign == "==" else " || ").join(f" {sign} ".join(row) for row in rows)
    elif sign.endswith("=") or sign in ("++", "--"):
        result, parameters = f"{vector}&", parameters.replace(vector, f"{vector}&", 1)
        steps = "".join(f"{f' {sign} '.join(row) if len(row) > 1 else sign + row[0]}; " for row in rows)
        return f"__device__ inline {result} operator{sign}({parameters}) {{ {steps}return a; }}"
    else:
        result = vector
        value = f"make_{vector}({', '.join(f' {sign} '.join(row) if len(row) > 1 else sign + row[0] for row in rows)})"
    return f"__device__ inline {result} operator{sign}({parameters}) {{ return {value}; }}"
