"""What `.profile()` gives. The pictures are imported on need, as they bring in matplotlib."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

from nbgpu.analysis import peaks
from nbgpu.analysis.profile import advice, listing
from nbgpu.analysis.profile.counts import Counts, LaunchCounts
from nbgpu.backends.specs import Peaks
from nbgpu.display import markup
from nbgpu.display.markup import MUTED, Html, card, prose, tag
from nbgpu.display.pictures import Illustrated, Picture
from nbgpu.errors import Error


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Profile(Illustrated, LaunchCounts):
    """The totals of one launch. They are counts under a model of the hardware, and not times."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each line that counts for anything."""
        counts = [member.name for member in dataclasses.fields(Counts)]
        lines = (*self.lines.values(), *self.header_lines)
        return [dataclasses.asdict(line) for line in lines if any(getattr(line, name) for name in counts)]

    @property
    def advice(self) -> list[str]:
        """What costs most, in words, the worst first."""
        return advice.advise(self)

    def plot_accesses(self, *arrays: str) -> Picture:
        """Which thread touches which element of each array, or of those named."""
        from nbgpu.analysis.profile import access_maps

        return access_maps.draw(self, arrays)

    def plot_warp(self, line: int | None = None) -> Picture:
        """One warp's addresses over sectors and banks, for the costliest accesses or for those of a line."""
        from nbgpu.analysis.profile import warp_maps

        return warp_maps.draw(self, line)

    def roofline(self, gpu: str | Peaks | None = None) -> Picture:
        """The kernel against the measured peaks of its device, or the published ones of a GPU such as "A100"."""
        from nbgpu.analysis.profile import roofline

        return roofline.draw(self, peaks.find(gpu or self.device))

    def _text(self) -> str:
        return listing.text(self, self.advice)

    def _illustrated(self) -> tuple[Html, list[Picture]]:
        drawings = [self.plot_warp] * bool(self.requests) + [self.plot_accesses] * bool(self.touches)
        pictures, parts = [], []
        for draw in [*drawings, *[self.roofline] * bool(self.flops)]:
            try:
                pictures.append(draw())
            except Error as error:  # A device that cannot be measured is no reason to lose the counts.
                parts.append(tag("div", "No roofline: ", prose(error.headline), style=MUTED))
        return card(markup.NEUTRAL, listing.html(self, self.advice), *parts), pictures
