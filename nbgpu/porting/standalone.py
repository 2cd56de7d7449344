"""Makes one text of a source and its headers, and in the end clears away what it no longer needs."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from nbgpu.diagnostics import Diagnostic
from nbgpu.frontends import includes, registry
from nbgpu.frontends.clang import advice, messages
from nbgpu.frontends.cxx.lexer import Directive, Tokens
from nbgpu.frontends.unit import Unit
from nbgpu.frontends.vendor import device_code
from nbgpu.porting import edits, syntax
from nbgpu.porting.draft import Draft, with_macros
from nbgpu.porting.edits import Edit
from nbgpu.porting.result import PortedFile

_MOST_MENDS = 3
_FOREIGN = re.compile(r"(cuda|hip|cublas|cufft)[A-Z]\w*|fprintf|exit|<<<|cerr|cout")
_LIBRARIES = (
    ("nvcuda|wmma", "wmma", "multiply the tiles with ordinary loops over local memory"),
    (r"__(pipeline|mbarrier)_\w+", "asynchronous copy by one thread", "copy plainly, or use `async_work_group_copy`"),
    (
        r"(hip)?cub|thrust|cuda|NV_I[SF]_\w+",
        "CUB, Thrust or libcu++",
        "write the step out with local memory and barriers",
    ),
)


def flattened(unit: Unit, changes: Mapping[str, list[Edit]], system: Callable[[str], PortedFile | None]) -> Draft:
    """`changes` are made first, by path. `system` gives what stands for a header that is not the user's."""
    sources, done = device_code.sources(unit), set()

    def flatten(path: str, open_files: frozenset[str]) -> PortedFile:
        source, found = sources[path], list(changes.get(path, ()))
        done.add(path)
        for match, header in includes.resolved(source, unit.options.include_dirs, unit.headers):
            start, end = match.start(1), match.end()
            is_guarded = header and re.match(r"\s*#\s*(pragma\s+once|if)", sources[header].code)
            if header is None:
                piece = system(match[2] or match[3])
            else:
                is_read = header in open_files or (header in done and is_guarded)
                piece = None if is_read else flatten(header, open_files | {header})
            if piece is None:
                found.append(Edit(*edits.whole_lines(source.text, start, end), ""))
            elif piece.text:
                found.append(edits.put(start, end, piece))
        for match in re.finditer(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+once\b.*\n?", source.code):
            found.append(Edit(*match.span(), ""))
        return edits.apply(edits.unchanged(source), found)

    return Draft(unit, with_macros(unit, flatten("", frozenset())))


def is_the_users(draft: Draft, offset: int) -> bool:
    """Whether the line is from the source itself, rather than from a header or from us."""
    origin = draft.origin(offset)
    return origin is not None and origin.file == draft.unit.source.name


def with_comments(tokens: Tokens, start: int, end: int) -> tuple[int, int]:
    """With the comments that stand directly above, and the one that follows on the last line."""
    text, index = tokens.text, tokens.comment_index(start)
    while index > 0:
        comment = tokens.comments[index - 1]
        gap, line = text[comment.end : start], text[text.rfind("\n", 0, comment.start) + 1 : comment.start]
        if gap.strip() or gap.count("\n") > 1 or line.strip():
            break
        start, index = comment.start, index - 1
    following = tokens.comments[tokens.comment_index(end) :][:1]
    if following and not text[end : following[0].start].strip(" \t") and following[0].text.startswith("//"):
        end = following[0].end
    return start, end


def deletion(text: str, start: int, end: int) -> Edit:
    """With its lines if it has them to itself, and then with the blank lines that would double up."""
    start, end = edits.whole_lines(text, start, end)
    if text.endswith("\n", 0, end) and (
        start == 0 or re.search(r"(\n[ \t]*|\{[ \t]*)\n$", text[max(start - 80, 0) : start])
    ):
        end = blank.end() if (blank := re.compile(r"([ \t]*\n)+").match(text, end)) else end
    return Edit(start, end, "")


def merged(changes: list[Edit]) -> list[Edit]:
    """Deletions that overlap become one."""
    result: list[Edit] = []
    for edit in sorted(changes, key=lambda edit: edit[:2]):
        if result and edit.start < result[-1].end:
            last = result.pop()
            edit = (last if last.text else edit)._replace(start=last.start, end=max(last.end, edit.end))
        result.append(edit)
    return result


def read(draft: Draft, lacks_headers: bool = False) -> bool:
    """Whether clang can read the source. A mistake in it is raised; a feature that we lack gets a manual note."""
    for _ in range(_MOST_MENDS):
        if mended := draft.tree().mended:
            draft.become(draft.file._replace(text=mended))
    errors = messages.summarize(draft.tree().errors)
    features = [error for error in errors if advice.is_missing_feature(error)]
    if not features and _lacks_library(draft, errors):
        return False
    if errors and not lacks_headers and not features:
        registry.translate(draft.unit, 32)
    for error in features or errors:
        offset = draft.offset(error)
        if features:
            message = advice.without_device(error.message).replace("not supported", "not translated")
            draft.manual("unsupported", message, offset, error.help)
        elif lacks_headers:
            help = "it may come from a header that was not found: name its folder with `-I`"
            draft.manual("unreadable", error.message, offset, help)
        else:  # The source is sound, so this is from a library that the port cannot bring along, such as cuRAND.
            help = "write it out in plain C, or pass in values from the host"
            draft.manual("unsupported", f"this part of a library is not translated ({error.message})", offset, help)
    return not errors


def _lacks_library(draft: Draft, errors: Sequence[Diagnostic]) -> bool:
    """Notes each library at its first use. The other errors only follow from that."""
    has_found = False
    for pattern, title, help in _LIBRARIES:
        if error := next((error for error in errors if re.search(f"identifier '({pattern})'", error.message)), None):
            draft.manual("library", f"OpenCL C has no {title}", draft.offset(error), help)
            has_found = True
    return has_found


def verify(draft: Draft, language: str | None = None) -> bool:
    """The last defence: whatever a pass has missed, and the language does not allow, becomes a manual note."""
    errors = syntax.errors(draft.as_unit(language)) if language else draft.tree().errors
    if not draft.has_failed:  # Or they would only repeat it.
        for error in messages.summarize(errors):
            message = f"this has no translation that nbgpu knows: {advice.without_device(error.message)}"
            draft.manual("untranslated", message, draft.offset(error), "finish the port by hand, or simplify the line")
    return not errors


def tidy(draft: Draft, is_stale: Callable[[set[str]], bool]) -> None:
    """Drops unused macros that are a header's or that no longer make sense, and what is left empty by that."""
    while changes := [*_unused_macros(draft, is_stale), *_empty_conditions(draft)] or list(_husks(draft)):
        draft.edit(merged(changes))
    draft.edit(Edit(*blank.span(), "") for blank in re.finditer(r"(?m)^[ \t]+$", draft.text))
    text = draft.text
    ends = [Edit(0, len(text) - len(text.lstrip("\n")), ""), Edit(len(text.rstrip()), len(text), "\n")]
    draft.edit([*ends, *(Edit(*gap.span(), "\n\n") for gap in re.finditer(r"\n([ \t]*\n){3,}", text.rstrip()))])


def _unused_macros(draft: Draft, is_stale: Callable[[set[str]], bool]) -> Iterator[Edit]:
    tokens = draft.tokens
    for name, definitions in tokens.macros.items():
        own = [index for index in tokens.places[name] if tokens[index - 1].text in ("define", "undef", "ifndef")]
        if len(own) < len(tokens.places[name]) or len(own) > 2 * len(definitions):
            continue
        for macro in definitions:
            words, start = tokens.words(macro.body), macro.directive.start
            before = tokens.directive_at(tokens.before(start).start)
            is_tested = any(tokens[index - 1].text == "ifndef" for index in own)
            if is_tested and not (before and [token.text for token in before.tokens] == [name]):
                continue
            is_borrowed = draft.origin(start) is not None and not is_the_users(draft, start)
            if is_borrowed or name in draft.written_out or is_stale(words) or any(map(_FOREIGN.fullmatch, words)):
                yield deletion(tokens.text, *with_comments(tokens, start, macro.directive.end))


def conditions(tokens: Tokens) -> Iterator[list[Directive]]:
    """Each `#if` with its `#elif`s, `#else` and `#endif`."""
    open_groups: list[list[Directive]] = []
    for directive in tokens.directives:
        if directive.name.startswith("if"):
            open_groups.append([directive])
        elif directive.name.startswith(("el", "endif")) and open_groups:
            open_groups[-1].append(directive)
            if directive.name == "endif":
                yield open_groups.pop()


def _empty_conditions(draft: Draft) -> Iterator[Edit]:
    tokens = draft.tokens
    for group in conditions(tokens):
        if not any(tokens.after(first.end).start < second.start for first, second in itertools.pairwise(group)):
            yield deletion(tokens.text, group[0].start, group[-1].end)


def _husks(draft: Draft) -> Iterator[Edit]:
    """The comments of a header that no code is left of."""
    origins = [draft.origin(token.start) for token in draft.tokens] if draft.unit.headers else []
    in_use = {origin.file for origin in origins if origin} | {draft.unit.source.name}
    for comment in draft.tokens.comments if draft.unit.headers else ():
        if (origin := draft.origin(comment.start)) and origin.file not in in_use:
            yield deletion(draft.text, comment.start, comment.end)


def warn_of_unread_branches(draft: Draft) -> None:
    """The tree has only the branches of an `#if` that hold now."""
    tokens = draft.tokens
    groups = [group for group in conditions(tokens) if is_the_users(draft, group[0].start)]
    nodes = (node for top in draft.tree().declarations for node in top.walk()) if groups else ()
    seen = {place.expansion for node in nodes for place in (node.begin, node.place, node.end)}
    for group in groups:
        for first, second in itertools.pairwise(group):
            code = [token for token in tokens.between(first.end, second.start) if not tokens.directive_at(token.start)]
            if code and not any(token.start in seen for token in code) and tokens.spelled(first.tokens) != "0":
                message = "this branch is not compiled with the present macros, so only its names were translated"
                draft.warn("inactive-code", message, first.start, "port again with the `-D` options that select it")
