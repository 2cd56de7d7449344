"""The functions of the C library that a kernel may call. Every platform has them."""

from __future__ import annotations

from nbgpu.engine import ir

_UNARY = (
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor lgamma log log10 log1p "
    "log2 logb nearbyint rint round sin sinh sqrt tan tanh tgamma trunc"
)
_BINARY = "atan2 fdim fmax fmin fmod nextafter pow remainder"
_PARAMETERS = {
    name + suffix: (type, ", ".join([type] * count))
    for names, count in ((_UNARY, 1), (_BINARY, 2), ("fma", 3))
    for name in names.split()
    for suffix, type in (("", "double"), ("f", "float"))
} | {
    name: ("double", parameters)
    for names, parameters in (
        ("j0 j1 y0 y1", "double"),
        ("jn yn", "i32, double"),
        ("hypot", "double, double"),
        ("scalbn ldexp", "double, i32"),
    )
    for name in names.split()
}
MATHS = frozenset(_PARAMETERS)


def declarations(module: ir.Module) -> list[str]:
    """Declares the ones that `module` uses. Their results depend on their arguments alone."""
    texts = {text for function in module.functions.values() for instruction in function for _, text in instruction.args}
    used = {name[1:] for text in texts for name in ir.names_in(text) if name not in module.functions}
    return declare(used)


def declare(used: set[str]) -> list[str]:
    return [
        f"declare {type} @{name}({parameters}) nounwind willreturn memory(none)"
        for name, (type, parameters) in _PARAMETERS.items()
        if name in used
    ]
