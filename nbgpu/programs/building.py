"""Builds a program for a cpu device: its kernels as any others, and its host code against our runtime."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from nbgpu.backends.cpu import machine
from nbgpu.backends.device import Build, Device
from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError
from nbgpu.frontends import architectures, includes, opencl_host
from nbgpu.frontends.clang import driver, messages
from nbgpu.frontends.cuda import command_line, device_launches, leaving_out, vendor_rules
from nbgpu.frontends.cuda.frontend import like_nvcc
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.programs import files, joining, linking, system
from nbgpu.programs.spot_check import SpotCheck
from nbgpu.toolchain import cache, native

# As with nvcc, host code is not optimised unless a flag asks. That also keeps each fault on its own line.
_HOST_FLAGS = ("-c", "-gline-tables-only", "-gdwarf-4", "-fmath-errno", "-ffp-contract=off", "-fno-strict-aliasing")
# Each load and store then calls native/watch.h. Only the compiler is told, as the driver would want a library too.
_WATCH_FLAGS = (
    *("-Xclang", "-fsanitize=thread", "-mllvm", "-tsan-distinguish-volatile"),
    *("-mllvm", "-tsan-instrument-func-entry-exit=0"),
)
_LENIENT = {
    "c": ("-x", "c", "-Wno-implicit-function-declaration", "-Wno-implicit-int", "-Wno-int-conversion"),
    "c++": ("-x", "c++", "-std=gnu++17", "-fno-strict-return", "-Wno-c++11-narrowing", "-Wno-register"),
}
_FOR_THE_LINKER = re.compile(r"-[lL].+")
_PER_THREAD = "_API_PER_THREAD_DEFAULT_STREAM"
_OPTIMISATION = re.compile(r"-O\w*")


class Executable(NamedTuple):
    image: bytes
    builds: dict[str, Build]
    """The device code of each file that has any, by the name under which its host code registers it."""
    sources: dict[str, Source]
    """By the paths in the image's line tables."""
    language: str
    is_checked: bool
    warnings: list[Diagnostic]
    spot_check: SpotCheck
    units: dict[Build, Unit]
    """What each build was made from."""
    files: dict[str, Unit]
    """Those of `builds`. They differ from `units` where several are linked into one build."""
    options: Options
    calls_opencl: bool
    has_streams_per_thread: bool
    """Each thread's default stream is its own, and not the legacy one."""


def build(program: Sequence[Unit], device: Device) -> Executable:
    system.require()
    is_checked = program[0].options.check
    names = [str(number) for number in range(len(program))]
    with ThreadPoolExecutor(machine.cores()) as pool:
        try:
            hosts = [pool.submit(host_object, *pair, device.warp_size) for pair in zip(program, names, strict=True)]
            units = {
                name: for_device(unit) for name, unit in zip(names, program, strict=True) if files.has_device_code(unit)
            }
            builds, built_from = _build_kernels(units, device, hosts)
            spot_check = SpotCheck(built_from, device)
            for name, unit in zip(names, program, strict=True):
                if name in builds and (newer := _as_its_kernels(unit, builds[name].arch)):
                    hosts[int(name)] = pool.submit(host_object, newer, name, device.warp_size)
            objects, warnings = zip(*(job.result() for job in hosts), strict=True)
        finally:
            pool.shutdown(cancel_futures=True)
    sources = {path: header for unit in program for path, header in unit.headers.items()}
    sources = {path: header for path, header in sources.items() if os.path.basename(path) not in opencl_host.BINDINGS}
    sources |= {os.path.join(unit.source.folder, files.file_name(unit)): unit.source for unit in program}
    libraries = [flag for unit in program for flag in unit.options.flags if _FOR_THE_LINKER.fullmatch(flag)]
    image, remarks = linking.link(objects, list(dict.fromkeys(libraries)), sources, native.host(), is_checked)
    codes = vendor_rules.CODE, "architecture"
    of_kernels = [warning for build in built_from for warning in build.warnings if warning.code in codes]
    of_kernels += architectures.remarks(program[0].options.arch, files.language(program))
    found = [diagnostic for group in (*warnings, remarks, of_kernels, _openmp(program)) for diagnostic in group]
    return Executable(
        image,
        builds,
        sources,
        files.language(program),
        is_checked,
        list(dict.fromkeys(found)),
        spot_check,
        built_from,
        units,
        program[0].options,
        any(map(opencl_host.in_unit, program)),
        all(_has_streams_per_thread(unit) for unit in program if unit.language in files.GPU_LANGUAGES),
    )


def _has_streams_per_thread(unit: Unit) -> bool:
    """nvcc reads its own header before a `.cu` file, so there a `#define` comes too late."""
    is_in_time = unit.language == "hip" or not files.file_name(unit).endswith(".cu")
    given = " ".join([*unit.options.flags, *unit.options.defines])
    return bool(re.search(_PER_THREAD, given)) or (is_in_time and unit.mentions(rf"#\s*define\s+\w+{_PER_THREAD}"))


def _as_its_kernels(unit: Unit, arch: str) -> Unit | None:
    """If a newer architecture was chosen for those. CUB has `__CUDA_ARCH_LIST__` in its kernels' names."""
    choices = [choice.name for choice in architectures.candidates(unit.options.arch, unit.language)]
    if arch not in choices[1:] or not unit.mentions(architectures.SEES_THE_MACROS):
        return None
    return unit._replace(options=unit.options.changed(arch=",".join(choices[choices.index(arch) :])))


def _openmp(program: Sequence[Unit]) -> list[Diagnostic]:
    """At the first pragma that would start threads. A plain loop gives the same result on one, and gets none."""
    asks = any(unit.mentions(r"\bomp_(get|set)_(thread_num|num_threads|max_threads)\b") for unit in program)
    pattern = r"#\s*pragma\s+omp\s+(parallel|teams)\b" + r"(?!\s+for\b)" * (not asks)
    for source in (source for unit in program for source in (unit.source, *unit.headers.values())):
        if pragma := re.search(pattern, source.code):
            message = "OpenMP runs on one thread here, so `omp_get_num_threads()` is 1 in this region"
            help = "a loop gives the same result; where each thread must do its own part, use `std::thread`"
            span = source.span_at(source.text, pragma.start(), len(pragma[0]))
            return [Diagnostic(message, span, "warning", help, code="openmp")]
    return []


def _build_kernels(
    units: dict[str, Unit], device: Device, hosts: Sequence[Future[tuple[bytes, list[Diagnostic]]]]
) -> tuple[dict[str, Build], dict[Build, Unit]]:
    """By each file's name, and with the unit that each was made from."""
    try:
        builds = {name: device.build(unit) for name, unit in units.items()}
        return builds, {build: units[name] for name, build in builds.items()}
    except CompileError as error:
        for job in hosts:  # The host's pass has the first error, since this one sets host code aside.
            job.result()
        if len(units) > 1 and joining.may_mend(error) and (joined := joining.join(units, device.warp_size)):
            return dict.fromkeys(units, whole := device.build(joined)), {whole: joined}
        raise


def for_device(unit: Unit) -> Unit:
    """With no templates and no host's flags, this is the unit that the cell's own kernels are compiled from."""
    flags = [flag for flag in unit.options.flags if not (_FOR_THE_LINKER.match(flag) or _OPTIMISATION.fullmatch(flag))]
    flags += opencl_host.flags(unit)
    return files.with_flags(_with_textures(unit), flags)._replace(keeps_instances=unit.mentions(r"\btemplate\b"))


def _with_textures(unit: Unit) -> Unit:
    """Another of the program's files may make those that this one uses."""
    uses_them = unit.mentions(r"\b(cuda|hip)(Texture|Surface)Object_t\b") and not unit.mentions("Create\\w+Object")
    return unit._replace(preamble=f"{unit.preamble}\n#define __NBGPU_TEXTURES") if uses_them else unit


def host_object(unit: Unit, name: str, warp_size: int) -> tuple[bytes, list[Diagnostic]]:
    """The object file, and the compiler's warnings. The code registers its kernels under `name`."""
    name = name if unit.language in files.GPU_LANGUAGES else ""
    recipe = hashlib.sha256(Path(__file__).read_bytes() + Path(system.__file__).read_bytes()).digest()
    key = cache.key("host", recipe, system.glibc_version(), unit.key, unit.source.folder, name, warp_size)
    result: tuple[bytes, list[Diagnostic]] | None = cache.load(key)
    if result is None:
        result, read = compile_host(unit, name, warp_size, native.host())
        cache.store(key, result, read)
    return result


def compile_host(
    unit: Unit, name: str, warp_size: int, target: native.Target
) -> tuple[tuple[bytes, list[Diagnostic]], list[str]]:
    is_c = unit.language == "c"
    flags = [flag for flag in unit.options.flags if not (is_c and flag.startswith(("-std=c++", "-std=gnu++")))]
    has_lines = "-g0" not in flags
    flags = ["-O0", *(flag for flag in flags if not _FOR_THE_LINKER.match(flag) and flag != "-g0")]
    for_opencl = opencl_host.flags(unit)
    unit = _with_textures(unit)._replace(options=unit.options.changed(flags=flags, fast_math=False))
    unit = device_launches.for_host(unit)
    with tempfile.TemporaryDirectory(prefix="nbgpu-") as folder:
        output, label = Path(folder, "host.o"), Path(folder, "name")
        label.write_bytes(name.encode() + b"\0")
        passing = ["-o", str(output), f"-fdebug-compilation-dir={unit.source.folder}", *["-g0"] * (not has_lines)]
        if unit.language in files.GPU_LANGUAGES:
            passing += ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", str(label)]

        def compile(part: Unit) -> tuple[driver.Clang, str]:
            dialect = like_nvcc([*_dialect(part, warp_size, target), *for_opencl])
            clang = driver.Clang(part, dialect, files.file_name(part))
            return clang, clang.run([*_HOST_FLAGS, *_WATCH_FLAGS * unit.options.check], passing)[1]

        try:
            (clang, log), left_out = leaving_out.compile_what_can_be(unit, compile, runs_host_code=True)
        except CompileError as error:
            raise CompileError(messages.summarize(error.diagnostics)) from None
        warnings = [*left_out, *messages.summarize(messages.read_log(log, clang.find, unit.language))]
        return (output.read_bytes(), warnings), clang.other_files


def _dialect(unit: Unit, warp_size: int, target: native.Target) -> list[str]:
    if unit.language not in files.GPU_LANGUAGES:
        headers = system.flags(target) if unit.language == "c" else system.cxx_flags(target)
        return [*_LENIENT[unit.language], *headers, f"-idirafter{includes.INCLUDE / 'cxx'}"]
    return [
        *command_line.either_side(unit, warp_size),
        # From this version on, <<<...>>> is a call of cudaLaunchKernel.
        *("--cuda-host-only", "-Xclang", "-target-sdk-version=12.0", "-D__NBGPU_HOST_PASS"),
        *system.cxx_flags(target),
    ]
