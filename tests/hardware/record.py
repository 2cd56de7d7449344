"""`make record`: measures on an NVIDIA GPU, with nvcc, compute-sanitizer and ncu, and writes the records anew."""

import argparse
import importlib
from pathlib import Path

from tests.hardware import card, records

PARTS = ("functions", "probes", "programs", "sanitizer", "counters", "times")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"some of {', '.join(PARTS)}")
    parser.add_argument("--build", action="store_true", help="only compile the kernels, which needs no GPU")
    parser.add_argument("--logs", type=Path, help="a folder for what NVIDIA's tools printed")
    options = parser.parse_args()

    def keep(name, text):
        if options.logs:
            (options.logs / f"{name}.log").write_text(text)

    for name in options.parts:
        part = importlib.import_module(f"tests.hardware.{name}")
        if options.build:
            card.build_all(part.jobs())
        else:
            records.write(name, card.description(), *part.record(keep))


if __name__ == "__main__":
    main()
