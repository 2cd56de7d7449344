"""A kernel, and a kernel with its launch configuration."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from nbgpu.api import deduction
from nbgpu.api.builds import BuildSet
from nbgpu.backends.device import Build, Call, Device
from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import ArgumentError, CompileError, LaunchError, stopped
from nbgpu.frontends import gaps
from nbgpu.frontends.ctype import Parameter, Signature, Template
from nbgpu.frontends.languages import TITLES
from nbgpu.frontends.options import Options
from nbgpu.frontends.unit import Unit
from nbgpu.runtime import arguments, context, geometry, interrupts, launch, placement
from nbgpu.runtime.streams import Stream

if TYPE_CHECKING:
    from nbgpu.analysis.cards import Card
    from nbgpu.analysis.check_report import Report
    from nbgpu.analysis.forecast.result import Forecast
    from nbgpu.analysis.instrumented import InstrumentedLaunch
    from nbgpu.analysis.profile.result import Profile
    from nbgpu.analysis.timing_result import Timing
    from nbgpu.analysis.trace.result import Trace
T = TypeVar("T")


class _Listing(str):
    """A string that a notebook shows as it is, and not in quotes on one line."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self)


class Kernel:
    """Launch it as `kernel[grid, block](*args)` or `kernel.over(threads)(*args)`.

    Its methods give a new kernel and leave this one as it is.
    """

    def __init__(self, module: BuildSet[Kernel], name: str, options: Options) -> None:
        self.module, self.name = module, name
        self._options = options
        self._template_arguments: tuple[tuple[str, ...], dict[str, str]] | None = None

    def __getitem__(self, configuration: Any) -> Launcher:
        """`[grid, block]`, and after those a stream, a size of shared memory in bytes, or both.

        The grid counts blocks; tuples are x first.
        """
        return self._launcher(geometry.Blocks(configuration))

    def over(
        self,
        x: int,
        y: int = 1,
        z: int = 1,
        block: Any = None,
        exact: bool | None = None,
        *,
        shared_bytes: int = 0,
        stream: Stream | None = None,
    ) -> Launcher:
        """Counts threads. CUDA and HIP round up to whole blocks and OpenCL does not, unless `exact` says."""
        exact = self.module._exact_launches if exact is None else exact
        return self._launcher(geometry.Threads((x, y, z), block, exact, shared_bytes, stream))

    def _launcher(self, shape: geometry.Blocks | geometry.Threads) -> Launcher:
        return Launcher(self._on_stream(shape.stream) if shape.stream and shape.stream._pins_launches else self, shape)

    def on(self, device: str | Device) -> Kernel:
        """The same kernel, pinned to a device."""
        return self.options(device=device)

    def options(self, **changes: Any) -> Kernel:
        """The same kernel, with other values for keyword arguments of `nbgpu.compile`."""
        if changes.get("device") is not None:
            changes["device"] = context.find_device(changes["device"]).id
        kernel = copy.copy(self)
        kernel._options = self._options.changed(**changes)
        return kernel

    def specialize(self, *args: Any, **named: Any) -> Kernel:
        """Gives a template its arguments, in order or by name. Types that are left out are deduced from the call."""
        templates = [kernel for kernel in self.module._declared[self.name] if isinstance(kernel, Template)]
        if not templates:
            self._raise_if_refused(self.module.warnings)
            raise ArgumentError(f"`{self.name}` is not a template", "launch it as it is")
        given, given_by_name = self._template_arguments or ((), {})
        kernel = copy.copy(self)
        kernel._template_arguments = (
            (*given, *map(deduction.spell_argument, args)),
            given_by_name | {name: deduction.spell_argument(value) for name, value in named.items()},
        )
        if len(templates) == 1 and (instance := deduction.instance(templates[0], *kernel._template_arguments, None)):
            self.module._place(self._options, instance)  # To fail early.
        return kernel

    def asm(self, form: str = "ptx") -> str:
        """The kernel as "llvm", "ptx" or "amdgcn". No GPU is needed; the first line says which compiler made it."""
        declared, instance = self.module._declared[self.name], None
        templates = [kernel for kernel in declared if isinstance(kernel, Template)]
        if self._template_arguments or len(templates) == len(declared):
            instance = deduction.instance(templates[0], *(self._template_arguments or ((), {})), None)
            if instance is None:
                help = f"give them all, as in `{self.name}.specialize(...).asm()`"
                raise ArgumentError(f"`{self.name}` is a template, and has no code until it has its arguments", help)
        options = self._options
        if context.find_device(options.device).is_engine:
            self._raise_if_refused(self.module.warnings)
            if not options.arch and self.module.lang == "cuda":
                options = options.changed(arch=self.module._place(options, instance)[1].arch or None)
        unit = self.module._as_compiled(options, instance)
        return self._listing(unit, form)

    def _listing(self, unit: Unit, form: str) -> str:
        from nbgpu.frontends import assembly

        if form not in assembly.FORMS:
            raise ArgumentError(f"there is no assembly called {form!r}", f"choose one of {', '.join(assembly.FORMS)}")
        own = context.find_device(self._options.device).listing(unit, form)
        return _Listing(own or assembly.make(unit, form, self.name))

    def __call__(self, *args: Any, **named: Any) -> NoReturn:
        name = self.name.split("::")[-1]
        raise LaunchError(
            f"`{name}` needs to know how many threads to run",
            f"write `{name}.over(n)(...)` for n threads, or `{name}[grid, block](...)`",
        )

    __iter__ = None  # Or Python would take __getitem__ for a sequence's.

    def _launch(
        self, shape: geometry.Blocks | geometry.Threads, args: Sequence[Any], named: Mapping[str, Any]
    ) -> launch.Launch:
        self._warn_if_outdated()

        def run_on(device: Device) -> launch.Launch:
            request = self._request(device, shape, args, named)
            if self._options.check and not device.is_engine:
                from nbgpu.analysis import check

                check.require_clean(self.options(check=True)._instrumented(device, shape, args, named))
            if request.kernel.symbol in request.build.unproved and self._options.spot_check:
                from nbgpu.api import port_proof

                port_proof.prove(request, self.module.symbols)
            self.module.symbols._move_to(device, request.build)
            return launch.run(request)

        return self._placed(run_on)

    def _placed(self, work: Callable[[Device], T]) -> T:
        return placement.attempt(work, self._options.device, f"`{self.name}`", self.module._told, self._options.arch)

    def _request(
        self, device: Device, shape: geometry.Blocks | geometry.Threads, args: Sequence[Any], named: Mapping[str, Any]
    ) -> launch.LaunchRequest:
        build, signature, ordered = self._choose(device, args, named)
        language, timeout = self.module._unit.language, self._options.timeout
        return launch.LaunchRequest(device, build, signature, shape, ordered, language, timeout)

    def _on_stream(self, stream: Stream) -> Kernel:
        """Pinned to the stream's device, unless it is pinned to one with the same memory."""
        if self._options.device is None:
            return self.on(stream._device)
        if (
            self._options.device != stream.device
            and context.find_device(self._options.device).memory is not stream._device.memory
        ):
            raise LaunchError(
                f"`{self.name}` is pinned to {self._options.device}, and the stream is one of {stream.device}",
                f'make the stream with `nbgpu.Stream("{self._options.device}")`',
            )
        return self

    def _raise_if_refused(self, warnings: Sequence[Diagnostic]) -> None:
        if cause := gaps.refused_kernels(warnings).get(self.name):
            raise CompileError(cause)

    def _warn_if_outdated(self) -> None:
        if self.name in self.module._outdated:
            message = f"this is the older `{self.name}`: its cell has since failed to compile"
            warnings.warn(message, stacklevel=4)

    def _instrumented(
        self,
        device: Device,
        shape: geometry.Blocks | geometry.Threads,
        args: Sequence[Any],
        named: Mapping[str, Any],
    ) -> InstrumentedLaunch:
        """The launch as the cpu engine runs it for this kernel's observer, in place of `device`."""
        from nbgpu.analysis.instrumented import InstrumentedLaunch, stand_in

        engine = stand_in(device)
        request = self._request(engine, shape, args, named)
        self.module.symbols._move_to(engine, request.build)
        return InstrumentedLaunch(request._replace(device=device), self.module._unit)

    def _observed(self, **changes: Any) -> Kernel:
        """`changes` may be to the options that users do not have."""
        kernel = copy.copy(self)
        kernel._options = dataclasses.replace(self._options, **changes)
        return kernel

    def _metered(self, card: Card) -> Kernel:
        from nbgpu.analysis.forecast import forecaster

        engine, arch = forecaster.engine_for(card), forecaster.architecture_for(card, self.module._unit)
        return self._observed(check=False, _meter=(card.family.maker, self.name), arch=arch, device=engine.id)

    def _choose(
        self, device: Device, args: Sequence[Any], named: Mapping[str, Any]
    ) -> tuple[Build, Signature, Sequence[Any]]:
        """The overload that takes these arguments, and the arguments in its order."""
        module = self.module
        errors: list[ArgumentError | CompileError] = []
        for declared in module._declared[self.name]:
            if self._template_arguments and not isinstance(declared, Template):
                continue
            try:
                build, signature = self._resolve(declared, device, args, named)
                ordered = arguments.in_order(signature, args, named)
                if len(module._declared[self.name]) > 1:
                    arguments.try_out(device, signature, ordered)
            except (ArgumentError, CompileError) as error:
                errors.append(error)
                continue
            return build, signature, ordered
        if len(errors) == 1 or (errors and all(isinstance(error, CompileError) for error in errors)):
            raise errors[0]
        reasons = "".join(f"\n  {error.headline}" for error in errors)
        raise ArgumentError(f"no overload of `{self.name}` takes these arguments:{reasons}")

    def _parameters(self, device: Device, args: Sequence[Any]) -> Sequence[Parameter]:
        return self._choose(device, args, {})[1].parameters

    def _resolve(
        self, declared: Signature | Template, device: Device, args: Sequence[Any], named: Mapping[str, Any]
    ) -> tuple[Build, Signature]:
        if isinstance(declared, Template):
            ordered = deduction.in_order(declared, args, named)
            instance = deduction.instance(declared, *(self._template_arguments or ((), {})), ordered)
            build = self.module._build(device, self._options, instance)
            found = build.kernels
        else:
            build = self.module._build(device, self._options, None)
            # Other options or another warp size can change the types, or take the kernel away.
            for kernel in build.kernels:
                if kernel.symbol == declared.symbol and kernel.name == declared.name:
                    return build, kernel
            found = [kernel for kernel in build.kernels if kernel.name == declared.name]
        if not found:
            self._raise_if_refused(build.warnings)
            raise ArgumentError(f"the source does not define `{self.name}` for {device.id} with these options")
        return build, found[0]

    @property
    def _specialization(self) -> str:
        given, named = self._template_arguments or ((), {})
        arguments = ", ".join([*given, *(f"{name}={value}" for name, value in named.items())])
        return arguments and f"<{arguments}>"

    def __repr__(self) -> str:
        declared = "; ".join(map(str, self.module._declared[self.name]))
        details = (self._specialization and f" with {self._specialization}") + (
            f" on {device}" if (device := self._options.device) else ""
        )
        return f"<{TITLES[self.module.lang]} kernel {declared}{details}>"


class Launcher:
    """A kernel with its grid and block. Calling it runs the kernel, and waits unless that is on a GPU's stream."""

    def __init__(self, kernel: Kernel, shape: geometry.Blocks | geometry.Threads) -> None:
        self.kernel, self._shape = kernel, shape

    def __call__(self, /, *args: Any, **named: Any) -> launch.Launch:
        try:
            interrupts.stop_if_wanted()
            return self.kernel._launch(self._shape, args, named)
        except KeyboardInterrupt as interrupt:
            raise stopped(f"`{self.kernel.name}`", interrupt) from None
        finally:
            interrupts.release(self.kernel.name)

    def time(self, /, *args: Any, repeats: int | None = None, warmup: int = 1, **named: Any) -> Timing:
        """Times the kernel alone, on copies of the arguments. By default it runs 5 to 100 times."""
        from nbgpu.analysis import copies, timing

        kernel = self.kernel.options(check=False)  # The checker's time is not the kernel's.
        symbols, (args, named) = kernel.module.symbols, copies.of((args, named))

        def time_on(device: Device) -> Timing:
            request = kernel._request(device, self._shape, args, named)
            with symbols._preserved():
                symbols._move_to(device, request.build)
                return timing.measure(request, repeats, warmup)

        try:
            return kernel._placed(time_on)
        except KeyboardInterrupt as interrupt:
            raise stopped(f"`{kernel.name}`", interrupt) from None

    def check(self, /, *args: Any, **named: Any) -> Report:
        """Looks for races, reads of unwritten memory and more, on the cpu engine. The arguments stay as they are."""
        from nbgpu.analysis import check

        with self._instrumenting(self.kernel._observed(check=True), args, named) as instrumented:
            return check.check(instrumented)

    def profile(self, /, *args: Any, every_block: bool = False, **named: Any) -> Profile:
        """Counts memory requests, bank conflicts, branches and arithmetic. The arguments stay as they are.

        A long launch is sampled by blocks, unless `every_block` is true.
        """
        from nbgpu.analysis.profile import profiler

        with self._instrumenting(self.kernel._observed(check=False, _observer="profiler"), args, named) as instrumented:
            return profiler.profile(instrumented, every_block)

    def forecast(self, /, *args: Any, gpu: str = "A100", **named: Any) -> Forecast:
        """Estimates the time on a GPU such as "T4" or "MI300X", and says what sets it. The arguments stay as they are.

        It runs a few of the blocks on the cpu engine, and needs no GPU.
        """
        from nbgpu.analysis.forecast import forecaster

        card = forecaster.card_named(gpu)
        with self._instrumenting(self.kernel._metered(card), args, named) as instrumented:
            return forecaster.forecast(instrumented, card)

    def trace(self, /, *args: Any, **named: Any) -> Trace:
        """To step through any thread, and to find where an element's value came from. It keeps copies of the arguments.

        The cpu engine runs the launch again for each question, as far as that needs.
        """
        from nbgpu.api import tracing

        with self._instrumenting(self.kernel._observed(check=False, _observer="tracer"), args, named) as instrumented:
            return tracing.of_launch(instrumented, self.kernel.module.symbols)

    def _prepare(self, args: Sequence[Any], card: Card | None) -> Build:
        """Compiles what a launch needs, and a forecast for the card, and runs nothing."""
        from nbgpu.analysis.forecast import forecaster
        from nbgpu.backends.cpu.build import CpuBuild

        device = context.find_device(self.kernel._options.device)
        request = self.kernel._request(device, self._shape, args, {})
        resolved = request.resolve(device.limits)
        if isinstance(request.build, CpuBuild) and math.prod(resolved.block) <= device.limits.threads:
            request.build.plan(Call(request.kernel, resolved, (), (), None))
        if card:
            build, signature, _ = self.kernel._metered(card)._choose(forecaster.engine_for(card), args, {})
            forecaster.count_registers(build, signature, card)
        return request.build

    @contextlib.contextmanager
    def _instrumenting(
        self, kernel: Kernel, args: Sequence[Any], named: Mapping[str, Any]
    ) -> Iterator[InstrumentedLaunch]:
        kernel._warn_if_outdated()
        try:
            device = placement.device_for(kernel._options.device, kernel._options.arch)
            yield kernel._instrumented(device, self._shape, args, named)
        except KeyboardInterrupt as interrupt:
            raise stopped(f"`{kernel.name}`", interrupt) from None

    def __repr__(self) -> str:
        return f"<{self.kernel.name}{self._shape}: not run yet; call it with the kernel's arguments>"
