"""The options on a magic's line."""

from __future__ import annotations

import argparse
import keyword
import os
import re
import shlex
from collections.abc import Mapping
from typing import Any, NoReturn

from IPython.core.error import UsageError

from nbgpu.frontends import options

# These take the next word whatever it looks like; argparse would read `-X -Wall` as two options.
_TAKES_ANY_VALUE = {
    "-X": "--flag",
    "--flag": "--flag",
    "--suffix": "--suffix",
    "--args": "--args",
    "--stdin": "--stdin",
}
_VARIABLE = re.compile(r"\$(\$|[^\W\d]\w*)")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(
            f"{message}\n\nhelp: `{self.prog}?` lists the options; pass one to the compiler with `-X FLAG`"
        )


def _parser(magic: str) -> Parser:
    parser = Parser(prog=magic, add_help=False, allow_abbrev=False, usage=argparse.SUPPRESS)
    add = parser.add_argument
    add("words", nargs="*", help=argparse.SUPPRESS)
    options.add_flags(parser)
    add("-n", "--name", help="also bind the module to this variable")
    add("--suffix", default="", metavar="TEXT", help="add this to the kernels' variable names")
    add(
        "--ported-from", choices=("cuda", "hip", "opencl"), help="let `.over` choose blocks as it does in that language"
    )
    add("--args", default="", metavar="TEXT", help="the arguments of a program's `main`")
    add("--stdin", default="", metavar="TEXT", help="a program's input, with \\n between lines")
    add("--no-run", dest="runs", action="store_false", help="bind the kernels, and do not run `main`")
    return parser


def describe_options() -> str:
    return _parser("").format_help()


class Line:
    def __init__(self, magic: str, text: str, variables: Mapping[str, Any]) -> None:
        words = attach_values(_split(text), _TAKES_ANY_VALUE)
        words = [word.replace("\\n", "\n") if word.startswith("--stdin=") else word for word in words]
        parsed = _parser(magic).parse_intermixed_args([_expand(word, variables) for word in words])
        self.args: str = parsed.args
        self.stdin: str = parsed.stdin
        self.runs: bool = parsed.runs
        self.words: list[str] = parsed.words
        self.name: str | None = parsed.name
        self.suffix: str = parsed.suffix
        self.ported_from: str | None = parsed.ported_from
        if self.name is not None and (not self.name.isidentifier() or keyword.iskeyword(self.name)):
            raise UsageError(f"-n wants the name of a Python variable, but got {self.name!r}")
        if not f"x{self.suffix}".isidentifier():
            raise UsageError(f"--suffix wants letters, digits or underscores, but got {self.suffix!r}")
        self.options = options.from_flags(parsed)


def _split(text: str) -> list[str]:
    lexer = shlex.shlex(re.sub(r"[\u200b-\u200d\u2060\ufeff]", "", text), posix=True)
    lexer.whitespace += "\xa0\u202f"
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.escape = "" if os.name == "nt" else lexer.escape  # There a backslash belongs to a path.
    words = []
    try:
        for word in lexer:
            if word in ("#", "//"):
                break
            words.append(word)
    except ValueError as error:
        raise UsageError(f"the magic's line cannot be read: {str(error).lower()}") from None
    return words


def _expand(word: str, variables: Mapping[str, Any]) -> str:
    """`$name` takes a Python variable. This comes after splitting, so a value is never read as options."""

    def value(match: re.Match[str]) -> str:
        if match[1] != "$" and match[1] not in variables:
            raise UsageError(f"`{match[0]}` names no Python variable; write `$$` for a dollar sign")
        return "$" if match[1] == "$" else str(variables[match[1]])

    return _VARIABLE.sub(value, word)


def as_line(words: list[str]) -> str:
    """What `Line` reads as those words."""
    return shlex.join(word.replace("$", "$$") for word in words)


def attach_values(words: list[str], options: Mapping[str, str]) -> list[str]:
    result: list[str] = []
    rest = iter(words)
    for word in rest:
        value = next(rest, None) if word in options else None
        result.append(word if value is None else f"{options[word]}={value}")
    return result
