"""printf, as C does it, with OpenCL's vectors. A flood is cut with a line that says so."""

from __future__ import annotations

import codecs
import math
import re
import struct
from collections.abc import Callable, Iterator

from nbgpu.backends.cpu.control import ControlReader, read_print

OUTPUT_LIMIT = 1_000_000

_CONVERSION = re.compile(r"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(?:v(\d+))?(hh|hl|h|ll|l|z|t|j|L)?([a-zA-Z%])")
_INTEGER_BITS = {None: 32, "hh": 8, "h": 16, "hl": 32}
_WIDEST = 10_000

_Values = Iterator[tuple[str, int, bytes]]


class Printer:
    """Passes on one launch's output."""

    def __init__(self, control: ControlReader, output: Callable[[str], None]) -> None:
        self._control, self._output = control, output
        self._room = OUTPUT_LIMIT
        self._left_out = 0
        self._ended_line = True
        self._decoder: codecs.IncrementalDecoder | None = None

    def drain(self) -> None:
        records = self._control.new_prints()
        pieces = []
        for number, record in enumerate(records):
            _, format, values = read_print(record)
            piece = format_c(format, values)
            self._room -= len(piece)
            if self._room < 0:
                self._left_out += len(records) - number
                break
            pieces.append(piece)
        if data := b"".join(pieces):
            self._decoder = self._decoder or codecs.getincrementaldecoder("utf-8")("replace")
            self._ended_line = data.endswith(b"\n")
            self._output(self._decoder.decode(data))

    def finish(self) -> None:
        self.drain()
        if left_out := self._left_out + self._control.dropped_prints:
            notice = f"[output cut: the kernel printed too much, and {left_out} more calls of printf are left out]\n"
            self._output(notice if self._ended_line else "\n" + notice)


def format_c(format: bytes, values: list[tuple[str, int, bytes]]) -> bytes:
    """Latin-1 carries the bytes through unchanged, so widths count bytes, as in C."""
    supply = iter(values)
    return _CONVERSION.sub(lambda match: _convert(match, supply), format.decode("latin-1")).encode("latin-1")


def _convert(match: re.Match[str], values: _Values) -> str:
    flags, width_text, precision_text, count, length, letter = match.groups()
    if letter == "%":
        return "%"
    if letter not in "diuoxXcspfFeEgGaA":
        return match[0]
    try:
        width = _number(width_text, values) or 0
        precision = _number(precision_text, values)
        items = [next(values) for _ in range(int(count or 1))]
    except StopIteration:
        return match[0]
    flags += "-" * (width < 0)
    precision = None if precision is None or precision < 0 else min(precision, _WIDEST)
    return ",".join(_one(operand, flags, min(abs(width), _WIDEST), precision, length, letter) for operand in items)


def _number(text: str | None, values: _Values) -> int | None:
    return None if text is None else _signed(next(values)[1], 32) if text == "*" else int(text[:9] or 0)


def _signed(word: int, bits: int) -> int:
    return ((word + (1 << bits - 1)) & ((1 << bits) - 1)) - (1 << bits - 1)


def _one(
    value: tuple[str, int, bytes],
    flags: str,
    width: int,
    precision: int | None,
    length: str | None,
    letter: str,
) -> str:
    kind, word, text = value
    prefix, zero_padded = "", False
    if letter == "c":
        body = chr(word & 0xFF)
    elif letter == "s":
        body = (text.decode("latin-1") if kind == "p" and word else "(null)")[:precision]
    elif letter == "p":
        body = hex(word) if word else "(nil)"
    elif letter in "diuoxX":
        prefix, body = _integer(word, flags, precision, _INTEGER_BITS.get(length, 64), letter)
        zero_padded = precision is None
    else:
        number: float = struct.unpack("d", word.to_bytes(8, "little"))[0]
        prefix = _sign(math.copysign(1, number) < 0 and number == number, flags)
        body, zero_padded = _real(abs(number), flags, precision, letter), math.isfinite(number)
    if "-" in flags:
        return (prefix + body).ljust(width)
    return (
        prefix + body.rjust(width - len(prefix), "0") if zero_padded and "0" in flags else (prefix + body).rjust(width)
    )


def _sign(negative: bool, flags: str) -> str:
    return "-" if negative else "+" if "+" in flags else " " if " " in flags else ""


def _integer(word: int, flags: str, precision: int | None, bits: int, letter: str) -> tuple[str, str]:
    number = _signed(word, bits) if letter in "di" else word & ((1 << bits) - 1)
    digits = "" if number == 0 == precision else format(abs(number), letter if letter in "oxX" else "d")
    digits = digits.zfill(precision or 0)
    if letter in "di":
        return _sign(number < 0, flags), digits
    if "#" in flags and letter == "o" and not digits.startswith("0"):
        return "", "0" + digits
    return ("0" + letter if "#" in flags and letter in "xX" and number else ""), digits


def _real(size: float, flags: str, precision: int | None, letter: str) -> str:
    if letter in "aA" and math.isfinite(size):
        mantissa, exponent = size.hex()[2:].split("p")
        digits = mantissa.replace(".", "").ljust(14, "0")
        if precision is not None and precision < 13:
            digits = f"{round(int(digits, 16) / 16 ** (13 - precision)):0{precision + 1}x}"
        fraction = digits[1:].rstrip("0") if precision is None else digits[1:].ljust(precision, "0")
        text = f"0x{digits[0]}{'.' * bool(fraction)}{fraction}p{exponent}"
        return text.upper() if letter == "A" else text
    letter = {"a": "f", "A": "F"}.get(letter, letter)
    return f"%{'#' * ('#' in flags)}.{6 if precision is None else precision}{letter}" % size
