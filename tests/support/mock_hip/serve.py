"""The card's process. It answers link.c over its standard input, which is a socket, and ends with that."""

import os
import socket
import struct
import traceback

import psutil

from tests.support.mock_hip.card import UNKNOWN, Card, Refusal
from tests.support.mock_hip.timeline import Work

_REQUEST = struct.Struct("48s18Q")
_PENDING = -1
_PATIENCE = 0.005
_DESPITE_A_FAULT = ("mockHipTakeLog", "hipSetDevice", "hipModuleUnload", "hipEventDestroy", "hipStreamDestroy")


def answer(card, awaited, name, words):
    """HIP's status, and words or bytes."""
    if name == "resume":
        name, result = awaited.pop(words[0])
    else:
        if name.startswith("hip"):
            card.calls.append(name)
            card.contexts.add(card.device)
        function = getattr(card, name)
        try:
            result = None if _fault(card, name) else function(*words[: function.__code__.co_argcount - 1])
        except Refusal as refusal:
            return _fault(card, name) or refusal.args[0], None
        except Exception:
            card.complained.append(traceback.format_exc())
            return UNKNOWN, None
    if isinstance(result, Work):
        card.timeline.want(result)
        if not result.ended.wait(_PATIENCE):
            ticket = name, result
            awaited[id(ticket)] = ticket
            return _PENDING, [id(ticket)]
        result = result.result
    return _fault(card, name), result


def _fault(card, name):
    return 0 if name in _DESPITE_A_FAULT else card.fault


def _taken(texts):
    return "".join(texts.pop(0) for _ in range(len(texts))).encode()


def serve():
    link, card, awaited = socket.socket(fileno=0).makefile("rwb"), Card(), {}
    while request := link.read(_REQUEST.size):
        name, card.device, size, *words = _REQUEST.unpack(request)
        card.sent = link.read(size)
        status, result = answer(card, awaited, name.rstrip(b"\0").decode(), words)
        words, content = ([], result) if isinstance(result, bytes) else (result or [], b"")
        parts = content, _taken(card.printed), _taken(card.complained)
        link.write(struct.pack(f"5q{len(words)}Q", status, len(words), *map(len, parts), *words) + b"".join(parts))
        link.flush()


if __name__ == "__main__":
    try:
        serve()
    except ConnectionError:
        pass
    except Exception:
        traceback.print_exc()
    for engine in psutil.Process().children():  # It may be in a kernel that never ends.
        engine.kill()
    os._exit(0)
