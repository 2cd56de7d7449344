"""HIP to CUDA: launches, warp functions that need masks, and what HIP's vector types and atomics have besides."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from nbgpu.frontends.cxx.lexer import Token
from nbgpu.porting import warp_assumptions
from nbgpu.porting.cuda_hip.rewriter import Rewriter
from nbgpu.porting.edits import Edit
from nbgpu.porting.library import Helpers
from nbgpu.porting.warp_assumptions import TAKES_MASK

INDEX_MACRO = re.compile(r"hip(ThreadIdx|BlockIdx|BlockDim|GridDim)_([xyz])")

_MASKLESS = re.compile(r"__(shfl(_up|_down|_xor)?|ballot|any|all|match_any|match_all)(64)?")
_FULL_MASK = re.compile(r"\(?(~0|-1|0[xX][fF]{16})[uUlL]*\)?")
_RENAMED = {
    "unsafeAtomicAdd": "atomicAdd",
    "safeAtomicAdd": "atomicAdd",
    "unsafeAtomicMin": "atomicMin",
    "unsafeAtomicMax": "atomicMax",
    "wall_clock64": "clock64",
    "__builtin_amdgcn_s_barrier": "__syncthreads",
    "__builtin_amdgcn_wave_barrier": "__syncwarp",
}


class ToCuda(Rewriter):
    target = "cuda"
    runtime = "cuda_runtime.h"
    foreign = re.compile(
        r"hip(blas|fft|rand|sparse|solver|rtc)?[A-Z]\w+|HIP(BLAS|FFT|RAND|SPARSE|SOLVER|RTC)_\w+|__(builtin_amdgcn|hip_atomic|ockl|ocml)_\w+"
    )
    libraries = (
        (r"miopen([A-Z]\w*|/[\w.]+)", "MIOpen", "NVIDIA's library for this is cuDNN, whose calls differ"),
        (r"roc(blas|fft|rand|sparse|solver)[_/.][\w./]+", "this ROCm library", "use its `hip` wrapper, which ports"),
        (r"rocwmma(/[\w./]+)?", "rocWMMA", "NVIDIA's counterpart is `nvcuda::wmma`, whose fragments have other sizes"),
        (r"rocprim(/[\w./]+)?", "rocPRIM", "use hipCUB, which ports to CUB"),
    )

    def prepare(self) -> None:
        for name in ("sync_builtins", "__syncwarp"):  # What a port to HIP added for ROCm 6.
            text = Helpers("to_hip.cu").alone(name) + "\n"
            if (start := self.draft.text.find(text)) >= 0:
                self.dropped.append(range(start, start + len(text)))
                self.edits.append(Edit(start, start + len(text), ""))
        warp_assumptions.warn_of_width(self.draft, self.source_wide.warps, 64, self.is_device, "NVIDIA's GPUs have 32")
        warp_assumptions.warn_of_lockstep(
            self.draft, self.is_device, "NVIDIA's warps have 32 lanes, which may drift apart"
        )

    def word(self, index: int) -> bool:
        tokens, token = self.tokens, self.tokens[index]
        name = token.text
        if match := INDEX_MACRO.fullmatch(name):
            return self.replace(token, index_name(match), "thread-index")
        if name.startswith("__AMDGCN_WAVEFRONT_SIZE") and "def" not in tokens[index - 1].text + tokens[index - 2].text:
            return self.replace(token, "32", "warp-size", "every NVIDIA GPU has warps of 32 lanes")
        if name == "hipcub":
            return self.replace(token, "cub", "api-name")
        if name == "hip" and tokens.spelled(tokens.items[max(index - 2, 0) : index]) in ("thrust::", "system::"):
            return self.replace(token, "cuda", "api-name")
        if name == "gcnArchName":
            return self.replace(token, "name", "api-name", "CUDA has no architecture name; this is the device's name")
        if tokens[index + 1].text != "(" or tokens[index - 1].text in (".", "->"):
            return False
        arguments, closing = tokens.arguments(index + 1), tokens[tokens.closer(index + 1)]
        if name == "hipLaunchKernelGGL":
            return self._launch(token, arguments)
        if name in ("HIP_KERNEL_NAME", "HIP_SYMBOL"):
            self.edits += [Edit(token.start, tokens[index + 2].start, ""), Edit(closing.start, closing.end, "")]
            self.draft.info("api-name", f"CUDA needs no `{name}`", token.start)
            return True
        if name == "HIP_DYNAMIC_SHARED" and len(arguments) == 2:
            self.edits += dynamic_shared(token, arguments, closing, tokens.after(closing.end))
            self.draft.info("shared-memory", "dynamic shared memory is an `extern __shared__` array", token.start)
            return True
        if name == "hipHostMalloc" and len(arguments) > 2:
            return self.replace(token, "cudaHostAlloc", "api-name")
        if name in _RENAMED:
            return self.replace(token, _RENAMED[name], "intrinsic")
        return self.is_device(token.start) and self._device_call(index, arguments)

    def _device_call(self, index: int, arguments: list[list[Token]]) -> bool:
        token = self.tokens[index]
        name, mask = token.text, arguments[0]
        if match := _MASKLESS.fullmatch(name):
            may_diverge = self._may_diverge(index, frozenset())
            opening = self.tokens[index + 1].end
            self.edits.append(Edit(opening, opening, "__activemask(), " if may_diverge else "0xffffffff, "))
            if may_diverge:
                message = "some lanes may not get here, so the mask is those that happen to be together"
                help = "take the mask with `__ballot_sync` before the branch; if all lanes get here, write 0xffffffff"
                self.draft.warn("warp-mask", message, token.start, help)
            return self.replace(token, f"__{match[1]}_sync", "warp-mask", "CUDA's warp functions name their lanes")
        text = "".join(token.text for token in mask) if TAKES_MASK.fullmatch(name) else ""
        # NVIDIA's lanes may drift apart, so where all must come, the full mask is safer than the active one.
        if _FULL_MASK.fullmatch(text) or (text == "__activemask()" and not self._may_diverge(index, frozenset())):
            self.edits.append(Edit(mask[0].start, mask[-1].end, "0xffffffff"))
            self.draft.info("mask-width", "CUDA's masks have 32 bits", mask[0].start)
        elif name == "abort" and not self.tokens.directive_at(token.start):
            return self.replace(token, "__trap", "intrinsic")
        elif name.startswith("__") and self.helpers.has(name[2:]):
            why = f"CUDA has no `{name}`, so the port brings its own"
            return self.replace(token, self.helpers.need(name[2:]), "intrinsic", why)
        return False

    def _launch(self, macro: Token, arguments: list[list[Token]]) -> bool:
        if len(arguments) < 5 or not all(arguments[:5]):
            return self.manual("launch", "this launch hides its arguments", macro.start, "write it with `<<<...>>>`")
        kernel, _, block, shared, stream, *rest = arguments
        last = stream
        if self.tokens.spelled(stream) in ("0", "nullptr", "NULL", "hipStreamDefault"):
            last = block if self.tokens.spelled(shared) == "0" else shared
        brackets = kernel[0].text == "(" and self.tokens.closer(
            self.tokens.index(kernel[0].start)
        ) == self.tokens.index(kernel[-1].start)
        kernel = kernel[1:-1] if brackets and kernel[1].kind == "name" else kernel
        end = rest[0][0].start if rest and rest[0] else self.tokens.after(stream[-1].end).start
        self.edits += [
            Edit(macro.start, kernel[0].start, ""),
            Edit(kernel[-1].end, arguments[1][0].start, "<<<"),
            Edit(last[-1].end, end, ">>>("),
        ]
        self.draft.info("launch", "CUDA launches with `<<<grid, block, shared, stream>>>`", macro.start)
        return True

    @functools.cached_property
    def _functions(self) -> list[tuple[str, range, list[range]]]:
        """Each function's name, its tokens, and the stretches that only some lanes may run."""
        tokens, found, index = self.tokens, [], 0
        while index < len(tokens):
            if tokens[index].text == "{" and tokens[index - 1].text in (")", "const"):
                body = range(index, tokens.closer(index))
                closing = index - 1 - (tokens[index - 1].text == "const")
                name = tokens[tokens.opener(closing) - 1].text if tokens[closing].text == ")" else ""
                found.append((name, body, [part for at in body if (part := self._branch(at, body))]))
                index = body.stop
            index += 1
        return found

    def _branch(self, index: int, body: range) -> range | None:
        tokens, word = self.tokens, self.tokens[index].text
        if word in ("continue", "break", "goto"):
            return range(index, body.stop)
        if word in ("else", "do", "?", "&&", "||"):
            return range(index, tokens.statement_end(index + 1))
        if word not in ("if", "for", "while", "switch") or tokens[index + 1].text != "(":
            return None
        closing = tokens.closer(index + 1)
        names = {token.text for token in tokens.items[index + 2 : closing] if token.kind == "name"}
        others = {name for name in names - {"int", "unsigned", "warpSize"} if not name.isupper()}
        return None if word == "for" and len(others) < 2 else range(index + 1, tokens.statement_end(closing + 1))

    def _may_diverge(self, index: int, seen: frozenset[str]) -> bool:
        for name, body, branches in self._functions:
            if index in body:
                places = self.tokens.places.get(name, ()) if name not in seen else ()
                calls = [
                    at
                    for at in places
                    if any(at in other for _, other, _ in self._functions) and self.is_device(self.tokens[at].start)
                ]
                return any(index in part for part in branches) or any(
                    self._may_diverge(at, seen | {name}) for at in calls
                )
        return True  # In a macro, which may be used anywhere.


def index_name(match: re.Match[str]) -> str:
    return f"{match[1][0].lower()}{match[1][1:]}.{match[2]}"


def dynamic_shared(macro: Token, arguments: Sequence[Sequence[Token]], closing: Token, after: Token) -> list[Edit]:
    type, name = arguments
    return [
        Edit(macro.start, type[0].start, "extern __shared__ "),
        Edit(type[-1].end, name[0].start, " "),
        Edit(name[-1].end, closing.end, "[]" if after.text == ";" else "[];"),
    ]
