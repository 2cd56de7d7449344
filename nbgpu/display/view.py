"""The base of every result. It stands apart from `markup`, which `import nbgpu` has no need of."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nbgpu.display.markup import Html


def widget_view(widget: Any) -> dict[str, Any]:
    """The part of a display's bundle that shows one of ipywidgets."""
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    return {"application/vnd.jupyter.widget-view+json": view}


class View(abc.ABC):
    """A result that has a text form and an HTML form."""

    @abc.abstractmethod
    def _text(self) -> str: ...

    @abc.abstractmethod
    def _html(self) -> Html: ...

    def __repr__(self) -> str:
        return self._text()

    def _repr_html_(self) -> str:
        return str(self._html())
