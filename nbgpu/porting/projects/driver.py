"""Ports a project's sources, and has its build files follow."""

from __future__ import annotations

import collections
import dataclasses
import posixpath
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from nbgpu.diagnostics import Note, Span
from nbgpu.errors import ArgumentError, CompileError
from nbgpu.frontends.cxx.lexer import Tokens
from nbgpu.frontends.languages import LANGUAGES, TITLES
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.porting import draft, driver, edits
from nbgpu.porting.projects import build_files
from nbgpu.porting.projects.result import Entry, PortedProject
from nbgpu.porting.projects.survey import DEVICE_CODE, Project
from nbgpu.porting.result import Ported, PortedFile, Purpose

_RUNTIME = "#include <hip/hip_runtime.h>"


def port(project: Project, target: str, language: str | None) -> PortedProject:
    language = language or _language(project, target)
    result = PortedProject(language, target)
    result.entries = {path: Entry(source, edits.unchanged(source)) for path, source in project.sources.items()}
    if language != target:
        (_file_by_file if "opencl" in (language, target) else _as_a_whole)(project, result)
        build_files.port(project, result)
        result.notes += _on_other_languages(project, language, target)
    for path, why in project.unread.items():
        result.notes.append(Note("manual", "unread", f"it is copied as it is: {why}", Span(1, file=path)))
    for path in project.build_folders:
        result.notes.append(Note("info", "build-file", f"`{path}` is left out, as CMake made it for the original"))
    notes = {(note.code, note.message, note.file, note.line): note for note in result.notes}
    result.notes = sorted(notes.values(), key=lambda note: (note.file or "", note.line or 0))
    return result


def _language(project: Project, target: str) -> str:
    """Of two languages, that of more files; but CUDA and HIP go to each other before OpenCL goes to either."""
    found = collections.Counter(
        project.unit(path).language or "opencl" * project.calls_opencl(path) for path in project.members
    )
    if not (others := [name for name, _ in found.most_common() if name and name != target]):
        if found[target]:
            return target
        raise ArgumentError(f"{project.root} has no source in CUDA, HIP or OpenCL C")
    return min(others, key=lambda name: name == "opencl")


def _on_other_languages(project: Project, language: str, target: str) -> Iterator[Note]:
    for path in project.members:
        unit = project.unit(path)
        if span := project.opencl_call(path) if language != "opencl" != target else None:
            yield Note("manual", "opencl-host", "this host code calls OpenCL, and is not translated", span, host=True)
        elif unit.language not in ("", language, target):
            message = f"this is {TITLES[unit.language]}, and is copied as it is"
            help = f'port it with `lang="{unit.language}"`'
            yield Note("warning", "other-language", message, unit.source.span(1), help)


# Between CUDA and HIP.


def _as_a_whole(project: Project, result: PortedProject) -> None:
    """Every file is a header of one empty source, so each is ported once, and knows the names of all."""
    language, target = result.language, result.target
    members = [path for path in project.members if project.unit(path).language in (language, target)]
    headers: dict[str, Source] = {}
    for path in members:
        headers |= {project.absolute(path): project.sources[path], **project.unit(path).headers}
    options = project.options.changed(include_dirs=project.include_dirs)
    whole = Unit(Source("", str(project.root)), headers, language, options)
    ported = driver.port_unit(whole, target, Purpose(members=tuple(map(project.absolute, members))))
    result.notes += ported.notes
    for path, file in ported.headers.items():
        source = headers[path]
        if path in project.headers:
            result.entries[str(source.name)] = Entry(source, file)
        elif file.text != source.text:
            message, help = "this header needs a port too, and lies outside the folder", "port a folder that holds both"
            result.notes.append(Note("manual", "outside-header", message, source.span(1), help, host=True))
    helpers = _add_helpers(project, result, ported)
    for path in (path for path in members if path.endswith(".cu") or project.unit(path).mentions(DEVICE_CODE)):
        original, file = result.entries[path]
        if target == "hip" and not re.match(rf"(?s)((?!#\s*if).)*?{_RUNTIME}", file.text):
            file = _with_row(file, _RUNTIME)  # nvcc includes its own unasked.
        if helpers:
            file = _with_row(file, f'#include "{posixpath.relpath(helpers, posixpath.dirname(path) or ".")}"')
        result.entries[path] = Entry(original, file)
    for path in (path for path in members if target == "cuda" and path.endswith(".hip")):
        result.entries[_free_name(project, result, path, ".cu")] = result.entries.pop(path)


def _add_helpers(project: Project, result: PortedProject, ported: Ported) -> str | None:
    if ported.source.text.strip() in ("", _RUNTIME):
        return None
    name = _free_name(project, result, f"nbgpu_{result.target}.h", ".h")
    start = f"// What this port needs, and {TITLES[result.target]} lacks.\n#pragma once\n\n"
    result.entries[name] = Entry(None, edits.added(f"{start}{ported.source.text.strip()}\n"))
    return name


def _with_row(file: PortedFile, row: str) -> PortedFile:
    start = draft.start(Tokens(file.text))
    return edits.apply(file, [edits.put(start, start, edits.added(f"{row}\n"))])


def _free_name(project: Project, result: PortedProject, path: str, suffix: str) -> str:
    stem = str(PurePosixPath(path).with_suffix(""))
    while f"{stem}{suffix}" in result.entries or (project.root / f"{stem}{suffix}").exists():
        stem += "_port"
    return f"{stem}{suffix}"


# To and from OpenCL C.


def _file_by_file(project: Project, result: PortedProject) -> None:
    """Each file with kernels gets a new one beside it. The host code stays, to be ported by hand."""
    for path in project.members:
        unit = project.unit(path)
        if unit.language == result.language and _has_kernels(unit):
            try:
                ported = driver.port_unit(unit, result.target, Purpose())
            except CompileError as error:
                first = error.diagnostics[0]
                help = first.help or "give the macros that it is built with, as `defines=` or `-D`"
                message = f"it does not compile, so it is not ported: {first.message}"
                result.notes.append(Note("manual", "compile", message, first.span or unit.source.span(1), help))
                continue
            name = _free_name(project, result, path, LANGUAGES[result.target].extension)
            result.entries[name] = Entry(unit.source, ported.source)
            notes = (note for note in ported.notes if note.code != "host-code")
            result.notes += [dataclasses.replace(note, span=note.span or unit.source.span(1)) for note in notes]
    for path, source in project.sources.items():
        if span := project.opencl_call(path) if result.language == "opencl" else _gpu_call(source, result.language):
            message = f"this host code calls {TITLES[result.language].removesuffix(' C')}, and is not translated"
            help = "`.host_programs()`, or `--host`, writes a program to start from for each kernel"
            result.notes.append(Note("manual", "host-code", message, span, help, host=True))


def _has_kernels(unit: Unit) -> bool:
    """With those in its headers, whose templates are ported for the file that launches them."""
    return unit.mentions(r"\b(__global__|__kernel|kernel(?=\s+(void|__attribute__)))\b[^;{]*\{")


def _gpu_call(source: Source, language: str) -> Span | None:
    call = re.search(rf"\b({language}|{language.removesuffix('da')}(blas|fft|rand))[A-Z]\w+(?=\s*\()|<<<", source.code)
    return source.span_at(source.text, call.start(), len(call[0])) if call else None
