"""Does what a `help:` line says, from its words alone. It knows nothing of how the advice was worked out."""

import ast
import re

import numpy as np

import nbgpu

_LINES = r"lines? (\d+(?:(?:, | and )\d+)*)"
_BESIDE = (
    r"(?P<side>before|after) (?:line (?P<row>\d+)|`(?P<text>[^`]+)` at line (?P<at>\d+)"
    r"|the (?:loop|`if`) at line (?P<head>\d+), outside it)"
)
_STEPS = []


def step(pattern):
    return lambda function: _STEPS.append((re.compile(pattern), function)) or function


class Attempt:
    """A kernel, and how it is launched. Lines keep their numbers until `follow` has done."""

    def __init__(self, source, language, configuration, arguments):
        self.rows, self.language = source.split("\n"), language
        self.configuration, self.arguments = configuration, dict(arguments)
        self.is_python = language == "numba"

    @property
    def source(self):
        return "\n".join(self.rows)

    def follow(self, finding):
        """Of several choices it takes the first."""
        self.finding, help = finding, re.split(r"\. If |, or (?=pass|give|allocate)", finding.help)[0]
        found = [(match, function) for pattern, function in _STEPS for match in pattern.finditer(help)]
        assert found, f"nothing to do in: {finding}"
        for match, function in sorted(found, key=lambda pair: pair[0].start()):
            function(self, match)
        self.rows = self.source.split("\n")

    def replace(self, line, old, new):
        pattern = (
            r"(?<![\w.])" * old[0].isalnum() + r"\s*".join(map(re.escape, old.split())) + r"(?!\w)" * old[-1].isalnum()
        )
        self.rows[line - 1], count = re.subn(pattern, lambda _: new, self.rows[line - 1])
        assert count, f"line {line} has no `{old}`: {self.finding}"

    def indent(self, line):
        return re.match(r" *", self.rows[line - 1].rpartition("\n")[2])[0]

    def last_line(self, line):
        """Of the statement that starts there."""
        end = line
        while end < len(self.rows) and len(self.indent(end + 1)) > len(self.indent(line)):
            end += 1
        return end + ("{" in self.rows[line - 1] and "}" not in self.rows[line - 1])

    def insert(self, match, *statements, outdent=False):
        if match["text"]:
            new = " ".join([*statements, match["text"]] if match["side"] == "before" else [match["text"], *statements])
            return self.replace(int(match["at"]), match["text"], new)
        line = int(match["row"] or match["head"])
        rows = [self.indent(line)[4 * outdent :] + statement for statement in statements]
        line = self.last_line(line) if match["head"] else line
        self.rows[line - 1] = "\n".join(
            [*rows, self.rows[line - 1]] if match["side"] == "before" else [self.rows[line - 1], *rows]
        )
        return None


@step(rf"`([^`]+)` to `([^`]+)` at {_LINES}")
def _change(attempt, match):
    for line in re.findall(r"\d+", match[3]):
        attempt.replace(int(line), match[1], match[2])


@step(r"change `([^`]+)` to `([^`]+)`(?! at line)")
def _change_here(attempt, match):
    attempt.replace(attempt.finding.line, match[1], match[2])


@step(r"put `;` at the end of this line")
def _semicolon(attempt, match):
    attempt.rows[attempt.finding.line - 1] += ";"


@step(r"put `__device__` before `\w+`'s type at line (\d+)")
def _mark_for_the_device(attempt, match):
    attempt.rows[int(match[1]) - 1] = "__device__ " + attempt.rows[int(match[1]) - 1]


@step(rf"put `([^`]+)` (?:and then `([^`]+)` )?{_BESIDE}")
def _put(attempt, match):
    for place in re.finditer(_BESIDE, re.split(r", and (?!after)|\. ", match.string[match.start("side") :])[0]):
        attempt.insert(place, *filter(None, (match[1], match[2])))


@step(rf"move `([^`]+)` from line (\d+) to {_BESIDE}")
def _move(attempt, match):
    attempt.insert(match, match[1])
    attempt.rows[int(match[2]) - 1] = attempt.rows[int(match[2]) - 1].replace(match[1], "pass" * attempt.is_python, 1)


@step(r"end the `if` at line \d+ before the barrier at line (\d+), and go on under a new `([^`]+)` after it")
def _split_around(attempt, match):
    line = int(match[1])
    row, indent = attempt.rows[line - 1].strip(), attempt.indent(line)[4:]
    attempt.rows[line - 1] = f"{indent}{row}\n{indent}{match[2]}" if attempt.is_python else f"}} {row} {match[2]} {{"


@step(r"put braces around `([^`]+)` at line (\d+), with `([^`]+)` (before|after) it inside them")
def _put_with_braces(attempt, match):
    attempt.replace(
        int(match[2]),
        match[1],
        f"{{ {match[3]} {match[1]} }}" if match[4] == "before" else f"{{ {match[1]} {match[3]} }}",
    )


@step(rf"end the `if` at line \d+ {_BESIDE}, put `(?P<barrier>[^`]+)` there, and go on under a new `(?P<again>[^`]+)`")
def _split(attempt, match):
    if attempt.is_python:
        attempt.insert(match, match["barrier"], match["again"], outdent=True)
    else:
        attempt.insert(match, "}", match["barrier"], match["again"], "{")


@step(r"with `(\w+)` declared ahead of both")
def _hoist(attempt, match):
    head = int(re.search(r"end the `if` at line (\d+)", match.string)[1])
    line, found = next(
        (n, m) for n, row in enumerate(attempt.rows, 1) if (m := re.search(rf"\w+ {match[1]}(?= =)", row))
    )
    attempt.replace(line, found[0], match[1])
    attempt.rows[head - 1] = f"{found[0]}; {attempt.rows[head - 1]}"


@step(r"guard (?:the (?:read|write|update)|`([^`]+)` at line (\d+)) with `([^`]+)`")
def _guard(attempt, match):
    line = int(match[2] or attempt.finding.line)
    row, column = attempt.rows[line - 1], attempt.finding.column - 1
    if attempt.is_python or match[1]:
        statement = match[1] or row.strip()
    else:  # The statement around the carets.
        start = max(found.end() for found in re.finditer(r"^|[{};]|(if|for) \(.*?\) (?=[\w*])", row[:column] + "x"))
        statement = row[start : row.index(";", column) + 1].strip()
    attempt.replace(line, statement, f"{match[3]} {statement}")


@step(rf"delete `([^`]+)` at {_LINES}")
def _delete(attempt, match):
    for line in re.findall(r"\d+", match[2]):
        attempt.replace(int(line), match[1], "pass" if attempt.is_python else ";")


@step(r"(?:delete|replace) the `if` at line (\d+)(?: with `([^`]+)`)?")
def _replace_branch(attempt, match):
    first = int(match[1])
    last, indent = attempt.last_line(first), attempt.indent(first)
    attempt.rows[first - 1 : last] = [indent + (match[2] or "")] + [""] * (last - first)


@step(r"take away the `if` at line (\d+) but keep what is in it")
def _open_branch(attempt, match):
    attempt.rows[int(match[1]) - 1] = re.sub(r"if \(.*\)", "", attempt.rows[int(match[1]) - 1])


@step(r"leave `(\w+)` as it is, and let `([^`]+)` at line (\d+) go to a second array")
def _second_array(attempt, match):
    attempt.replace(int(match[3]), f"{match[2]} =", f"{match[2].replace(match[1], 'second', 1)} =")
    attempt.rows[0] = attempt.rows[0].replace(") {", ", float* second) {")
    attempt.arguments["second"] = np.zeros_like(attempt.arguments[match[1]])


@step(r"launch it with `\[([^`]+)\]`")
def _launch(attempt, match):
    attempt.configuration = (*ast.literal_eval(match[1])[:2], *attempt.configuration[2:])


@step(r"`\[grid, block, ([\d, ]+)\]`")
def _shared_size(attempt, match):
    attempt.configuration = (*attempt.configuration[:2], *ast.literal_eval(f"{match[1]},"))


@step(r"of `(\w+)`[^`]*(?:`nbgpu.local` counts bytes)?; pass `nbgpu.local\((\d+)\)`")
def _local_size(attempt, match):
    attempt.arguments[match[1]] = nbgpu.local(int(match[2]))


@step(r"pass (\d+) as `(\w+)`")
def _pass(attempt, match):
    attempt.arguments[match[2]] = int(match[1])


@step(r"give `(\w+)` ([\d x]+) elements")
def _longer(attempt, match):
    attempt.arguments[match[1]] = np.resize(attempt.arguments[match[1]], tuple(map(int, match[2].split(" x "))))


@step(r"fill `(\w+)` with ([\d.]+)f? before the launch")
def _fill(attempt, match):
    attempt.arguments[match[1]] = np.full_like(attempt.arguments[match[1]], float(match[2]))


@step(r"what `(\w+)` holds.*make it with `nbgpu.zeros`")
def _zeros(attempt, match):
    old = attempt.arguments[match[1]]
    attempt.arguments[match[1]] = nbgpu.zeros(old.shape, old.dtype)
