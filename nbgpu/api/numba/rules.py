"""What Numba refuses or warns of, though it could be done here. Hiding that would teach code that fails on a GPU."""

from __future__ import annotations

from nbgpu.errors import ArgumentError, Error, warn_user
from nbgpu.frontends.numba import standin


class ArrayError(ArgumentError, ValueError):
    """An array has the wrong shape or strides, for which Numba raises a ValueError."""


class NotInNumba(Error, NotImplementedError):
    """The gap is Numba's own."""

    code = "argument"


def refuse(message: str, help: str, kind: type[ArgumentError] = ArgumentError) -> None:
    """An error in code that was written for Numba. In a `%%kernel` cell it runs, with a warning."""
    if standin.is_installed():
        raise kind(message, help)
    warn_user(f"{message}; Numba itself would refuse this\n\nhelp: {help}")


def warn_of_speed(setting: str, message: str) -> None:
    """With Numba's own class and settings, so that what silences it on a GPU does so here."""
    numba = standin.import_numba()
    config = vars(numba.config)
    if not config.get(setting, True) or config.get("DISABLE_PERFORMANCE_WARNINGS") or config.get("ENABLE_CUDASIM"):
        return
    warn_user(numba.core.errors.NumbaPerformanceWarning(message, highlighting=False))
