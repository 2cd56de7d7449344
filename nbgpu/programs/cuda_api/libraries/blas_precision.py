"""The types that a matrix product may mix. It is worked out in `float` at least, whatever the mode would allow."""

from __future__ import annotations

import struct

from nbgpu.programs.cuda_api.libraries import data_types
from nbgpu.programs.cuda_api.libraries.blas_arguments import type_name
from nbgpu.programs.cuda_api.libraries.calls import Choices, LibraryCall
from nbgpu.programs.cuda_api.libraries.data_types import DType
from nbgpu.programs.cuda_api.libraries.statuses import UNSUPPORTED
from nbgpu.programs.cuda_api.state import Refusal

_COMPUTE_TYPES: Choices = {
    "16F": (64, 0),
    "16F_PEDANTIC": (65, 1),
    "32F": (68, 2),
    "32F_PEDANTIC": (69, 3),
    "32F_FAST_16F": (74, 4),
    "32F_FAST_16BF": (75, 5),
    "32F_FAST_TF32": (77, 6),
    "32F_EMULATED_16BFX9": (78, None),
    "64F": (70, 7),
    "64F_PEDANTIC": (71, 8),
    "32I": (72, 9),
    "32I_PEDANTIC": (73, 10),
}
# For each precision of the sums: the types of A and B, each with those that the result may then have.
_MIXTURES = {
    "16F": {"R_16F": ["R_16F"]},
    "32I": {"R_8I": ["R_32I"]},
    "32F": {
        "R_16F": ["R_16F", "R_32F"],
        "R_16BF": ["R_16BF", "R_32F"],
        "R_8I": ["R_32F"],
        "R_32F": ["R_32F"],
        "C_8I": ["C_32F"],
        "C_32F": ["C_32F"],
    },
    "64F": {"R_64F": ["R_64F"], "C_64F": ["C_64F"]},
}


def of_compute_type(call: LibraryCall, name: str, number: int) -> str:
    return call.choice(name, _COMPUTE_TYPES, number)[:3]


def of_data_type(dtype: DType) -> str:
    return data_types.NAMES[dtype][2:]


def scale_type(precision: str, result: DType) -> DType:
    """That of `alpha` and `beta`."""
    return data_types.BY_NAME[f"{'C' if data_types.is_complex(result) else 'R'}_{precision}"]


def check(call: LibraryCall, precision: str, a: DType, b: DType, result: DType) -> None:
    names = [data_types.NAMES[dtype] for dtype in (a, b, result)]
    fitting = [key for key, inputs in _MIXTURES.items() if a == b and names[2] in inputs.get(names[0], ())]
    if precision not in fitting:
        given = [type_name(call, dtype) for dtype in (a, b, result)]
        detail = f"`A` is {given[0]}, `B` is {given[1]} and the result is {given[2]}, with sums in {precision}"
        compute = f"{call.routine.vendor.upper()}BLAS_COMPUTE_" * (call.routine.vendor != "roc")
        help = f"for these arrays the compute type is {' or '.join(f'`{compute}{key}`' for key in fitting)}"
        help = help if fitting else "give `A` and `B` one type, and the result that type or its 32-bit kin"
        raise Refusal(UNSUPPORTED, "does not take this mixture of types", detail, help)


def check_half_scale(call: LibraryCall) -> None:
    """The low half of a `float` such as 1 or 0.5 is zero, so a GPU gives zeros without a word. For a host's `alpha`."""
    memory = call.runtime.memory
    # Nothing is read across the end of a page.
    if call["alpha"] % 4 or memory.find(call["alpha"]) or any(call.read("alpha", 2) + call.read("beta", 2)):
        return
    if 2**-20 <= abs(value := struct.unpack("f", call.read("alpha", 4))[0]) <= 2**20:
        detail = f"with sums in 16F they are read as `half`; as a `float`, `alpha` would be {value:g}"
        call.remark("call", "reads both `alpha` and `beta` as 0", detail, "make them `half`, or compute in 32F")
