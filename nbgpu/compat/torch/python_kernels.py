"""Operators that are written in Python, with `torch.library`, often around an extension's function.

To PyTorch's dispatcher every tensor is on the CPU, so the kernel that it finds there chooses the side.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch

from nbgpu.compat.torch import storages

Kernel = Callable[..., Any]

FOR_ANY_DEVICE = "", "CompositeExplicitAutograd", "CompositeImplicitAutograd"


def choose(name: str, kernels: Mapping[str, Kernel], values: Any) -> Kernel:
    """`kernels` are by their dispatch keys."""
    with torch._C.DisableTorchFunction():
        tensors = [leaf for leaf in torch.utils._pytree.tree_leaves(values) if isinstance(leaf, torch.Tensor)]
        side = "CUDA" if any(map(storages.mark_of, tensors)) else "CPU"
    if kernel := next(filter(None, map(kernels.get, (side, *FOR_ANY_DEVICE))), None):
        return kernel
    raise NotImplementedError(f"Could not run '{name}' with arguments from the '{side}' backend.")


def register(
    under_rules: Kernel, real: Kernel, library: Any, op_name: Any, fn: Kernel, dispatch_key: str = "", **options: Any
) -> Any:
    """In place of `Library.impl`."""
    key = dispatch_key or library.dispatch_key
    is_plain = isinstance(op_name, str) and fn is not torch.library.fallthrough_kernel
    if not is_plain or library.ns in ("aten", "prims") or key not in ("CPU", "CUDA", *FOR_ANY_DEVICE):
        return real(library, op_name, fn, dispatch_key, **options)
    name = f"{library.ns}::{op_name.rpartition('::')[2]}"
    kernels = library.__dict__.setdefault("_nbgpu_kernels", {}).setdefault(name, {})
    has_chooser = kernels.keys() & {"CPU", "CUDA"}
    kernels[key] = functools.partial(under_rules, fn)
    is_taken = torch._C._dispatch_has_kernel(name) and torch._C._dispatch_has_kernel_for_dispatch_key(name, "CPU")
    if key in FOR_ANY_DEVICE or (is_taken and not has_chooser):
        return real(library, op_name, kernels[key], dispatch_key, **options)

    def chooser(*args: Any, **kwargs: Any) -> Any:
        return choose(name, kernels, (args, kwargs))(*args, **kwargs)

    return None if has_chooser else real(library, op_name, chooser, "CPU", **options)
