"""CUDA to HIP: masks of 64 bits, the intrinsics that HIP lacks, and operators that it already has."""

from __future__ import annotations

import re
from collections.abc import Sequence

from nbgpu.frontends.cxx.lexer import Token
from nbgpu.porting import warp_assumptions
from nbgpu.porting.cuda_hip import operators
from nbgpu.porting.cuda_hip.rewriter import Rewriter
from nbgpu.porting.edits import Edit

TAKES_MASK = re.compile(r"__(shfl(_up|_down|_xor)?|ballot|any|all|uni|match_any|match_all|reduce_\w+)_sync|__syncwarp")

_FULL_MASK = re.compile(r"(\((unsigned|int|uint|uint32_t|unsignedint)\))?\(?(0[xX][fF]{8}|~0|-1|UINT_MAX)[uU]?\)?")
_NVIDIA_ONLY = re.compile(r"__(nvvm|nv|pipeline|cvta)_\w+|__v(add|sub|abs|avg|max|min|cmp|set|sad|neg)\w*[24]")
_WHY_MASK = "HIP's masks have 64 bits, even where a warp has 32 lanes"


class ToHip(Rewriter):
    target = "hip"
    runtime = "hip/hip_runtime.h"
    foreign = re.compile(r"cuda[A-Z]\w+|cu(Init|(Ctx|Module|Mem|Device|Launch|Link|Func)[A-Z]\w+)")
    libraries = (
        (r"cudnn([A-Z]\w*|\w*\.h)|CUDNN_\w+", "cuDNN", "AMD's library for this is MIOpen, whose calls differ"),
        (r"nvcuda|wmma|mma\.h", "wmma", "AMD's library for this is rocWMMA, whose fragments have other sizes"),
        (r"cuda/[\w./]+|cuda_(pipeline|awbarrier)\w*\.h", "libcu++", "use the standard headers, and `atomicAdd`"),
        (r"cooperative_groups/memcpy_async\.h", "asynchronous copying", "copy with a loop, then sync the group"),
        (r"nvtx[A-Z]\w+|(nvtx3/)?nvToolsExt\.h", "NVTX", "AMD's library for this is ROCTx"),
    )

    def prepare(self) -> None:
        elsewhere = "AMD's data-centre GPUs have 64"
        warp_assumptions.warn_of_width(self.draft, 32, self.is_device, elsewhere)
        warp_assumptions.warn_of_narrow_ballots(self.draft)
        warp_assumptions.warn_of_lockstep(self.draft, self.is_device, f"it may assume 32 lanes, and {elsewhere}")
        self.edits += operators.remove_clashing(self.draft)
        self._widened: set[str] = set()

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
        if name == "cub" and "::" in (tokens[index + 1].text, tokens[index - 1].text.replace("namespace", "::")):
            return self.replace(token, "hipcub", "api-name")
        if name == "__CUDA_ARCH__" and not {"defined", "ifdef", "ifndef"} & {tokens[index - n].text for n in (1, 2)}:
            message = "HIP has no compute capability, so this takes the branch that 7.5 would"
            self.draft.warn("architecture", message, token.start, "test a feature, such as `__HIP_ARCH_HAS_DOUBLES__`")
            return self.replace(token, "(__HIP_DEVICE_COMPILE__ * 750)")
        if name == "__grid_constant__":
            self.edits.append(Edit(token.start, tokens[index + 1].start, ""))
            self.draft.info("qualifier", "HIP has no `__grid_constant__`, which was only a hint", token.start)
            return True
        if name in ("reduce", "inclusive_scan", "exclusive_scan") and "cooperative_groups" in tokens.places:
            if tokens[index - 1].text == "::" and tokens[index - 2].text in ("cg", "cooperative_groups"):
                self.draft.warn("rocm-version", f"ROCm 6 has no `{name}` for groups", token.start, "use ROCm 7")
            return True
        return is_called and self.is_device(token.start) and self._call(index)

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
        elif _NVIDIA_ONLY.fullmatch(name) or re.fullmatch(r"__([fd](sqrt|rcp)|fma)_r[udz]", name):
            return self.manual("no-twin", f"HIP has no `{name}`", token.start, "write it with plain arithmetic")
        return False

    def _mask(self, mask: Sequence[Token]) -> None:
        if not mask:
            return
        text, first = "".join(token.text for token in mask), mask[0]
        if _FULL_MASK.fullmatch(text):
            self.edits.append(Edit(first.start, mask[-1].end, "~0ull"))
        elif len(mask) == 1 and first.kind == "number":
            self.replace(first, first.text.rstrip("uUlL") + "ull")
            message = f"the mask {first.text} names lanes among the first 32 only"
            self.draft.warn("warp-size", message, first.start, "build the mask with `__ballot_sync`")
        elif warp_assumptions.BALLOT.fullmatch(first.text) or (
            len(mask) == 1 and warp_assumptions.is_wide(self.tokens, text)
        ):
            return
        elif len(mask) > 1 or not self._widen_constant(text):
            self.edits.append(Edit(first.start, first.start, f"{self.helpers.need('wide_mask')}("))
            self.edits.append(Edit(mask[-1].end, mask[-1].end, ")"))
        self.draft.info("mask-width", _WHY_MASK, first.start)

    def _widen_constant(self, name: str) -> bool:
        """Rewrites the definitions of a macro or variable that is the full mask, and is only ever used as a mask."""
        if name in self._widened:
            return True
        tokens, changes = self.tokens, []
        for index in tokens.places.get(name, ()):
            directive, first = tokens.directive_at(tokens[index].start), index
            if tokens[index - 1].text == "(" and TAKES_MASK.fullmatch(tokens[index - 2].text):
                continue
            if directive and tokens[index - 1].text == "define":
                value = tokens.between(tokens[index].end, directive.end)
            else:
                value = tokens.items[index + 2 : tokens.statement_end(index)] if tokens[index + 1].text == "=" else []
                while tokens[first - 1].text in ("unsigned", "int", "uint", "uint32_t", "auto"):
                    first -= 1
                changes.append(Edit(tokens[first].start, tokens[index].start, "unsigned long long "))
            if not _FULL_MASK.fullmatch("".join(token.text for token in value)) or (first == index and not directive):
                return False
            changes.append(Edit(value[0].start, value[-1].end, "(~0ull)" if directive else "~0ull"))
        if changes:
            self._widened.add(name)
            self.edits += changes
            self.draft.info("mask-width", _WHY_MASK, changes[0].start)
        return bool(changes)
