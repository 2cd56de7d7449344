"""Python, written in a C kernel."""

from __future__ import annotations

import re

from nbgpu.frontends.clang.habits.rules import (
    MATHS,
    OPERAND,
    UNKNOWN,
    Line,
    changing,
    rewrite,
    rule,
    say,
)

_PASS_THE_LENGTH = "a pointer does not know its array's length: add a parameter such as `int n`, and use that"


@rule(
    r"indirection requires pointer operand|invalid operands to binary expression \('[\w ]*(float|double)|'\d+ \^ \d+'"
)
def _power(line: Line) -> str:
    found = line.around(rf"({OPERAND})\s*(\*\*|\^)\s*(-?{OPERAND})")
    if not found or (found[2] == "^" and line.marked != "^"):
        return ""
    base, operator, exponent = found.groups()
    if exponent in ("2", "3") and not re.search(r"\+\+|--", base):
        new = " * ".join([base] * int(exponent))
        new = f"({new})" if line.code[: found.start()].rstrip().endswith(("/", "%")) else new
    else:
        new = f"pow((float){base}, (float){exponent})" if line.is_opencl else f"powf({base}, {exponent})"
    return changing(found[0], new, "C has no `**`" if operator == "**" else "in C, `^` is the exclusive or")


@rule(r"invalid operands to binary expression \(.*(float|double)")
def _remainder(line: Line) -> str:
    name = "fmod" if line.is_opencl or "double" in line.match.string else "fmodf"
    cast = "(float)" * (line.is_opencl and "double" not in line.match.string)
    pattern = rf"((?:{OPERAND}\s*[*/]\s*)*{OPERAND})\s*%\s*({OPERAND})"
    return line.change(pattern, rf"{name}({cast}\1, {cast}\2)", "`%` takes only integers") * (line.marked == "%")


@rule(r"expected ';'|expected '\)'|expected '\]'")
def _floor_division(line: Line) -> str:
    found = re.match(r"\s*(//\s*[\w(][^;]*);\s*$", line.text[line.at :])
    return (
        changing(found[1], found[1][1:], "in C, `//` starts a comment, and `/` on integers rounds toward zero")
        if found
        else ""
    )


@rule(r"invalid preprocessing directive")
def _comment(line: Line) -> str:
    is_prose = re.match(r"\s*#+ +\w", line.text) and "did you mean" not in line.match.string
    return changing("#", "//", "a comment in C starts with `//`") if is_prose else ""


@rule(r"expected '\(' after '(for|if|while)'")
def _python_head(line: Line) -> str:
    if loop := line.around(r"for\s+(\w+)\s+in\s+range\s*\(((?:[^()]|\([^()]*\))*)\)\s*:?"):
        name, given = loop[1], [part.strip() for part in re.split(r",(?![^()]*\))", loop[2])]
        first, limit, step = [*["0"] * (len(given) == 1), *given, "1"][:3]
        new = f"for (int {name} = {first}; {name} {'>' if step[:1] == '-' else '<'} {limit}; {name} += {step})"
        return changing(loop[0], new.replace(f"{name} += 1)", f"++{name})"), "C has no `range`")
    return line.change(r"(if|while)\s+([^:{]+?)\s*(?::|(?=\s*\{))", r"\1 (\2)", "in C a condition stands in brackets")


@rule(r"left operand of comma operator has no effect|subscripted value is not an array")
def _two_subscripts(line: Line) -> str:
    found = line.around(r"(\w+)\s*\[([^][,]+)(,|\]\s*\[)\s*([^][,]+)\]")
    if not found:
        is_first = re.search(r"\w\s*$", line.code[: line.at]) and "subscripted" in line.match[0]
        words = re.findall(r"\w+", line.code[: line.at])
        return f"`{words[-1]}` is a single number; to pass an array, declare it with a `*`" if is_first else ""
    name, row, between, column = (part.strip() for part in found.groups())
    flat = f"`{name}[{row if row.isidentifier() else f'({row})'} * width + {column}]`, where `width` is a row's length"
    if between == ",":
        return (
            f"C drops what is before the comma; for a pointer write {flat}, "
            f"and for a declared array `{name}[{row}][{column}]`"
        )
    return f"a pointer takes one index, with the rows end to end: write {flat}"


@rule(UNKNOWN + r"'(math|np|numpy)'")
def _module(line: Line) -> str:
    suffix = "" if line.is_opencl else "f"
    constant = line.change(r"\w+\.pi\b", "3.14159265f")
    return constant or line.change(rf"\w+\.({MATHS})\b", rf"\1{suffix}", "C's maths functions have no module")


@rule(r"member reference base type '[^']*\*|'sizeof ?\(\w+\)' will return the size of the pointer|identifier 'len'")
def _length(line: Line) -> str:
    return _PASS_THE_LENGTH * bool(re.search(r"\.\s*(size|shape|length)\b|\b(len|sizeof)\b", line.code))


rewrite(UNKNOWN + "'elif'", "elif", "else if")
rewrite(
    UNKNOWN + "'cuda'", r"cuda\.grid\(1\)", "(blockIdx.x * blockDim.x + threadIdx.x)", "that is Numba's", "cuda hip"
)
rewrite(UNKNOWN + "'cuda'", r"cuda\.syncthreads", "__syncthreads", "that is Numba's", "cuda hip")
rewrite(UNKNOWN + "'cuda'", r"cuda\.((?:thread|block|grid)(?:Idx|Dim))", r"\1", "that is Numba's", "cuda hip")
rewrite(
    "chained comparison",
    rf"({OPERAND})\s*([<>]=?)\s*({OPERAND}(?:\s*[-+*]\s*{OPERAND})*)\s*([<>]=?)",
    r"\1 \2 \3 && \3 \4",
    "C compares two things at a time",
)
rewrite(r"expected '\)'", r"and\b", "&&", "OpenCL C has no `and`", "opencl")
rewrite(r"expected '\)'", r"or\b", "||", "OpenCL C has no `or`", "opencl")
say(
    UNKNOWN + r"'(print|cout)'|no member named 'cout'|__host__ variable 'cout'",
    r'a kernel prints with `printf`, as in `printf("%d %f\\n", i, value);`',
)
