"""What AMD's GPUs have in place of NVIDIA's instructions, for the porter's notes and for refusals on 64 lanes."""

MASKS = "AMD's masks have 64 bits: use `__ballot`, `__activemask` or `__lanemask_lt`, in an `unsigned long long`"
SHARED_ADDRESSES = "AMD's compiler finds the address space itself: use a pointer into the `__shared__` array"
SPACES = "AMD's compiler has `__builtin_amdgcn_is_shared` and `__builtin_amdgcn_is_private`"
COPIES = (
    "copy with plain loads and stores, and then `__syncthreads()`; "
    "CDNA 3 can also load straight into shared memory, with `__builtin_amdgcn_global_load_lds`"
)
BARRIERS = "AMD's GPUs have one barrier for the whole block: use `__syncthreads()`, or flags in shared memory"
PRODUCTS = (
    "AMD has rocWMMA, and `__builtin_amdgcn_mfma_*` on CDNA or `__builtin_amdgcn_wmma_*` on RDNA 3, "
    "whose fragments are laid out otherwise"
)
FRAGMENTS = "AMD has no such instruction: load each lane's items plainly, or use rocWMMA's `load_matrix_sync`"

BY_NAME = {
    r"(wg|w)?mma\.|tcgen05\.": PRODUCTS,
    r"(ld|st|mov)matrix\.": FRAGMENTS,
    r"cp\.(reduce\.)?async": COPIES,
    r"mbarrier\.": BARRIERS,
}
"""For a statement that cannot be read whole."""
