"""The files of `records/`. Each is a line of JSON that names the card, and then one for each thing that was measured."""

import json
import os
from pathlib import Path

import numpy as np

FOLDER = Path(os.environ.get("NBGPU_RECORDS") or Path(__file__).with_name("records"))


def write(part, card, rows, arrays=None):
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / f"{part}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in (card, *rows)))
    if arrays:
        np.savez_compressed(FOLDER / f"{part}.npz", **arrays)
