"""The compilers, flags, libraries and folders of CUDA and of ROCm, as any build file names them."""

from __future__ import annotations

import re

from nbgpu.porting.projects.rules import Rule, flag

LIBRARIES = {
    "cudart": "amdhip64",
    "cublas": "hipblas",
    "cublasLt": "hipblaslt",
    "cufft": "hipfft",
    "curand": "hiprand",
    "cusparse": "hipsparse",
    "cusolver": "hipsolver",
    "nvrtc": "hiprtc",
    "nccl": "rccl",
}
SIGNS = {
    "cuda": r"\bnvcc\b|\bCUDA\w*|\b(?i:pycuda|cupy|numba\.cuda|load_inline)\b|-lcudart|\.cu\b",
    "hip": r"\bhipcc\b|\b(HIP|ROCM)\b|-lamdhip64|\.hip\b|/opt/rocm",
    "opencl": r"\b(?i:(py)?opencl)\b",
}
"""Of a file that builds or calls that language."""

_VALUE = r"""(?:=|[ \t]+)(?:"[^"\n]*"|'[^'\n]*'|(?:\$[({][^)}\n]*[)}]|[^\s"');>\\])+)"""
_FOR_NVCC = r"(?i)nvcc|cu(da)?\w*flags|\bflags|\.cu\b|cuda"
_FOR_HIPCC = r"(?i)hip"
_BY_HAND = "look for its twin in the documentation of "


def _host_flags(match: re.Match[str]) -> str:
    return match[1].lstrip("= \t").strip("\"'").replace(",", " ")


_TO_HIP = [
    Rule(r"(?<![\w.-])nvcc(?![\w.-]|\s*[:?+]?=|[)}](?<=\$.nvcc.))", "hipcc"),
    Rule(r"-I ?(/usr/local/cuda[\d.-]*|/opt/cuda)/include/?", "-I/opt/rocm/include -D__HIP_PLATFORM_AMD__"),
    Rule(r"(?<=[)}])/include/?(?=\s|$)", r"\g<0> -D__HIP_PLATFORM_AMD__", beside=r"-I ?\$[({]CUDA\w*[)}]/include"),
    Rule(r"(/usr/local|/opt)/cuda(-[\d.]+)?(?![\w-])", "/opt/rocm"),
    Rule(r"(?<=/)lib64\b", "lib", beside="(?i)cuda"),
    Rule(
        flag(
            rf"--?(gencode|generate-code){_VALUE}"
            rf"|--?(arch|gpu-architecture)(?=[= \t]+[\"']?(sm_|comp|nat|all|\$)){_VALUE}"
        ),
        "--offload-arch=native",
        "`{}` becomes `--offload-arch=native`, the GPU of the machine that builds; or name one, such as gfx90a",
    ),
    Rule(flag(rf"--?(code|gpu-code)(?=[= \t]+[\"']?(sm_|comp|\$)){_VALUE}"), ""),
    Rule(
        r"\$\(addprefix\s+-X(?:compiler|linker)\s*,([^\n]*?\))\)",
        lambda match: match[1] if "Xc" in match[0] else match[0],
    ),
    Rule(flag(rf"(?:-Xcompiler|--compiler-options)({_VALUE})"), _host_flags),
    Rule(flag(r"--?use_fast_math"), "-ffast-math"),
    Rule(flag(r"--?fmad[= ]false"), "-ffp-contract=off"),
    Rule(flag(r"--?ftz[= ]true"), "-fgpu-flush-denormals-to-zero"),
    Rule(flag(r"--?(rdc|relocatable-device-code)[= ]true"), "-fgpu-rdc"),
    Rule(
        flag(r"-dc|--device-c"),
        "-fgpu-rdc -c",
        "`{}` becomes `-fgpu-rdc -c`, and the link must follow",
        "manual",
        "link with `hipcc -fgpu-rdc --hip-link`",
        _FOR_NVCC,
    ),
    Rule(
        flag(r"-dlink|--device-link"),
        None,
        "hipcc has no step like `{}`",
        "manual",
        "leave it out, and link the objects with `hipcc -fgpu-rdc --hip-link`",
    ),
    Rule(
        flag(r"--?(ptx|cubin|fatbin)"),
        None,
        "`{}` makes code for NVIDIA's GPUs",
        "manual",
        "`hipcc --genco` makes a code object for `hipModuleLoad`",
    ),
    Rule(flag(r"-lineinfo|--generate-line-info"), "-gline-tables-only"),
    Rule(flag(r"-G|--device-debug"), "-g", beside=_FOR_NVCC),
    Rule(flag(r"--?default-stream[= ](per-thread|legacy)"), r"-fgpu-default-stream=\1"),
    Rule(flag(r"-x[= ]cu"), "-x hip"),
    Rule(flag(r"--?std[ \t]+(c\+\+\w+)"), r"-std=\1"),
    Rule(
        flag(r"--?(expt-[\w-]+|extended-lambda|res(ource)?-usage|Wno-deprecated-gpu-targets|forward-unknown-to[\w-]+)"),
        "",
    ),
    Rule(
        flag(r"--?(allow-unsupported-compiler|extra-device-vectorization|lcudadevrt|lculibos|keep|dlto|src-in-ptx)"),
        "",
        beside=_FOR_NVCC,
    ),
    Rule(
        flag(rf"--?(Xptxas|ptxas-options|Xcudafe|Xnvlink|maxrregcount|ccbin|compiler-bindir|diag-suppress){_VALUE}"), ""
    ),
    Rule(
        flag(rf"--?(cudart|fmad|ftz|prec-div|prec-sqrt|rdc|relocatable-device-code){_VALUE}|--threads[= ]\d+"),
        "",
        beside=_FOR_NVCC,
    ),
    Rule(flag(r"-lcuda"), "-lamdhip64"),
    *(Rule(flag(rf"-l{ours}(_static)?"), f"-l{theirs}") for ours, theirs in LIBRARIES.items()),
    Rule(
        flag(r"-l(cu(?!rl|ps|rses|nit)[a-zA-Z]\w*|nv[a-zA-Z][\w-]*|npp\w*)"),
        None,
        "ROCm has no twin of `{}` that takes the same calls",
        "manual",
        f"{_BY_HAND}ROCm",
    ),
    Rule(
        r"(?<![\w-])(nvprof|nsys|ncu|cuda-memcheck|compute-sanitizer|cuda-gdb|nvidia-smi|cuobjdump|nvdisasm)(?![\w-])",
        None,
        "`{}` works only with NVIDIA's GPUs",
        "warning",
        "ROCm has `rocprof`, `rocgdb` and `amd-smi`",
    ),
]

_TO_CUDA = [
    Rule(r"(?<![\w.-])hipcc(?![\w.-]|\s*[:?+]?=|[)}](?<=\$.hipcc.))", "nvcc"),
    Rule(r"/opt/rocm(-[\d.]+)?(/hip)?(?![\w-])", "/usr/local/cuda"),
    Rule(r"(?<=[)}m]/)lib(?![\w.])", "lib64", beside="(?i)rocm"),
    Rule(
        flag(rf"--(offload-arch|amdgpu-target){_VALUE}"),
        "-arch=native",
        "`{}` becomes `-arch=native`, the GPU of the machine that builds; or name one, such as sm_80",
    ),
    Rule(flag(r"-ffast-math"), "--use_fast_math", beside=_FOR_HIPCC),
    Rule(flag(r"-ffp-contract=off"), "--fmad=false", beside=_FOR_HIPCC),
    Rule(flag(r"-fgpu-rdc"), "-rdc=true"),
    Rule(flag(r"-fgpu-flush-denormals-to-zero"), "--ftz=true"),
    Rule(flag(r"-fgpu-default-stream=([\w-]+)"), r"--default-stream=\1"),
    Rule(flag(r"-x[= ]?hip"), "-x cu"),
    Rule(flag(r"--hip-link|-fno-gpu-rdc|-m(no-)?unsafe-fp-atomics|-D__HIP_PLATFORM_\w+(=1)?|--rocm-path=\S+"), ""),
    Rule(
        flag(r"-(W(?!l,)[\w=-]+|f[a-zA-Z][\w=-]+|pthread|pedantic|march=\w+)"), r"-Xcompiler=\g<0>", beside=_FOR_HIPCC
    ),
    *(Rule(flag(rf"-l{theirs}"), f"-l{ours}") for ours, theirs in LIBRARIES.items()),
    Rule(
        flag(r"-l(roc\w+|hip\w+|MIOpen|hsa[\w-]+)|--genco"),
        None,
        "CUDA has no twin of `{}` that takes the same calls",
        "manual",
        f"{_BY_HAND}CUDA",
    ),
    Rule(
        r"(?<![\w-])(rocprof\w*|rocgdb|rocm-smi|amd-smi|rocminfo|hipconfig|rocm_agent_enumerator)(?![\w-])",
        None,
        "`{}` works only with ROCm",
        "warning",
        "CUDA has `nsys`, `cuda-gdb` and `nvidia-smi`",
    ),
    Rule(r"(?<=[\w%*)}])\.hip\b", ".cu"),
]


def rules(target: str, all_code: str) -> list[Rule]:
    """`all_code` is that of all the project's build files. A variable for the toolkit's folder gets the name that the
    target's users set, unless there are several."""
    old, new = ("CUDA", "ROCM") if target == "hip" else ("ROCM", "CUDA")
    variable = rf"\b{old}_(HOME|PATH|ROOT)\b"
    ending = "PATH" if len(set(re.findall(variable, all_code))) == 1 else r"\1"
    return [Rule(variable, f"{new}_{ending}"), *(_TO_HIP if target == "hip" else _TO_CUDA)]
