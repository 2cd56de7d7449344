"""Streams by the names of the user's variables, and waits as the user's library writes them."""

from __future__ import annotations

from nbgpu.runtime.ordering.callers import Library, Origin, users_frame
from nbgpu.runtime.ordering.messages import Wording
from nbgpu.runtime.ordering.order import Client
from nbgpu.runtime.ordering.work import Track, Work

_LONGEST_LIST = 64


class PythonWording(Wording):
    def __init__(self, client: Client, library: Library) -> None:
        """`library` is for remedies that name no stream."""
        super().__init__(client)
        self._library = library

    def stream(self, work: Work) -> str:
        name = _variable(work.track)
        return f"`{name}`" if name else work.track.name

    def host_wait(self, work: Work, before: str) -> str:
        library, name = work.track.origin.library if work.track.origin else self._library, _variable(work.track)
        return f"call `{f'{name}.synchronize()' if name else library.device_wait}` before {before}"

    def stream_wait(self, first: Work, second: Work, after: str, before: str) -> str:
        origin: Origin = second.track.origin or first.track.origin
        names = [
            origin.library.default_stream if track is track.gpu.default else _variable(track) or placeholder
            for track, placeholder in ((first.track, "first_stream"), (second.track, "second_stream"))
        ]
        wait = origin.library.stream_wait.format(first=names[0], second=names[1])
        return f"write `{wait}` before {before}; or put both in one stream"


def _variable(track: Track) -> str | None:
    stream = track.origin and track.origin.stream()
    frame, _ = users_frame()
    for name, value in (*frame.f_locals.items(), *frame.f_globals.items()) if stream else ():
        members = value[:_LONGEST_LIST] if type(value) in (list, tuple) else ()
        place = next((f"[{number}]" for number, member in enumerate(members) if member is stream), None)
        if not name.startswith("_") and (value is stream or place):
            return f"{name}{place or ''}"
    return None
