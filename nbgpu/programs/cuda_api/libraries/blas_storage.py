"""Matrices of which only a part is stored or used: a triangle, a band, or a triangle that is packed."""

from __future__ import annotations

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.programs.cuda_api.libraries.blas_arguments import BlasArguments
from nbgpu.programs.cuda_api.libraries.statuses import UNSUPPORTED
from nbgpu.programs.cuda_api.state import Refusal

_MOST_BAND_ELEMENTS = 1 << 28


class Band:
    """Each diagonal is a row of the array `A`, the highest first."""

    def __init__(self, blas: BlasArguments, rows: int, columns: int, below: int, above: int) -> None:
        self._stored, self._shape, self._above = blas.matrix("A", below + above + 1, columns), (rows, columns), above
        if rows * columns > _MOST_BAND_ELEMENTS:
            what = f"takes no band matrix as large as {rows} \u00d7 {columns} on the cpu device"
            raise Refusal(UNSUPPORTED, what, help="use a smaller problem")

    def read(self, with_diagonal: bool = True) -> HostArray:
        diagonals, columns = np.indices(self._stored.shape)
        rows = diagonals + columns - self._above
        used = (rows >= 0) & (rows < self._shape[0]) & (with_diagonal | (rows != columns))
        values = self._stored.read(used)
        dense = np.zeros((len(values), *self._shape), values.dtype)
        dense[:, rows[used], columns[used]] = values[:, used]
        return dense


class Triangle:
    """The half of a square matrix that `uplo` names. It is packed, column after column, if it is called `AP`."""

    def __init__(self, blas: BlasArguments, name: str, size: int, bandwidth: int | None = None) -> None:
        self.is_upper, self._is_unit, self._size = blas.is_upper, blas.has_unit_diagonal, size
        self._is_packed, self._band = name == "AP", None
        if bandwidth is not None:
            self._band = Band(blas, size, size, bandwidth * (not self.is_upper), bandwidth * self.is_upper)
        elif self._is_packed:
            self.stored = blas.array(
                name, (size * (size + 1) // 2,), (1,), f"a packed triangle of {size} \u00d7 {size}"
            )
        else:
            self.stored = blas.matrix(name, size, size)

    def _mask(self, with_diagonal: bool = True) -> HostArray:
        lower = np.tri(self._size, k=0 if with_diagonal else -1, dtype=bool)
        return lower.T if self.is_upper else lower

    def read(self) -> HostArray:
        """With zeros in the other half."""
        if self._band:
            dense = self._band.read(not self._is_unit)
        elif self._is_packed:
            values = self.stored.read(self._mask(not self._is_unit).T[self._mask().T])
            dense = np.zeros((len(values), self._size, self._size), values.dtype)
            dense.swapaxes(1, 2)[:, self._mask().T] = values
        else:
            dense = self.stored.read(self._mask(not self._is_unit))
        return dense + np.eye(self._size, dtype=dense.dtype) if self._is_unit else dense

    def mirrored(self, is_hermitian: bool) -> HostArray:
        """The whole of the symmetric or Hermitian matrix."""
        half = self.read()
        other = half.swapaxes(1, 2)
        whole = np.where(self._mask(), half, other.conj() if is_hermitian else other)
        return _with_real_diagonal(whole) if is_hermitian else whole

    def write(self, values: HostArray, is_hermitian: bool = False) -> None:
        values = np.broadcast_to(values, (self.stored.count, self._size, self._size))
        values = _with_real_diagonal(values) if is_hermitian else values
        if self._is_packed:
            self.stored.write(values.swapaxes(1, 2)[:, self._mask().T])
        else:
            self.stored.write(values, self._mask())


def _with_real_diagonal(matrices: HostArray) -> HostArray:
    return np.where(np.eye(matrices.shape[-1], dtype=bool), matrices.real, matrices)


def solve(triangles: HostArray, sides: HostArray, is_upper: bool) -> HostArray:
    """By substitution, half of the unknowns at a time. A zero on the diagonal gives infinities, as in BLAS."""
    if (size := triangles.shape[-1]) <= 1:
        return sides / triangles if size else sides
    first, second = slice(size // 2), slice(size // 2, size)
    if is_upper:
        first, second = second, first
    known = solve(triangles[:, first, first], sides[:, first], is_upper)
    rest = solve(triangles[:, second, second], sides[:, second] - triangles[:, second, first] @ known, is_upper)
    return np.concatenate((rest, known) if is_upper else (known, rest), axis=1)
