import textwrap
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

MISTAKES = []


@dataclass(frozen=True)
class Mistake:
    name: str
    language: str
    source: str
    """Its kernel is called `k`."""
    configuration: tuple
    arguments: Callable
    """Gives them by name."""
    oracle: Callable
    """Takes the arguments as they were before the launch, and gives those that it should have changed."""
    says: tuple[str, ...]
    rounds: int
    """How many mistakes the kernel has."""

    def __str__(self):
        return f"{self.language}-{self.name}"


def mistake(languages, name, source, configuration, arguments, oracle, says=(), rounds=1):
    says = (says,) if isinstance(says, str) else says
    for language in languages.split():
        MISTAKES.append(
            Mistake(name, language, textwrap.dedent(source).strip("\n"), configuration, arguments, oracle, says, rounds)
        )


def data(*shape, dtype=np.float32, top=10):
    """Small whole numbers, so that sums are exact in any order."""
    return np.random.default_rng(sum(shape)).integers(1, top, shape).astype(dtype)


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def vectors(n=1000, x=None, out=None):
    return lambda: dict(x=data(x or n), out=zeros(out or n), n=n)


def image(height=20, width=50, out=None):
    return lambda: dict(x=data(height, width), out=zeros(*out or (height, width)), width=width, height=height)


def doubled(x, **_):
    return dict(out=2 * x)


def block_sums(size):
    return lambda x, **_: dict(out=np.add.reduceat(x, np.arange(0, len(x), size)))
