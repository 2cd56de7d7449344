"""NumPy's and SciPy's functions under CuPy's names."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from nbgpu.compat.cupy.array import ndarray
from nbgpu.errors import ArgumentError

_TAKE_HOST = frozenset(
    """allclose isclose array_equal array_equiv zeros_like ones_like full_like full linspace logspace shape ndim size
    result_type can_cast common_type min_scalar_type iscomplexobj isrealobj isscalar take put pad tile repeat reshape
    roll split array_split histogram histogram2d histogramdd percentile quantile delete ix_ save savez savez_compressed
    savetxt einsum choice permutation multivariate_normal""".split()  # noqa: SIM905
)
"""CuPy copies a host array for these, or only looks at it. It refuses one everywhere else."""
_GIVE_NUMBERS = frozenset({"allclose", "array_equal", "array_equiv", "count_nonzero"})
"""NumPy gives one of Python's for these, and CuPy an array."""
_NOT_IN_CUPY = {
    "numpy": """False_ ScalarType True_ asmatrix block bmat busday_count busday_offset busdaycalendar bytes_ character
        clongdouble complex256 datetime64 datetime_as_string datetime_data einsum_path errstate flexible float128
        frompyfunc fromregex geomspace get_include getbufsize geterr geterrcall histogram_bin_edges info insert
        is_busday isnat little_endian longdouble matrix matvec memmap nanpercentile nanquantile ndenumerate nditer
        nested_iters object_ polyder polydiv polyint recarray record sctypeDict setbufsize seterr seterrcall
        show_runtime spacing str_ test timedelta64 typecodes unstack vecdot vecmat void""",
    "numpy.linalg": "diagonal matrix_norm multi_dot outer svdvals tensordot test trace vecdot vector_norm",
    "numpy.fft": "test",
}
_HOST_CLASSES = ("broadcast", "flatiter", "poly1d", "vectorize")
"""They would hold a device array's values on the host."""


class ufunc:
    """One of NumPy's or SciPy's, with its methods."""

    def __init__(self, own: np.ufunc) -> None:
        self._own, self.__name__, self.__doc__ = own, own.__name__, own.__doc__
        self.name, self.types = own.__name__, own.types
        self.nin, self.nout, self.nargs = own.nin, own.nout, own.nargs
        for method in ("reduce", "accumulate", "outer", "at", "reduceat"):
            setattr(self, method, ndarray._wrapped(getattr(own, method), takes_host=method.endswith("at")))

    def __call__(self, *args: Any, **named: Any) -> Any:
        if sequence := next((type(value) for value in args if isinstance(value, list | tuple | range)), None):
            raise ArgumentError(
                f"Unsupported type {sequence}: `{self.name}` wants device arrays or numbers", "use `cupy.asarray` first"
            )
        return ndarray._call(self._own, args, named)

    def __repr__(self) -> str:
        return f"<ufunc {self.name!r}>"


@functools.cache
def on_device(function: Callable[..., Any]) -> Callable[..., Any]:
    if isinstance(function, np.ufunc):
        return ufunc(function)
    name = function.__name__
    if name in _GIVE_NUMBERS:
        own = function
        function = functools.wraps(own)(lambda *args, **named: np.asarray(own(*args, **named)))
    return ndarray._wrapped(function, name in _TAKE_HOST or name.startswith("assert_"))


class _Indexed:
    """Such as `mgrid` and `r_`, which are subscripted and not called."""

    def __init__(self, own: Any) -> None:
        self._own = own

    def __getitem__(self, index: Any) -> Any:
        return ndarray._call(self._own.__getitem__, (index,), {})


def names_of(module: ModuleType) -> dict[str, Any]:
    """Its functions wrapped, and its types and constants as they are."""
    left_out = {*_NOT_IN_CUPY.get(module.__name__, "").split(), *_HOST_CLASSES}
    names = {}
    for name, value in vars(module).items():
        if name.startswith("_") or name in left_out or inspect.ismodule(value):
            continue
        if module is np and name in ("mgrid", "ogrid", "r_", "c_"):
            value = _Indexed(value)
        elif callable(value) and not inspect.isclass(value) and hasattr(value, "__name__"):
            value = on_device(value)
        names[name] = value
    return names


def vectorize(
    pyfunc: Any, otypes: Any = None, doc: Any = None, excluded: Any = None, cache: bool = False, signature: Any = None
) -> Callable[..., Any]:
    return ndarray._wrapped(np.vectorize(pyfunc, otypes, doc, excluded, cache, signature))


def fuse(*args: Any, **named: Any) -> Any:
    """The function stays as it is, so its operations run one by one."""
    return args[0] if args and callable(args[0]) else lambda function: function


def _array_ufunc(self: ndarray, own: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
    return getattr(on_device(own), method)(*inputs, **named)


def _array_function(self: ndarray, own: Callable[..., Any], types: Any, args: Any, named: dict[str, Any]) -> Any:
    return on_device(own)(*args, **named)


# So that `np.sum(a)` stays on the device.
ndarray.__array_ufunc__, ndarray.__array_function__ = _array_ufunc, _array_function  # type: ignore[attr-defined]
