"""Makefiles and CMake's files get the target's toolkit. Whatever else builds or calls the original gets a note."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator

from nbgpu.diagnostics import Note
from nbgpu.frontends.languages import LANGUAGES, TITLES
from nbgpu.frontends.source import SIZE_LIMIT, Source
from nbgpu.porting import edits
from nbgpu.porting.edits import Edit
from nbgpu.porting.projects import cmake, rules, toolkits
from nbgpu.porting.projects.result import Entry, PortedProject
from nbgpu.porting.projects.rules import Rule
from nbgpu.porting.projects.survey import COMPILED, DEVICE_CODE, Project

_MAKE = re.compile(r"(?i)(.*/)?((gnu)?makefile[\w.-]*|make\.\w+|[^/]*\.(mk|mak|make|sh|bash|sbatch|slurm))")
_CMAKE = re.compile(r"(.*/)?(CMakeLists\.txt|[^/]*\.cmake)")
_OTHER = re.compile(
    r"(?i)(.*/)?(meson\.build|BUILD|SCons\w+|configure\.(ac|in)|Dockerfile"
    r"|[^/]*\.(py[xi]?|cuf|f(90|95|03)?|jl|rs|go|java|cs|m|bat|vcx?proj|props|bazel|bzl|pro|ninja))"
)


def port(project: Project, result: PortedProject) -> None:
    makefiles, cmake_files, others = (dict(_read(project, pattern)) for pattern in (_MAKE, _CMAKE, _OTHER))
    if "opencl" in (result.language, result.target):
        others = makefiles | cmake_files | others
    else:
        odd = _oddly_named(project, result)
        all_code = "\n".join(map(rules.code_of, (makefiles | cmake_files).values()))
        common = toolkits.rules(result.target, all_code)
        of_cmake = cmake.to_hip(all_code) if result.target == "hip" else cmake.to_cuda()
        for path, source in makefiles.items():
            _rewrite(result, source, [*common, _outside(project, path)])
        for path, source in cmake_files.items():
            named = [posixpath.relpath(own, posixpath.dirname(path) or ".") for own in odd if _is_in_reach(own, source)]
            rows = cmake.closing_rows(rules.code_of(source), result.target.upper(), named)
            _rewrite(result, source, [*of_cmake, *common], "".join(f"\n{r}\n" for r in rows))
        if result.target == "cuda" and odd:
            result.notes += _on_suffixes(makefiles, odd)
    for source in others.values():
        if sign := re.search(toolkits.SIGNS[result.language], rules.code_of(source)):
            message = f"this builds or calls {TITLES[result.language].removesuffix(' C')}, and is copied as it is"
            span = source.span_at(source.text, sign.start(), len(sign[0]))
            result.notes.append(Note("manual", "build-file", message, span, "change it by hand", host=True))


def _read(project: Project, pattern: re.Pattern[str]) -> Iterator[tuple[str, Source]]:
    for path in filter(pattern.fullmatch, project.paths):
        file = project.root / path
        if path not in project.sources and file.is_file() and file.stat().st_size <= SIZE_LIMIT:
            yield from [(path, source)] if (source := project.read(path)) else []


def _rewrite(result: PortedProject, source: Source, chosen: list[Rule], ending: str = "") -> None:
    changes, notes = rules.apply(source, chosen)
    end = len(source.text)
    changes += [edits.put(end, end, edits.added(ending))] if ending else list[Edit]()
    result.entries[str(source.name)] = Entry(source, edits.apply(edits.unchanged(source), changes))
    result.notes += notes


def _oddly_named(project: Project, result: PortedProject) -> list[str]:
    """The files with device code that the target's tools would not know by their names. The rest were renamed."""
    known = (LANGUAGES[result.target].extension, ".hip")
    compiled = (path for path in project.members if path.endswith(COMPILED) and not path.endswith(known))
    return [path for path in compiled if path.endswith(".cu") or project.unit(path).mentions(DEVICE_CODE)]


def _is_in_reach(path: str, build_file: Source) -> bool:
    """Below the build file, or named in it."""
    folder = posixpath.dirname(str(build_file.name))
    return f"/{path}".startswith(f"/{folder}".rstrip("/") + "/") or posixpath.basename(path) in build_file.text


def _outside(project: Project, path: str) -> Rule:
    """For the Makefiles that this one includes from beyond the project."""
    depth = os.path.relpath(project.root / path, project.root).count(os.sep) + 1
    why, help = "`{}` reads a file outside the folder, which is not ported", "port a folder that holds both"
    return Rule(rf"(?m)^-?include[ \t]+(/|(\.\./){{{depth},}})\S+", None, why, "manual", help)


def _on_suffixes(makefiles: dict[str, Source], odd: list[str]) -> Iterator[Note]:
    for source in makefiles.values():
        code, path = rules.code_of(source), next((path for path in odd if _is_in_reach(path, source)), None)
        if path and (compiler := re.search(r"\bhipcc\b", code)) and not re.search(r"-x[= ]?hip", code):
            message = f"nvcc takes only `.cu` files for CUDA, and `{path}` has device code"
            span = source.span_at(source.text, compiler.start(), len(compiler[0]))
            yield Note(
                "manual",
                "build-file",
                message,
                span,
                "add `-x cu` where it is compiled, but not where objects are linked",
                True,
            )
