"""A picture that a notebook shows and keeps as a PNG, whatever matplotlib's backend is."""

from __future__ import annotations

import abc
import base64
import functools
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nbgpu.display.markup import Html, join, tag
from nbgpu.display.view import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INK, FAINT, GOOD, BAD = "#222222", "#e8e8e8", "#2b7bba", "#e0483e"
WIDTH = 9.0
"""In inches."""

_DOTS_PER_INCH = 144
_PIXELS_PER_INCH = 90


class Picture:
    """`figure` is matplotlib's, for further changes."""

    def __init__(self, figure: Figure, description: str) -> None:
        self.figure, self.description = figure, description

    def save(self, path: str | os.PathLike[str]) -> None:
        """In the format that the name's ending says."""
        self.figure.savefig(path, dpi=_DOTS_PER_INCH)

    @property
    def png(self) -> bytes:
        buffer = io.BytesIO()
        self.figure.savefig(buffer, format="png", dpi=_DOTS_PER_INCH)
        return buffer.getvalue()

    @property
    def _width(self) -> int:
        return round(self.figure.get_figwidth() * _PIXELS_PER_INCH)

    def inline(self) -> str:
        """An HTML element that holds the picture."""
        return str(self._html())

    def _html(self) -> Html:
        data = base64.b64encode(self.png).decode()
        style = "max-width:100%;height:auto"
        return tag("img", src=f"data:image/png;base64,{data}", alt=self.description, width=self._width, style=style)

    def _repr_png_(self) -> tuple[bytes, dict[str, object]]:
        return self.png, {"width": self._width, "alt": self.description}

    def __repr__(self) -> str:
        return f"<Picture: {self.description}>"


class Illustrated(View):
    """A result with pictures under it.

    A notebook gets each as an output of its own, since a sanitised export prints an `img` element as text.
    """

    @abc.abstractmethod
    def _illustrated(self) -> tuple[Html, list[Picture]]: ...

    def _html(self) -> Html:
        body, pictures = self._illustrated()
        return body + join(tag("div", picture._html(), style="margin-top:6px") for picture in pictures)

    def _ipython_display_(self) -> None:
        from IPython.display import display  # Only IPython calls this method.

        body, pictures = self._illustrated()
        display({"text/plain": self._text(), "text/html": str(body)}, raw=True)
        display(*pictures)


def figure(height: float, width: float = WIDTH) -> Figure:
    """White in every theme, since a saved picture cannot follow the page."""
    from matplotlib.figure import Figure  # It takes longer to import than all of nbgpu.

    return Figure(figsize=(width, height), facecolor="white", layout="constrained")


def tidy(axes: Any, title: str, x: str = "", y: str = "") -> None:
    """Titles quote the user's source, in which a dollar sign is no formula."""
    label: Any = functools.partial(dict, color=INK, parse_math=False)
    axes.set_title(title, **label(loc="left", fontsize=9.5))
    axes.set_xlabel(x, **label(fontsize=8.5))
    axes.set_ylabel(y, **label(fontsize=8.5))
    axes.set_facecolor("white")
    axes.tick_params(labelsize=8, colors=INK, length=2)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#999999")


def name_rows(axes: Any, names: Sequence[str]) -> None:
    labels = ["\n".join(line[:48] for line in name.split("\n")) for name in names]
    axes.set_yticks(range(len(names)), labels, parse_math=False)
    axes.set_ylim(max(len(names), 1) - 0.4, -0.6)


def plain_log_scale(axes: Any) -> None:
    """For the x axis, with numbers such as 0.5 and 20."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def legend(figure: Figure, drawn: Mapping[str, Any]) -> None:
    """In one line above the axes, of what has been drawn under each name."""
    if drawn:
        look: dict[str, Any] = {"loc": "upper right", "frameon": False, "fontsize": 8, "labelcolor": INK}
        figure.legend(list(drawn.values()), list(drawn), ncols=len(drawn), **look)


def whose_times(on_cpu: Iterable[bool]) -> str:
    """To follow the label of an axis."""
    return " (a CPU's times are no forecast of a GPU's)" * any(on_cpu)
