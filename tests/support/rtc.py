"""NVRTC and hipRTC through ctypes, as a program: a request on stdin, the reply on stdout.

It is a process of its own because hipRTC crashes on some mistakes, and brings an LLVM that clashes with PoCL's.
"""

import ctypes
import pickle
import sys


def strings(items):
    return (ctypes.c_char_p * len(items))(*(item.encode() for item in items))


def compile_source(libraries, prefix, output, source, options, names, headers):
    """The binary (None after an error), the log, and the mangled form of each name."""
    library = [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in libraries][-1]

    def call(name, *arguments):
        return getattr(library, prefix + name)(*arguments)

    def fetch(what):
        size = ctypes.c_size_t()
        call(f"Get{what}Size", program, ctypes.byref(size))
        content = ctypes.create_string_buffer(size.value)
        call(f"Get{what}", program, content)
        return content.raw

    program = ctypes.c_void_p()
    included = (len(headers), strings(headers.values()), strings(headers)) if headers else (0, None, None)
    assert call("CreateProgram", ctypes.byref(program), source.encode(), b"kernel", *included) == 0
    for name in names:
        call("AddNameExpression", program, name.encode())
    failed = call("CompileProgram", program, len(options), strings(options))
    log = fetch("ProgramLog").rstrip(b"\0").decode(errors="replace")
    if failed:
        return None, log, {}
    lowered = {}
    for name in names:
        mangled = ctypes.c_char_p()
        if not call("GetLoweredName", program, name.encode(), ctypes.byref(mangled)):
            lowered[name] = mangled.value.decode()
    return fetch(output), log, lowered


if __name__ == "__main__":
    sys.stdout.buffer.write(pickle.dumps(compile_source(*pickle.load(sys.stdin.buffer))))
