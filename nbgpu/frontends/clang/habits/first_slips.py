"""What most people get wrong once, in their first kernels."""

from __future__ import annotations

import re

from nbgpu.frontends.clang.habits.rules import (
    BRACKETS,
    INDICES,
    OPERAND,
    Line,
    changing,
    rewrite,
    rule,
    say,
)

rewrite("called object type", rf"({INDICES}\.[xyz])\s*\(\s*\)", r"\1", "it is a number, and no function", "cuda hip")
rewrite(
    r"call to 'atomic\w+'(?s:.*)take the address",
    rf"(atomic\w+\s*\()\s*({OPERAND})",
    r"\1&\2",
    "an atomic takes the element's address",
    "cuda hip",
)
rewrite("a type specifier is required", r"__global__\s+(\w+)(?=\s*\()", r"__global__ void \1", "", "cuda hip")
rewrite(
    "array subscript is not an integer",
    rf"(\w+)\s*\[((?:[^][]|{BRACKETS})+)\]",
    r"\1[(int)(\2)]",
    "an index must be an integer",
)
rewrite("assignment as a condition", rf"({OPERAND})\s*=(?!=)", r"\1 ==", "`=` sets it, and `==` compares")
rewrite("equality comparison result unused", rf"({OPERAND})\s*==", r"\1 =", "`==` compares, and `=` sets it")
say(
    r"must have void return type|kernel must have void|void function '\w+' should not return a value",
    "a `void` function such as a kernel returns nothing: write the result to an array that is passed to it",
)
say(
    r"call to 'atomic(Max|Min)'(?s:.*)from '(float|double) \*'",
    r"CUDA has no `atomic\1` for `\2`: reduce in shared memory, and write one value for each block",
    "cuda",
)
say(
    r"call to 's?rand'(?s:.*)__host__",
    "`rand` is not marked `__device__`: pass in an array of random numbers, or draw them with `curand_kernel.h`",
    "cuda hip",
)


@rule(r"operator\[\]|'(const )?(uint3|dim3)'", "cuda hip")
def _no_axis(line: Line) -> str:
    found = re.search(rf"\b{INDICES}\b(?!\s*\.)", line.code)
    return changing(found[0], f"{found[0]}.x", "it has an x, a y and a z") if found else ""


@rule(r"no member named '([XYZ])' in '(uint3|dim3)", "cuda hip")
def _capital_axis(line: Line) -> str:
    return line.change(r"(\w+)\.[XYZ]\b", rf"\1.{line.match[1].lower()}")


@rule(r"variable.length array|array type needs an explicit size", "cuda hip")
def _shared_size(line: Line) -> str:
    found = line.around(r"__shared__\s+([\w ]+?)\s*\[([^]]*)\]\s*;")
    if not found:
        return (
            "an array's size must be known when compiling: use a `#define` or a `constexpr` with the most that it needs"
            * ("length" in line.match[0])
        )
    fact = "this size is not known when compiling"
    return (
        f"{changing(found[0], f'extern __shared__ {found[1]}[];', fact)}, "
        "and give the bytes third in the launch; or use a constant"
    )


@rule("initialization is not supported for __shared__", "cuda hip")
def _shared_value(line: Line) -> str:
    if found := line.around(r"(__shared__\s+[\w ]+?\s(\w+))\s*=\s*([^;,{]+);"):
        new = f"{found[1]}; if (threadIdx.x == 0) {found[2]} = {found[3]}; __syncthreads();"
        return changing(found[0], new, "a thread has to set it")
    return "declare it with no value, let the threads set its elements, and put `__syncthreads();` after that"


@rule("read-only variable is not assignable")
def _const_target(line: Line) -> str:
    found = re.search(rf"(\w+)\s*{BRACKETS}+\s*$", line.code[: line.at])
    return f"`{found[1]}` is declared `const`: if the kernel is to write it, take the `const` away" if found else ""


@rule(r"call to '(\w+)'(?s:.*)call to __host__ function from __(global|device)__ function \(line (\d+)\)", "cuda hip")
def _host_function(line: Line) -> str:
    return (
        "a kernel can call only functions marked `__device__`: "
        f"put `__device__` before `{line.match[1]}`'s type at line {line.match[3]}"
    )


@rule(r"undeclared identifier '(\w+)'$")
def _undeclared(line: Line) -> str:
    """A name's first use is to be given a value, as in Python."""
    is_first = re.search(r"(^|[;{]|for\s*\()\s*$", line.code[: line.at])
    found = re.match(r"(\w+)\s*=(?!=)([^;]*)", line.code[line.at :]) if is_first else None
    if not found:
        return ""
    if re.fullmatch(rf"(\s|[-+*]|\d+(?!\.)|{INDICES}\.\w|get_\w+\(\d\))+", found[2]) and (
        "for" in line.code or not found[2].strip().isdigit()
    ):
        return changing(f"{found[1]} =", f"int {found[1]} =", "in C a variable is declared with its type")
    return f"in C a variable is declared with its type, as in `float {found[1]} = ...` or `int {found[1]} = ...`"


@rule(r"expected ';' (after|at end of)")
def _semicolon(line: Line) -> str:
    rest = line.text[line.at :].strip()
    if line.code[line.at :].strip() or rest.endswith(";"):  # That may be Python's `//`.
        return ""
    return "put `;` before the comment" if rest else "put `;` at the end of this line"
