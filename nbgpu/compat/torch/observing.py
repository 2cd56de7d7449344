"""`.check` and `.profile` of an extension's function. Each launch is observed on copies, and then runs as ever."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import torch

from nbgpu.analysis import check as checker
from nbgpu.analysis.check_report import Report
from nbgpu.analysis.instrumented import InstrumentedLaunch
from nbgpu.analysis.profile import profiler
from nbgpu.analysis.profile.result import Profile
from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.device import Build, Call
from nbgpu.compat.torch import failures, storages
from nbgpu.compat.torch.extension import Extension
from nbgpu.errors import ArgumentError
from nbgpu.frontends.ctype import bare_name
from nbgpu.programs.resident import Observer
from nbgpu.runtime.launch import LaunchRequest
from nbgpu.runtime.streams import Stream

T = TypeVar("T")
Caller = Callable[[Sequence[Any], dict[str, Any], Observer], Any]


class _BoundLaunch(InstrumentedLaunch):
    """One whose arguments are on the device already. Its request has the call in their place."""

    def observe(self, observer: Callable[[CpuBuild, Call], T]) -> tuple[Call, T]:
        build, [call] = self.request.build, self.request.args
        assert isinstance(build, CpuBuild)
        return call, observer(build, call)


class _Builds:
    def __init__(self, extension: Extension, **changes: Any) -> None:
        self._extension, self._changes = extension, changes
        self._made: dict[Build, CpuBuild] = {}

    def launch(self, build: Build, call: Call) -> InstrumentedLaunch | None:
        """None for a kernel of Thrust's or CUB's."""
        device, unit = self._extension.device, self._extension.executable.units.get(build)
        if unit is None or not call.kernel.span:
            return None
        if build not in self._made:
            self._made[build] = device.build(unit._replace(options=dataclasses.replace(unit.options, **self._changes)))
            assert isinstance(build, CpuBuild)
            self._made[build].share_symbols(build)
        shape: Any = None
        return _BoundLaunch(LaunchRequest(device, self._made[build], call.kernel, shape, [call], "cuda", None), unit)


@contextlib.contextmanager
def _preserved(values: Any) -> Iterator[None]:
    with torch._C.DisableTorchFunction():
        leaves = torch.utils._pytree.tree_leaves(values)
        owners = [leaf.untyped_storage() for leaf in leaves if isinstance(leaf, torch.Tensor) and leaf.numel()]
    kept = [storages.bytes_of(storage).copy() for storage in owners]
    try:
        yield
    finally:
        for storage, content in zip(owners, kept, strict=True):
            storages.bytes_of(storage)[: content.size] = content


def check(extension: Extension, name: str, caller: Caller, args: Sequence[Any], named: dict[str, Any]) -> Report:
    builds = _Builds(extension, check=True)
    reports: list[Report] = []

    def observe(build: Build, call: Call, stream: Stream) -> contextlib.AbstractContextManager[None]:
        if launch := builds.launch(build, call):
            reports.append(checker.check(launch))
        return extension.executable.spot_check.paused()

    try:
        with _preserved((args, named)):
            caller(args, named, observe)
    except failures.ExtensionFault:
        if all(reports):  # Otherwise a report has it too.
            raise
    if not reports:
        raise ArgumentError(f"`{name}` launched no kernel, so there is nothing to check")
    found = {(one.headline, one.span): one for report in reversed(reports) for one in reversed(report.findings)}
    findings = sorted(map(failures.reworded, reversed(found.values())), key=lambda one: one.severity != "error")
    return dataclasses.replace(
        next((report for report in reports if not report), reports[0]),
        kernel=", ".join(dict.fromkeys(report.kernel for report in reports)),
        findings=findings,
        stdout="".join(report.stdout for report in reports),
    )


def profile(
    extension: Extension,
    name: str,
    caller: Caller,
    args: Sequence[Any],
    named: dict[str, Any],
    kernel: str | None,
    every_block: bool,
) -> Profile:
    builds = _Builds(extension, check=False, _observer="profiler")
    profiles: list[Profile] = []
    launched: dict[str, None] = {}

    def observe(build: Build, call: Call, stream: Stream) -> contextlib.AbstractContextManager[None]:
        launched[call.kernel.name] = None
        is_wanted = kernel in (None, call.kernel.name, bare_name(call.kernel.name))
        if is_wanted and not profiles and (launch := builds.launch(build, call)):
            profiles.append(profiler.profile(launch, every_block))
        return contextlib.nullcontext()

    with _preserved((args, named)):
        caller(args, named, observe)
    if not profiles:
        help = f"it launched {', '.join(launched)}" if launched else ""
        raise ArgumentError(f"`{name}` launched no kernel{f' called `{kernel}`' if kernel else ''} to profile", help)
    return profiles[0]
