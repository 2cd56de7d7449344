"""The files of `h100/`. Each is a line of JSON that names the card, and then one for each thing that was measured."""

import functools
import json
import os
from pathlib import Path

import numpy as np

FOLDER = Path(os.environ.get("NBGPU_RECORDS") or Path(__file__).with_name("h100"))


def write(part, card, rows, arrays=None):
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / f"{part}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in (card, *rows)))
    if arrays:
        np.savez_compressed(FOLDER / f"{part}.npz", **arrays)


@functools.cache
def read(part):
    rows = map(json.loads, (FOLDER / f"{part}.jsonl").read_text().splitlines()[1:])
    return {row["name"]: row for row in rows}


def of(part, job):
    row = read(part)[job.name]
    assert row["digest"] == job.digest, (
        f"`{job.name}` has changed since a GPU ran it: keep it, and add another beside it"
    )
    return row


def array(part, name):
    with np.load(FOLDER / f"{part}.npz") as arrays:
        return arrays[name]
