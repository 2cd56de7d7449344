"""The order of the card's work. Nothing is done until the host waits for it, and then only what it depends on.

So a wait that is missing gives a wrong answer every time.
"""

import collections
import itertools
import queue
import threading
from dataclasses import dataclass, field

_POLLS = 12
"""So many queries while the card is idle are a wait, and fewer are a glance."""


@dataclass(eq=False)
class Stream:
    device: int
    is_blocking: bool = True
    last: "Work | None" = None


@dataclass(eq=False)
class Work:
    number: int
    stream: Stream
    action: object
    after: list
    result: object = None
    time: int = 0
    is_wanted: bool = False
    ended: threading.Event = field(default_factory=threading.Event)


class Timeline:
    def __init__(self, devices):
        self.null = [Stream(device) for device in range(devices)]
        self.streams = list(self.null)
        self.microseconds = 0
        self._numbers = itertools.count(1)
        self._polls = collections.Counter()
        """For each piece of work, since any was last added."""
        self._last_wanted = None
        self._wanted = queue.SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def add(self, stream, action=None, after=()):
        """The null stream and the blocking streams of a device wait for each other."""
        null = self.null[stream.device]
        if stream is null:
            before = [other for other in self.streams if other.device == stream.device and other.is_blocking]
        else:
            before = [stream, null] if stream.is_blocking else [stream]
        stream.last = Work(next(self._numbers), stream, action, [*after, *(other.last for other in before)])
        self._polls.clear()
        return stream.last

    def end_of_device(self, device):
        return self.add(Stream(device, False), after=[other.last for other in self.streams if other.device == device])

    def poll(self, work):
        if work is None or work.ended.is_set():
            return True
        self._polls[work] += self._last_wanted is None or self._last_wanted.ended.is_set()
        if self._polls[work] >= _POLLS:
            self.want(work)
        return False

    def want(self, work):
        needed, unseen = [], [work]
        while unseen:
            if (one := unseen.pop()) and not one.is_wanted:
                one.is_wanted = True
                needed.append(one)
                unseen += one.after
        for one in sorted(needed, key=lambda one: one.number):
            self._wanted.put(one)
            self._last_wanted = one

    def _serve(self):
        while True:
            work = self._wanted.get()
            work.result = work.action() if work.action else None
            work.time, work.action, work.after = self.microseconds, None, []
            work.ended.set()
