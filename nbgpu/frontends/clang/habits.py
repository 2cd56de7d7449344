"""Remedies for what people bring along from Python, or from another GPU language, and for first slips in C.

Each rule has a pattern for clang's message, and looks at the line itself for the edit. Where the line is not as the
rule expects, it says nothing.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.frontends.cxx.lexer import blank
from nbgpu.frontends.source import Source

_BRACKETS = r"(?:\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\[(?:[^][]|\[[^][]*\])*\])"
_OPERAND = rf"(?:[\w.]+|{_BRACKETS})(?:{_BRACKETS}|\.\w+|->\w+)*"
_MATHS = (
    "sqrt|rsqrt|cbrt|exp|exp2|exp10|expm1|log|log2|log10|log1p|pow|sin|cos|tan|asin|acos|atan|atan2|sinh|cosh|tanh|"
    "fabs|fmin|fmax|fmod|fma|floor|ceil|round|trunc|rint|hypot|erf|erfc|copysign"
)
_PASS_THE_LENGTH = "a pointer does not know its array's length: add a parameter such as `int n`, and use that"
_UNKNOWN = r"(?:undeclared identifier|unknown type name) "


class Line:
    """The line of a diagnostic, without its comments and literals."""

    def __init__(self, span: Span, match: re.Match[str], language: str) -> None:
        self.code, self.at, self.marked = blank(span.text), span.column - 1, span.marked
        self.text, self.match, self.is_opencl = span.text, match, language == "opencl"

    def around(self, pattern: str) -> re.Match[str] | None:
        """The first stretch that fits and has the marked place in it."""
        found = (re.compile(pattern).match(self.code, word.start()) for word in re.finditer(r"\w+|\S", self.code))
        return next((each for each in found if each and each.start() <= self.at <= each.end()), None)

    def change(self, pattern: str, new: str, fact: str = "") -> str:
        found = self.around(pattern)
        return _change(found[0], found.expand(new), fact) if found else ""


Rule = Callable[[Line], str]
_RULES: list[tuple[str, str, Rule]] = []


def _rule(pattern: str, languages: str = "cuda hip opencl") -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.append((languages, pattern, rule))
        return rule

    return register


def _rewrite(message: str, old: str, new: str, fact: str = "", languages: str = "cuda hip opencl") -> None:
    _rule(message, languages)(lambda line: line.change(old, new, fact))


def _say(message: str, help: str, languages: str = "cuda hip opencl") -> None:
    _rule(message, languages)(lambda line: line.match.expand(help))


def _change(old: str, new: str, fact: str = "") -> str:
    return f"{fact}{'; ' * bool(fact)}change `{old.strip()}` to `{new.strip()}`"


def remedy(diagnostic: Diagnostic, language: str) -> str:
    text = "\n".join([diagnostic.message, *diagnostic.notes])
    for languages, pattern, rule in _RULES:
        match = re.search(pattern, text) if language and language in languages else None
        if match and diagnostic.span and (help := rule(Line(diagnostic.span, match, language))):
            return help
    return ""


def idle_barriers(source: Source) -> Iterator[Diagnostic]:
    """clang says nothing of these, since the name is a macro of ours."""
    for match in re.finditer(
        r"(?:^|(?<=[;{})])|(?<=\belse))\s*(__sync(?:threads|warp)|__threadfence)\s*;", source.code
    ):
        if "(void)" not in source.code[max(match.start() - 6, 0) : match.start()]:
            span = source.span_at(source.text, match.start(1), len(match[1]))
            help = _change(f"{match[1]};", f"{match[1]}();")
            yield Diagnostic(f"`{match[1]}` is named but not called, so it does nothing", span, "warning", help)


# From Python.


@_rule(
    r"indirection requires pointer operand|invalid operands to binary expression \('[\w ]*(float|double)|'\d+ \^ \d+'"
)
def _power(line: Line) -> str:
    found = line.around(rf"({_OPERAND})\s*(\*\*|\^)\s*(-?{_OPERAND})")
    if not found or (found[2] == "^" and line.marked != "^"):
        return ""
    base, operator, exponent = found.groups()
    if exponent in ("2", "3") and not re.search(r"\+\+|--", base):
        new = " * ".join([base] * int(exponent))
        new = f"({new})" if line.code[: found.start()].rstrip().endswith(("/", "%")) else new
    else:
        new = f"pow((float){base}, (float){exponent})" if line.is_opencl else f"powf({base}, {exponent})"
    return _change(found[0], new, "C has no `**`" if operator == "**" else "in C, `^` is the exclusive or")


@_rule(r"invalid operands to binary expression \(.*(float|double)")
def _remainder(line: Line) -> str:
    name = "fmod" if line.is_opencl or "double" in line.match.string else "fmodf"
    cast = "(float)" * (line.is_opencl and "double" not in line.match.string)
    pattern = rf"((?:{_OPERAND}\s*[*/]\s*)*{_OPERAND})\s*%\s*({_OPERAND})"
    return line.change(pattern, rf"{name}({cast}\1, {cast}\2)", "`%` takes only integers") * (line.marked == "%")


@_rule(r"expected ';'|expected '\)'|expected '\]'")
def _floor_division(line: Line) -> str:
    found = re.match(r"\s*(//\s*[\w(][^;]*);\s*$", line.text[line.at :])
    return (
        _change(found[1], found[1][1:], "in C, `//` starts a comment, and `/` on integers rounds toward zero")
        if found
        else ""
    )


@_rule(r"invalid preprocessing directive")
def _comment(line: Line) -> str:
    is_prose = re.match(r"\s*#+ +\w", line.text) and "did you mean" not in line.match.string
    return _change("#", "//", "a comment in C starts with `//`") if is_prose else ""


@_rule(r"expected '\(' after '(for|if|while)'")
def _python_head(line: Line) -> str:
    if loop := line.around(r"for\s+(\w+)\s+in\s+range\s*\(((?:[^()]|\([^()]*\))*)\)\s*:?"):
        name, given = loop[1], [part.strip() for part in re.split(r",(?![^()]*\))", loop[2])]
        first, limit, step = [*["0"] * (len(given) == 1), *given, "1"][:3]
        new = f"for (int {name} = {first}; {name} {'>' if step[:1] == '-' else '<'} {limit}; {name} += {step})"
        return _change(loop[0], new.replace(f"{name} += 1)", f"++{name})"), "C has no `range`")
    return line.change(r"(if|while)\s+([^:{]+?)\s*(?::|(?=\s*\{))", r"\1 (\2)", "in C a condition stands in brackets")


@_rule(r"left operand of comma operator has no effect|subscripted value is not an array")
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


@_rule(_UNKNOWN + r"'(math|np|numpy)'")
def _module(line: Line) -> str:
    suffix = "" if line.is_opencl else "f"
    constant = line.change(r"\w+\.pi\b", "3.14159265f")
    return constant or line.change(rf"\w+\.({_MATHS})\b", rf"\1{suffix}", "C's maths functions have no module")


@_rule(r"member reference base type '[^']*\*|'sizeof ?\(\w+\)' will return the size of the pointer|identifier 'len'")
def _length(line: Line) -> str:
    return _PASS_THE_LENGTH * bool(re.search(r"\.\s*(size|shape|length)\b|\b(len|sizeof)\b", line.code))


_rewrite(_UNKNOWN + "'elif'", "elif", "else if")
_rewrite(
    _UNKNOWN + "'cuda'", r"cuda\.grid\(1\)", "(blockIdx.x * blockDim.x + threadIdx.x)", "that is Numba's", "cuda hip"
)
_rewrite(_UNKNOWN + "'cuda'", r"cuda\.syncthreads", "__syncthreads", "that is Numba's", "cuda hip")
_rewrite(_UNKNOWN + "'cuda'", r"cuda\.((?:thread|block|grid)(?:Idx|Dim))", r"\1", "that is Numba's", "cuda hip")
_rewrite(
    "chained comparison",
    rf"({_OPERAND})\s*([<>]=?)\s*({_OPERAND}(?:\s*[-+*]\s*{_OPERAND})*)\s*([<>]=?)",
    r"\1 \2 \3 && \3 \4",
    "C compares two things at a time",
)
_rewrite(r"expected '\)'", r"and\b", "&&", "OpenCL C has no `and`", "opencl")
_rewrite(r"expected '\)'", r"or\b", "||", "OpenCL C has no `or`", "opencl")
_say(
    _UNKNOWN + r"'(print|cout)'|no member named 'cout'|__host__ variable 'cout'",
    r'a kernel prints with `printf`, as in `printf("%d %f\\n", i, value);`',
)

# From CUDA to OpenCL C, and back.

_rewrite(
    _UNKNOWN + rf"'(__)?({_MATHS})f'", r"(?:__)?(\w+)f\b", r"\1", "in OpenCL C one name serves all types", "opencl"
)
_rewrite(
    _UNKNOWN + "'__syncthreads'",
    r"__syncthreads(\s*\(\s*\))?",
    "barrier(CLK_LOCAL_MEM_FENCE)",
    "that is CUDA's",
    "opencl",
)
_rewrite(
    r"argument 'flags' was not|address of function",
    r"barrier(\s*\(\s*\)|(?=\s*;))",
    "barrier(CLK_LOCAL_MEM_FENCE)",
    "",
    "opencl",
)
_rewrite(r"argument 'axis' was not", r"(get_\w+)\s*\(\s*\)", r"\1(0)", "it takes the dimension, and x is 0", "opencl")
_rewrite(_UNKNOWN + "'__shared__'", "__shared__", "__local", "that is CUDA's", "opencl")
_rewrite(_UNKNOWN + "'__constant__'", "__constant__", "__constant", "that is CUDA's", "opencl")
_rewrite(_UNKNOWN + "'__device__'", r"__device__\s+(\w+)", r"\1", "in OpenCL C any function can be called", "opencl")
_rewrite(_UNKNOWN + r"'make_\w+'", r"make_(\w+\d)\b", r"(\1)", "that is CUDA's", "opencl")
_rewrite("expected expression", r"(float|int|uint|double)\s*\(", r"(\1)(", "OpenCL C has only C's casts", "opencl")
_rewrite("call to 'abs' is ambiguous", r"abs\b", "fabs", "in OpenCL C `abs` takes only integers", "opencl")
_rewrite(
    r"call to 'f?(min|max|pow)' is ambiguous",
    rf"(f?min|f?max|pow)\(((?:{_OPERAND}|[-+*/ ])+),\s*(-?\d+)\)",
    r"\1(\2, \3.0f)",
    "the two must have one type",
    "opencl",
)
_rewrite(
    "must reside in '__global'",
    r"((?:const\s+|unsigned\s+)*\w+(?:\s+const)?\s*\*\s*(?:restrict\s+)?\w+)",
    r"__global \1",
    "",
    "opencl",
)
_rewrite(
    r"initializing '[^']*' with an expression of type '(?:const )?__global",
    r"((?:const\s+)?\w+\s*\*\s*\w+)(?=\s*=)",
    r"__global \1",
    "a pointer says which memory it points to",
    "opencl",
)
_rewrite(
    r"initializing '[^']*' with an expression of type '(?:const )?__local",
    r"((?:const\s+)?\w+\s*\*\s*\w+)(?=\s*=)",
    r"__local \1",
    "a pointer says which memory it points to",
    "opencl",
)
_say(
    r"'(math|stdio|stdlib|cmath)(\.h)?' file not found",
    "OpenCL C has its maths and `printf` built in: delete this line",
    "opencl",
)
_say(
    r"call to 'atomic_(add|sub|min|max)' is ambiguous",
    (
        "OpenCL C 1.2 has atomics only for integers: for floats, "
        "reduce in `__local` memory and write one value for each group"
    ),
    "opencl",
)
_rewrite(
    _UNKNOWN + r"'CLK_\w+'|identifier 'barrier'",
    r"barrier\s*\([\w |]*\)",
    "__syncthreads()",
    "that is OpenCL's",
    "cuda hip",
)
_rewrite(
    _UNKNOWN + "'_*(?i:global)_*'", r"\w+(?=\s+void\b)", "__global__", "it has two underscores on each side", "cuda hip"
)
_rewrite(_UNKNOWN + "'(__)?(shared|local)_?_?'|name '_shared_'", r"_*(shared|local)_*\b", "__shared__", "", "cuda hip")


@_rule(_UNKNOWN + r"'atomic(Add|Sub|Min|Max|And|Or|Xor)'", "opencl")
def _atomic_name(line: Line) -> str:
    return _change(line.marked, f"atomic_{line.match[1].lower()}", "that is CUDA's") + ". It takes only integers"


# First slips in CUDA and HIP.

_INDICES = r"(threadIdx|blockIdx|blockDim|gridDim)"
_rewrite("called object type", rf"({_INDICES}\.[xyz])\s*\(\s*\)", r"\1", "it is a number, and no function", "cuda hip")
_rewrite(
    r"call to 'atomic\w+'(?s:.*)take the address",
    rf"(atomic\w+\s*\()\s*({_OPERAND})",
    r"\1&\2",
    "an atomic takes the element's address",
    "cuda hip",
)
_rewrite("a type specifier is required", r"__global__\s+(\w+)(?=\s*\()", r"__global__ void \1", "", "cuda hip")
_rewrite(
    "array subscript is not an integer",
    rf"(\w+)\s*\[((?:[^][]|{_BRACKETS})+)\]",
    r"\1[(int)(\2)]",
    "an index must be an integer",
)
_rewrite("assignment as a condition", rf"({_OPERAND})\s*=(?!=)", r"\1 ==", "`=` sets it, and `==` compares")
_rewrite("equality comparison result unused", rf"({_OPERAND})\s*==", r"\1 =", "`==` compares, and `=` sets it")
_say(
    r"must have void return type|kernel must have void|void function '\w+' should not return a value",
    "a `void` function such as a kernel returns nothing: write the result to an array that is passed to it",
)
_say(
    r"call to 'atomic(Max|Min)'(?s:.*)from '(float|double) \*'",
    r"CUDA has no `atomic\1` for `\2`: reduce in shared memory, and write one value for each block",
    "cuda",
)
_say(
    r"call to 's?rand'(?s:.*)__host__",
    "only the host has `rand`: pass in an array of random numbers, or draw them with `curand_kernel.h`",
    "cuda hip",
)


@_rule(r"operator\[\]|'(const )?(uint3|dim3)'", "cuda hip")
def _no_axis(line: Line) -> str:
    found = re.search(rf"\b{_INDICES}\b(?!\s*\.)", line.code)
    return _change(found[0], f"{found[0]}.x", "it has an x, a y and a z") if found else ""


@_rule(r"no member named '([XYZ])' in '(uint3|dim3)", "cuda hip")
def _capital_axis(line: Line) -> str:
    return line.change(r"(\w+)\.[XYZ]\b", rf"\1.{line.match[1].lower()}")


@_rule(r"variable.length array|array type needs an explicit size", "cuda hip")
def _shared_size(line: Line) -> str:
    found = line.around(r"__shared__\s+([\w ]+?)\s*\[([^]]*)\]\s*;")
    if not found:
        return (
            "an array's size must be known when compiling: use a `#define` or a `constexpr` with the most that it needs"
            * ("length" in line.match[0])
        )
    fact = "this size is not known when compiling"
    return (
        f"{_change(found[0], f'extern __shared__ {found[1]}[];', fact)}, "
        "and give the bytes third in the launch; or use a constant"
    )


@_rule("initialization is not supported for __shared__", "cuda hip")
def _shared_value(line: Line) -> str:
    if found := line.around(r"(__shared__\s+[\w ]+?\s(\w+))\s*=\s*([^;,{]+);"):
        new = f"{found[1]}; if (threadIdx.x == 0) {found[2]} = {found[3]}; __syncthreads();"
        return _change(found[0], new, "a thread has to set it")
    return "declare it with no value, let the threads set its elements, and put `__syncthreads();` after that"


@_rule("read-only variable is not assignable")
def _const_target(line: Line) -> str:
    found = re.search(rf"(\w+)\s*{_BRACKETS}+\s*$", line.code[: line.at])
    return f"`{found[1]}` is declared `const`: if the kernel is to write it, take the `const` away" if found else ""


@_rule(r"call to '(\w+)'(?s:.*)call to __host__ function from __(global|device)__ function \(line (\d+)\)", "cuda hip")
def _host_function(line: Line) -> str:
    return (
        "a kernel can call only functions marked `__device__`: "
        f"put `__device__` before `{line.match[1]}`'s type at line {line.match[3]}"
    )


@_rule(r"undeclared identifier '(\w+)'$")
def _undeclared(line: Line) -> str:
    """A name's first use is to be given a value, as in Python."""
    is_first = re.search(r"(^|[;{]|for\s*\()\s*$", line.code[: line.at])
    found = re.match(r"(\w+)\s*=(?!=)([^;]*)", line.code[line.at :]) if is_first else None
    if not found:
        return ""
    if re.fullmatch(rf"(\s|[-+*]|\d+(?!\.)|{_INDICES}\.\w|get_\w+\(\d\))+", found[2]) and (
        "for" in line.code or not found[2].strip().isdigit()
    ):
        return _change(f"{found[1]} =", f"int {found[1]} =", "in C a variable is declared with its type")
    return f"in C a variable is declared with its type, as in `float {found[1]} = ...` or `int {found[1]} = ...`"


@_rule(r"expected ';' (after|at end of)")
def _semicolon(line: Line) -> str:
    return "put `;` at the end of this line" * (not line.code[line.at :].strip())
