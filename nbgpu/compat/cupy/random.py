"""`cupy.random`. The numbers are NumPy's, so a seed does not give those that a GPU would."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from nbgpu.api.adapters import Partial, by_name
from nbgpu.compat.cupy.array import ndarray

_IN_BOTH = """beta binomial chisquare dirichlet exponential f gamma geometric hypergeometric logseries poisson power
standard_exponential standard_gamma standard_normal uniform"""
_OF_A_GENERATOR = f"{_IN_BOTH} integers random"
_OF_A_STATE = f"""{_IN_BOTH} choice gumbel laplace logistic lognormal multivariate_normal negative_binomial
noncentral_chisquare noncentral_f normal pareto permutation rand randint randn random_sample rayleigh shuffle
standard_cauchy standard_t triangular vonmises wald weibull zipf"""
_TAKE_A_DTYPE = ("integers", "randint")
_BELOW_ONE = ("rand", "random", "random_sample")


def _drawing(name: str) -> Callable[..., Any]:
    """CuPy's distributions all take a `dtype`, and give an array even for one number."""

    def draw(source: Any, *args: Any, dtype: Any = None, **named: Any) -> Any:
        if name in _TAKE_A_DTYPE and dtype is not None:
            named["dtype"] = dtype
        elif name not in _TAKE_A_DTYPE and args and isinstance(args[-1], type | np.dtype | str):
            args, dtype = args[:-1], args[-1]
        if (drawn := getattr(source, name)(*args, **named)) is None:
            return None
        values = np.asarray(drawn, dtype)
        return np.minimum(values, np.nextafter(1, 0, dtype=values.dtype)) if name in _BELOW_ONE else values

    draw.__name__ = name
    on_device = ndarray._wrapped(draw, takes_host=name != "shuffle")
    return functools.wraps(draw)(lambda self, *args, **named: on_device(self._source, *args, **named))


class RandomState(Partial):
    _stands_for = "cupy.random.RandomState"

    def __init__(self, seed: Any = None, method: Any = None) -> None:
        self.seed(seed)

    def seed(self, seed: Any = None) -> None:
        self._source = np.random.RandomState(None if seed is None else int(seed) % 2**32)


class Generator(Partial):
    _stands_for = "cupy.random.Generator"

    def __init__(self, bit_generator: Any) -> None:
        self._source = np.random.default_rng(bit_generator)


def default_rng(seed: Any = None) -> Generator:
    return seed if isinstance(seed, Generator) else Generator(seed)


for _kind, _names in ((RandomState, _OF_A_STATE), (Generator, _OF_A_GENERATOR)):
    for _name in _names.split():
        setattr(_kind, _name, _drawing(_name))

_state = RandomState()

NAMES: dict[str, Any] = {
    **{name: getattr(_state, name) for name in ("seed", *_OF_A_STATE.split())},
    **dict.fromkeys(("random", "ranf", "sample"), _state.random_sample),
    "multinomial": functools.partial(_drawing("multinomial"), _state),
    "get_random_state": lambda: _state,
    **by_name(RandomState, Generator, default_rng),
}
