"""Reads what hipRTC makes: an ELF file, with its kernels described in a MessagePack note."""

import struct
from typing import NamedTuple

_SYMBOLS, _NOTE = 11, 7
_METADATA, _OBJECT = 32, 1


class CodeObject(NamedTuple):
    target: str
    kernels: dict
    """Each one's metadata, by its name."""
    variables: dict
    """The sizes of those that the host can look up, by name."""


def read(code):
    [start], [count] = struct.unpack_from("<Q", code, 40), struct.unpack_from("<H", code, 60)
    headers = [struct.unpack_from("<IIQQQQI", code, start + 64 * index) for index in range(count)]
    contents = [code[offset : offset + size] for *_, offset, size, _ in headers]
    metadata, variables = None, {}
    for (_, kind, *_, link), content in zip(headers, contents, strict=True):
        if kind == _SYMBOLS:
            for name, info, _, _, _, size in struct.iter_unpack("<IBBHQQ", content):
                if info & 15 == _OBJECT:
                    variables[contents[link][name:].partition(b"\0")[0].decode()] = size
        while kind == _NOTE and content:
            name_size, size, note = struct.unpack_from("<III", content)
            content = content[12 + _padded(name_size) :]
            metadata = _unpack(iter(content)) if note == _METADATA else metadata
            content = content[_padded(size) :]
    kernels = {kernel[".name"]: kernel for kernel in metadata["amdhsa.kernels"]}
    return CodeObject(metadata["amdhsa.target"].partition("--")[2], kernels, variables)


def _padded(size):
    return -(-size // 4) * 4


def _unpack(stream):
    """The kinds of value that LLVM writes there."""

    def take(count):
        return bytes(next(stream) for _ in range(count))

    def number(size):
        return int.from_bytes(take(size), "big")

    tag = next(stream)
    if tag < 0x80:
        return tag
    if tag in (0xC2, 0xC3):
        return tag == 0xC3
    if 0xCC <= tag <= 0xCF:
        return number(1 << (tag - 0xCC))
    if 0xA0 <= tag <= 0xBF or 0xD9 <= tag <= 0xDB:
        return take(tag & 31 if tag <= 0xBF else number(1 << (tag - 0xD9))).decode()
    if 0x90 <= tag <= 0x9F or tag == 0xDC:
        return [_unpack(stream) for _ in range(tag & 15 if tag <= 0x9F else number(2))]
    assert tag <= 0x8F or tag == 0xDE, hex(tag)
    return {_unpack(stream): _unpack(stream) for _ in range(tag & 15 if tag <= 0x8F else number(2))}
