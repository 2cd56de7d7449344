"""CUDA to HIP: masks of 64 bits, the intrinsics that HIP lacks, and operators that it already has."""

from __future__ import annotations

import re
from collections.abc import Sequence

from nbgpu.frontends import architectures
from nbgpu.frontends.cuda import device_launches
from nbgpu.frontends.cxx.lexer import Token
from nbgpu.frontends.ptx import counterparts
from nbgpu.porting import warp_assumptions
from nbgpu.porting.branches import NVIDIAS
from nbgpu.porting.cuda_hip import names, operators
from nbgpu.porting.cuda_hip.rewriter import Rewriter
from nbgpu.porting.edits import Edit
from nbgpu.porting.warp_assumptions import TAKES_MASK

_ACTIVE = "__activemask()"
_KERNEL_AS_POINTER = {"cudaFuncSetAttribute": 0, "cudaFuncSetCacheConfig": 0, "cudaFuncSetSharedMemConfig": 0}
_KERNEL_AS_POINTER |= {"cudaFuncGetAttributes": 1, "cudaLaunchKernel": 0}
"""CUDA has templates of these that take a kernel, and HIP takes only a `const void*`. The number is its place."""
_FULL_MASK = re.compile(r"(\((unsigned|int|uint|uint32_t|unsignedint)\))?\(?(0[xX][fF]{8}|~0|-1|UINT_MAX)[uU]?\)?")
_NVIDIA_ONLY = {
    r"__(pipeline|mbarrier)_\w+": counterparts.COPIES,
    r"__cvta_\w+": counterparts.SHARED_ADDRESSES,
    r"__is(Global|Shared|Local|Constant)": counterparts.SPACES,
    r"__(nvvm|nv)_\w+|__v(add|sub|abs|avg|max|min|cmp|set|sad|neg)\w*[24]|__([fd](sqrt|rcp)|fma)_r[udz]": (
        "write it with plain arithmetic"
    ),
}
_NARROWEST_WAVEFRONT = 32
_WHY_MASK = "in HIP a mask has 64 bits and must name exactly the active lanes, or the kernel traps"


class ToHip(Rewriter):
    target = "hip"
    runtime = "hip/hip_runtime.h"
    foreign = re.compile(
        r"(cuda|cublas|cufft|curand|cusparse|cusolver|cutensor|nvrtc|nvml|npp[is]?)[A-Z]\w+|curand_[a-z]\w+"
        r"|(CUBLAS(LT)?|CUFFT|CURAND|CUSPARSE|CUSOLVER|NVRTC|CUDART|CUDA_([RC]|DRIVER)|CU)_[A-Z\d]\w+"
        r"|cu(Init|(Ctx|Module|Mem|Device|Launch|Link|Func|Stream|Event)[A-Z]\w+)|CU(result|device|context|module|function)"
    )
    libraries = (
        (r"cudnn([A-Z]\w*|\w*\.h)|CUDNN_\w+", "cuDNN", "AMD's library for this is MIOpen, whose calls differ"),
        (r"nvcuda|wmma|mma\.h", "wmma", "AMD's library for this is rocWMMA, whose fragments have other sizes"),
        (
            r"cuda/[\w./]+|nv/target",
            "libcu++",
            "AMD's port of it is libhipcxx, a package of its own; or use the standard headers, and `atomicAdd`",
        ),
        (r"cuda_(pipeline|awbarrier)\w*\.h", "asynchronous copying", counterparts.COPIES),
        (r"cooperative_groups/memcpy_async\.h", "asynchronous copying", "copy with a loop, then sync the group"),
        (r"nvtx[A-Z]\w+|(nvtx3/)?nvToolsExt\.h", "NVTX", "AMD's library for this is ROCTx"),
        (
            r"(cuda[_A-Z]|cu(blas|fft|rand|sparse|solver|tensor|file|pti)|nv(ml|jpeg|Jit)|npp)\w*\.h|cutlass/.*|thrust/system/cuda/.*",
            "this header",
            "look for its library among ROCm's",
        ),
    )

    def prepare(self) -> None:
        elsewhere = "AMD's data-centre GPUs have 64"
        warp_assumptions.warn_of_width(self.draft, self.source_wide.warps, 32, self.is_device, elsewhere)
        warp_assumptions.warn_of_ballots(self.draft)
        warp_assumptions.warn_of_lockstep(self.draft, self.is_device, f"it may assume 32 lanes, and {elsewhere}")
        self.edits += operators.remove_clashing(self.draft)
        self._widened: set[str] = set()
        for offset in device_launches.places(self.draft.text):
            help = "return the work to the host, or have the parent's own threads do it in a `__device__` function"
            self.draft.manual("launch", "on AMD's GPUs a kernel cannot launch another", offset, help)

    def word(self, index: int) -> bool:
        tokens, token = self.tokens, self.tokens[index]
        name, is_called = token.text, tokens[index + 1].text == "("
        if TAKES_MASK.fullmatch(name) and is_called:
            self._mask(tokens.arguments(index + 1)[0])
            if name.startswith("__reduce"):
                self.draft.warn("rocm-version", f"`{name}` needs ROCm 7", token.start, "for ROCm 6, loop over shuffles")
            if name == "__syncwarp":
                self.helpers.need(name)
                return True
        if name in _KERNEL_AS_POINTER and is_called:
            self._cast_kernel(tokens.arguments(index + 1)[_KERNEL_AS_POINTER[name] :][:1])
        if name == "cuda" and tokens.spelled(tokens.items[max(index - 2, 0) : index]) in ("thrust::", "system::"):
            return self.replace(token, "hip", "api-name")
        if name == "cub" and "::" in (tokens[index + 1].text, tokens[index - 1].text.replace("namespace", "::")):
            return self.replace(token, "hipcub", "api-name")
        if name == "block_tile_memory" or (name == "tiled_partition" and self._is_large_tile(index)):
            help = "use tiles of at most 32 threads, and combine their results through shared memory"
            self.draft.manual("tile", "in HIP a tile is at most one wavefront", token.start, help)
            return True
        if NVIDIAS.fullmatch(name) and self._is_for_nvidia(token):
            return True
        if name == "__CUDA_ARCH__" and not {"defined", "ifdef", "ifndef"} & {tokens[index - n].text for n in (1, 2)}:
            value = architectures.cuda_arch(self.draft.unit.options.arch)
            message = f"HIP has no compute capability, so this takes the branch that {value / 100} would"
            self.draft.warn("architecture", message, token.start, "test a feature, such as `__HIP_ARCH_HAS_DOUBLES__`")
            return self.replace(token, f"(__HIP_DEVICE_COMPILE__ * {value})")
        if name in ("__grid_constant__", "CUDART_CB") and not tokens.directive_at(token.start):
            self.edits.append(Edit(token.start, tokens[index + 1].start, ""))
            self.draft.info("qualifier", f"HIP has no `{name}`, and does without it", token.start)
            return True
        if name in ("reduce", "inclusive_scan", "exclusive_scan") and "cooperative_groups" in tokens.places:
            if tokens[index - 1].text == "::" and tokens[index - 2].text in ("cg", "cooperative_groups"):
                self.draft.warn("rocm-version", f"ROCm 6 has no `{name}` for groups", token.start, "use ROCm 7")
            return True
        return is_called and self.is_device(token.start) and self._call(index)

    def _is_for_nvidia(self, token: Token) -> bool:
        """In a condition that already tells HIP's two platforms apart."""
        directive = self.tokens.directive_at(token.start)
        return directive is not None and any(word.text == "__HIP_PLATFORM_NVIDIA__" for word in directive.tokens)

    def _is_large_tile(self, index: int) -> bool:
        """Its size is a number, or a name that is given one."""
        size = self.tokens[index + 2].text if self.tokens[index + 1].text == "<" else "0"
        given = re.search(rf"(?:define\s+{re.escape(size)}\s|\b{re.escape(size)}\s*=)\s*(\d+)", self.draft.text)
        return int(size if size.isdecimal() else given[1] if given else 0) > _NARROWEST_WAVEFRONT

    def _cast_kernel(self, arguments: list[list[Token]]) -> None:
        for kernel in (argument for argument in arguments if argument and all(t.text != "void" for t in argument)):
            self.edits.append(Edit(kernel[0].start, kernel[0].start, "(const void*)"))
            self.draft.info("api-name", "HIP takes the kernel as a `const void*` here", kernel[0].start)

    def _call(self, index: int) -> bool:
        token = self.tokens[index]
        name = token.text
        if name == "__launch_bounds__" and len(self.tokens.arguments(index + 1)) > 1:
            message = "in HIP the second bound counts warps for each execution unit, not blocks; only speed can differ"
            self.draft.info("launch-bounds", message, token.start)
        elif name == "atomicCAS" and any(
            self.is_device(self.tokens[at].start)
            for word in ("short", "ushort", "uint16_t")
            for at in self.tokens.places.get(word, ())
        ):
            self.helpers.need("atomicCAS_short")
        elif name == "__trap":
            return self.replace(token, "abort", "intrinsic")
        elif match := re.fullmatch(r"(u|ll|ull)(min|max)", name):
            type = {"u": "unsigned", "ll": "long long", "ull": "unsigned long long"}[match[1]]
            new = self.helpers.need(f"{match[2]}_{match[1]}", T=type)
            return self.replace(token, new, "intrinsic", f"HIP has no `{name}`, so the port brings its own")
        elif name in ("atomicInc_system", "atomicDec_system"):
            message = f"HIP has no `{name}`, so this is atomic only among the threads of one GPU"
            self.draft.warn("atomic-scope", message, token.start, "loop over `atomicCAS_system`")
            return self.replace(token, name.removesuffix("_system"))
        elif re.fullmatch(r"atomic[A-Z]\w+_block", name):
            why = "HIP has no atomics of a block's scope, and the device's covers it"
            return self.replace(token, name.removesuffix("_block"), "atomic", why)
        elif name.startswith("__") and name != "__syncwarp" and self.helpers.has(name[2:]):
            why = f"HIP has no `{name}`, so the port brings its own"
            new = self.helpers.need(name[2:], T="double" if name[2] == "d" else "float", sign="-" * ("sub" in name))
            return self.replace(token, new, "intrinsic", why)
        elif not names.twin(name, "hip"):
            for pattern, help in _NVIDIA_ONLY.items():
                if re.fullmatch(pattern, name):
                    return self.manual("no-twin", f"HIP has no `{name}`", token.start, help)
        return False

    def _mask(self, mask: Sequence[Token]) -> None:
        if not mask or warp_assumptions.BALLOT.fullmatch(mask[0].text):
            return
        text, first = "".join(token.text for token in mask), mask[0]
        if _FULL_MASK.fullmatch(text):
            self.edits.append(Edit(first.start, mask[-1].end, _ACTIVE))
        elif len(mask) == 1 and first.kind == "number":
            self.replace(first, first.text.rstrip("uUlL") + "ull")
            message = f"the mask {first.text} names lanes among the first 32 only"
            self.draft.warn("warp-size", message, first.start, "build the mask with `__ballot_sync`")
        elif len(mask) > 1 or not self._redefine_macro(text):
            self.edits.append(Edit(first.start, first.start, f"{self.helpers.need('wide_mask')}("))
            self.edits.append(Edit(mask[-1].end, mask[-1].end, ")"))
        self.draft.info("mask-width", _WHY_MASK, first.start)

    def _redefine_macro(self, name: str) -> bool:
        """One that is the full mask, and is only ever used as a mask. Another file may use it otherwise."""
        if name in self._widened:
            return True
        tokens, changes = self.tokens, []
        for index in tokens.places.get(name, ()) if name not in self.source_wide.repeated else ():
            if tokens[index - 1].text == "(" and TAKES_MASK.fullmatch(tokens[index - 2].text):
                continue
            directive = tokens.directive_at(tokens[index].start)
            value = tokens.between(tokens[index].end, directive.end) if directive and directive.name == "define" else []
            if not _FULL_MASK.fullmatch("".join(token.text for token in value)):
                return False
            changes.append(Edit(value[0].start, value[-1].end, _ACTIVE))
        if changes:
            self._widened.add(name)
            self.edits += changes
            self.draft.info("mask-width", _WHY_MASK, changes[0].start)
        return bool(changes)
