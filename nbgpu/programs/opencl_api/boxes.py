"""Bytes that lie in rows and slices, with gaps between them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbgpu.backends import footprints
from nbgpu.backends.cpu.segments import Segment
from nbgpu.backends.device import Buffer, HostArray
from nbgpu.backends.footprints import Footprint, Use
from nbgpu.programs.cuda_api.agent import Rows


class Box(NamedTuple):
    start: int
    width: int
    rows: int = 1
    slices: int = 1
    row_pitch: int = 0
    slice_pitch: int = 0

    @property
    def end(self) -> int:
        return self.start + (self.slices - 1) * self.slice_pitch + (self.rows - 1) * self.row_pitch + self.width

    @property
    def nbytes(self) -> int:
        return self.width * self.rows * self.slices

    def rows_in(self, base: int, slice: int) -> Rows:
        return Rows(base + self.start + slice * self.slice_pitch, self.row_pitch)

    def packed(self, start: int) -> Box:
        """The same bytes with no gaps."""
        return self._replace(start=start, row_pitch=self.width, slice_pitch=self.width * self.rows)

    def footprint(self, use: Use, base: int, offset: int = 0) -> Footprint:
        pitches = self.slice_pitch, self.row_pitch
        return footprints.strided(use, base, offset + self.start, (self.slices, self.rows), pitches, self.width)

    def view(self, buffer: Buffer) -> HostArray:
        assert isinstance(buffer.allocation, Segment)
        shape, strides = (self.slices, self.rows, self.width), (self.slice_pitch, self.row_pitch, 1)
        return np.ndarray(shape, np.uint8, buffer.allocation.bytes, buffer.offset + self.start, strides)
