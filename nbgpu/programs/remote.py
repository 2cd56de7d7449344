"""A program on a device of an engine. It is built and run there, with the engine's own compilers."""

from __future__ import annotations

import contextlib
import dataclasses
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path

from nbgpu.backends.device import Device
from nbgpu.backends.remote import parcels
from nbgpu.backends.remote.device import RemoteDevice
from nbgpu.backends.remote.host import Session
from nbgpu.diagnostics import Diagnostic
from nbgpu.frontends.unit import Unit
from nbgpu.programs import data_files
from nbgpu.programs.outcome import Built, Outcome
from nbgpu.programs.process import Invocation
from nbgpu.runtime import activity, context

Builder = Callable[[Sequence[Unit], Device], Built]


def build(program: Sequence[Unit], device: Device, builder: Builder) -> Built:
    """`builder` is called on the engine."""
    assert isinstance(device, RemoteDevice)
    link, number = device.link, next(device.link.numbers)

    def start(invocation: Invocation) -> Outcome:
        sent = invocation._replace(stdin=invocation.stdin or b"", is_attached=False)
        with contextlib.closing(data_files.Exchange(link, program, invocation.args)) as files:
            files.send()
            begun = activity.now()
            outcome, records, written = link.call(_run, number, sent, files.number, files.layout, listener=sent.show)
            for record in records:
                context.current().log.record(record._replace(device=device.id, start=begun + record.start))
            context.current().show_timeline(outcome.run.timeline)
            files.fetch(written)
        launches = [dataclasses.replace(launch, device=device.id) for launch in outcome.run.launches]
        return Outcome(dataclasses.replace(outcome.run, device=device.id, launches=launches), *outcome[1:])

    weakref.finalize(start, link.post, Session.release, number).atexit = False
    return Built(start, link.call(_build, device.number, number, parcels.pack(program), builder))


def _build(session: Session, device: int, number: int, parcel: parcels.Parcel, builder: Builder) -> list[Diagnostic]:
    session.held[number] = built = builder(parcels.unpack(parcel, session.folder), session.devices[device])
    return built.warnings


def _run(
    session: Session, number: int, invocation: Invocation, files: int, layout: data_files.Layout
) -> tuple[Outcome, list[activity.Record], dict[str, int]]:
    """Also gives its history, with times from its start, and the files that it wrote."""
    root: Path = session.held[files]

    def moved(word: str) -> str:
        path = word if word in layout.absolute else word.partition("=")[2]
        ending = "/" * path.endswith(("/", "\\"))
        return word.removesuffix(path) + str(root / layout.absolute[path]) + ending if path in layout.absolute else word

    own = invocation._replace(args=list(map(moved, invocation.args)), folder=root / layout.current, show=session.say)
    with context.fresh() as fresh:
        begun = activity.now()
        outcome = session.held[number].start(own)
    records = [record._replace(start=record.start - begun) for record in fresh.log.snapshot().records]
    return outcome, records, data_files.written_below(root)
