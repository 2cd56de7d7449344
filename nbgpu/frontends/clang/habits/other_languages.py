"""One GPU language's names in another, as in a kernel that is half ported."""

from __future__ import annotations

import re

from nbgpu.frontends.clang.habits.rules import (
    INDICES,
    MATHS,
    OPERAND,
    UNKNOWN,
    Line,
    changing,
    rewrite,
    rule,
    say,
)

_QUERIES = {
    "threadIdx": "get_local_id",
    "blockIdx": "get_group_id",
    "blockDim": "get_local_size",
    "gridDim": "get_num_groups",
}
_REGISTERS = {
    **{query: f"{register}.x" for register, query in _QUERIES.items()},
    "get_global_id": "(blockIdx.x * blockDim.x + threadIdx.x)",
    "get_global_size": "(blockDim.x * gridDim.x)",
}


@rule(rf"undeclared identifier '{INDICES}'", "opencl")
def _cuda_position(line: Line) -> str:
    """With no kernel of OpenCL's in it, the source is better compiled as CUDA."""
    found = re.finditer(rf"{INDICES}\.([xyz])", line.code) if re.search(r"\b(__)?kernel\s+void", line.source) else ()
    return _all({each[0]: f"{_QUERIES[each[1]]}({'xyz'.index(each[2])})" for each in found}, "that is CUDA's")


@rule(rf"undeclared identifier '({'|'.join(_REGISTERS)})'", "cuda hip")
def _opencl_position(line: Line) -> str:
    found = (
        re.finditer(rf"({'|'.join(_REGISTERS)})\s*\(\s*([012])\s*\)", line.code) if "__global__" in line.source else ()
    )
    new = {each[0]: _REGISTERS[each[1]].replace(".x", f".{'xyz'[int(each[2])]}") for each in found}
    is_alone = {old: re.search(rf"=\s*{re.escape(old)}\s*[;,]", line.code) for old in new}
    return _all({old: text.strip("()") if is_alone[old] else text for old, text in new.items()}, "that is OpenCL's")


@rule(UNKNOWN + "'(__)?(global|constant|local|private)'", "cuda hip")
def _address_space(line: Line) -> str:
    found = re.match(r"(\w+)\s+((?:const\s+|unsigned\s+)*\w+)(?=[\w\s]*\*)", line.code[line.at :])
    if not found or "__global__" not in line.source:
        return ""
    if line.match[2] == "local" and not re.match(r"[^,;)]*=", line.code[line.at :]):
        return (
            "shared memory is no parameter here: declare it in the kernel as `extern __shared__`, "
            "and give its bytes in the launch"
        )
    return changing(found[0], found[2], "a pointer here does not say which memory it points to")


@rule(r"'(cuda_runtime\.h|cuda[A-Z]\w+)'", "hip")
def _cuda_runtime(line: Line) -> str:
    is_hip = re.search(r"[<\"]hip/", line.source) and line.match[1] in line.text
    new = "hip/hip_runtime.h" if line.match[1].endswith(".h") else f"hip{line.match[1][4:]}"
    return changing(line.match[1], new + "_t" * (new == "hipDeviceProp"), "that is CUDA's") if is_hip else ""


def _all(new: dict[str, str], fact: str) -> str:
    return f"{fact}; {', and '.join(changing(old, text) for old, text in new.items())}" if new else ""


rewrite(UNKNOWN + rf"'(__)?({MATHS})f'", r"(?:__)?(\w+)f\b", r"\1", "in OpenCL C one name serves all types", "opencl")
rewrite(
    UNKNOWN + "'__syncthreads'",
    r"__syncthreads(\s*\(\s*\))?",
    "barrier(CLK_LOCAL_MEM_FENCE)",
    "that is CUDA's",
    "opencl",
)
rewrite(
    r"argument 'flags' was not|address of function",
    r"barrier(\s*\(\s*\)|(?=\s*;))",
    "barrier(CLK_LOCAL_MEM_FENCE)",
    "",
    "opencl",
)
rewrite(r"argument 'axis' was not", r"(get_\w+)\s*\(\s*\)", r"\1(0)", "it takes the dimension, and x is 0", "opencl")
rewrite(UNKNOWN + "'__shared__'", "__shared__", "__local", "that is CUDA's", "opencl")
rewrite(UNKNOWN + "'__constant__'", "__constant__", "__constant", "that is CUDA's", "opencl")
rewrite(UNKNOWN + "'__device__'", r"__device__\s+(\w+)", r"\1", "in OpenCL C any function can be called", "opencl")
rewrite(UNKNOWN + r"'make_\w+'", r"make_(\w+\d)\b", r"(\1)", "that is CUDA's", "opencl")
rewrite("expected expression", r"(float|int|uint|double)\s*\(", r"(\1)(", "OpenCL C has only C's casts", "opencl")
rewrite("call to 'abs' is ambiguous", r"abs\b", "fabs", "in OpenCL C `abs` takes only integers", "opencl")
rewrite(
    r"call to 'f?(min|max|pow)' is ambiguous",
    rf"(f?min|f?max|pow)\(((?:{OPERAND}|[-+*/ ])+),\s*(-?\d+)\)",
    r"\1(\2, \3.0f)",
    "the two must have one type",
    "opencl",
)
rewrite(
    "must reside in '__global'",
    r"((?:const\s+|unsigned\s+)*\w+(?:\s+const)?\s*\*\s*(?:restrict\s+)?\w+)",
    r"__global \1",
    "",
    "opencl",
)
rewrite(
    r"initializing '[^']*' with an expression of type '(?:const )?__global",
    r"((?:const\s+)?\w+\s*\*\s*\w+)(?=\s*=)",
    r"__global \1",
    "a pointer says which memory it points to",
    "opencl",
)
rewrite(
    r"initializing '[^']*' with an expression of type '(?:const )?__local",
    r"((?:const\s+)?\w+\s*\*\s*\w+)(?=\s*=)",
    r"__local \1",
    "a pointer says which memory it points to",
    "opencl",
)
say(
    r"'(math|stdio|stdlib|cmath)(\.h)?' file not found",
    "OpenCL C has its maths and `printf` built in: delete this line",
    "opencl",
)
say(
    r"call to 'atomic_(add|sub|min|max)' is ambiguous",
    (
        "OpenCL C 1.2 has atomics only for integers: for floats, "
        "reduce in `__local` memory and write one value for each group; "
        "under `-cl-std=CL3.0`, `atomic_fetch_add` takes an `atomic_float`"
    ),
    "opencl",
)
rewrite(
    UNKNOWN + r"'CLK_\w+'|identifier 'barrier'",
    r"barrier\s*\([\w |]*\)",
    "__syncthreads()",
    "that is OpenCL's",
    "cuda hip",
)
rewrite(
    UNKNOWN + "'_*(?i:global)_*'", r"\w+(?=\s+void\b)", "__global__", "it has two underscores on each side", "cuda hip"
)
rewrite(UNKNOWN + "'(__)?(shared|local)_?_?'|name '_shared_'", r"_*(shared|local)_*\b", "__shared__", "", "cuda hip")


@rule(UNKNOWN + r"'atomic(Add|Sub|Min|Max|And|Or|Xor)'", "opencl")
def _atomic_name(line: Line) -> str:
    return changing(line.marked, f"atomic_{line.match[1].lower()}", "that is CUDA's") + ". It takes only integers"
