"""The one table of primitives: the calls and registers that stay in the IR until a lowering gives them a meaning.

A language reaches those whose names start with `__nbgpu_`, through include/primitives.h. Passes add the others.
Each call is defined in native/common.ll, or else in both native/threads.ll and native/lanes.ll.
"""

from __future__ import annotations

from typing import NamedTuple

from nbgpu.engine import abi


class Primitive(NamedTuple):
    name: str
    has_context: bool = True
    """It takes the hidden arguments."""
    waits: bool = False
    """Other threads may run meanwhile, so each needs a stack of its own."""
    is_ordered: bool = False
    """It needs to know how far along the program it is."""
    needs_lockstep: bool = False
    """A warp's lanes must meet again at the end of each pass of a loop around it."""
    polls: bool = False
    """It may be waiting for another block."""
    allocates: bool = False
    rules_out_lanes: str = ""
    """Completes "it runs as threads because"."""


TABLE: dict[str, Primitive] = {}


def _define(primitive: Primitive) -> str:
    TABLE[primitive.name] = primitive
    return primitive.name


# Waiting.
BARRIER = _define(Primitive("@__nbgpu_barrier", waits=True))
MASKED = _define(Primitive("@__nbgpu_masked", waits=True, is_ordered=True))
CONVERGED = _define(Primitive("@__nbgpu_converged", waits=True, is_ordered=True, needs_lockstep=True))
PAUSE = _define(Primitive("@__nbgpu_pause", waits=True, is_ordered=True, needs_lockstep=True, polls=True))
STEP = _define(Primitive("@nbgpu.step", waits=True, is_ordered=True, needs_lockstep=True))
POLL = _define(Primitive("@nbgpu.poll", waits=True, is_ordered=True, polls=True))
MATRIX = _define(Primitive("@__nbgpu_matrix", waits=True, is_ordered=True))
TILE_BARRIER = _define(Primitive("@__nbgpu_tile_barrier", waits=True, rules_out_lanes="it has tiles of several warps"))
GRID_BARRIER = _define(Primitive("@__nbgpu_grid_barrier", waits=True, polls=True, rules_out_lanes="it syncs its grid"))
BARRIERS = BARRIER, TILE_BARRIER, GRID_BARRIER
WARP_OPERATIONS = MASKED, CONVERGED

# The C library.
MALLOC = _define(Primitive("@__nbgpu_malloc", allocates=True))
FREE = _define(Primitive("@__nbgpu_free", allocates=True))
CLOCK = _define(Primitive("@__nbgpu_clock", rules_out_lanes="it reads the clock"))
EXIT = _define(Primitive("@__nbgpu_exit", waits=True, rules_out_lanes="it ends a thread with PTX's `exit`"))
PRINT = _define(Primitive("@nbgpu.print"))

# Launches.
IS_COOPERATIVE = _define(Primitive("@__nbgpu_is_cooperative"))
LAUNCH = _define(Primitive("@__nbgpu_launch", allocates=True, rules_out_lanes="it launches kernels"))
SWAP_ERROR = _define(Primitive("@__nbgpu_swap_error", rules_out_lanes="it calls the runtime API"))

# Faults.
ASSERTION_FAILED = _define(Primitive("@__nbgpu_assertion_failed"))
FAIL_IF = _define(Primitive("@nbgpu.fail_if"))
CHECK_STACK = _define(Primitive("@nbgpu.check_stack"))

# Where a kernel that is stopped had got to. Each takes the places of the loops around this one.
ENTER_LOOP = _define(Primitive("@nbgpu.enter_loop"))
REPEAT_LOOP = _define(Primitive("@nbgpu.repeat_loop"))

# Bounds.
CHECK = _define(Primitive("@nbgpu.check"))
INDEX = _define(Primitive("@__nbgpu_index"))
"""Checks one index of a Python array or an image. It takes the pointer only to learn whose memory that is."""
BOUNDS_OF = _define(Primitive("@nbgpu.bounds_of", has_context=False))
LOOK_UP = _define(Primitive("@nbgpu.look_up"))
LOOK_UP_CAPTURE = _define(Primitive("@nbgpu.look_up_capture"))
ENTER_LOCAL = _define(Primitive("@nbgpu.enter_local"))
EXIT_LOCAL = _define(Primitive("@nbgpu.exit_local"))

# The observers.
OBSERVE = _define(Primitive("@nbgpu.observe", waits=True, is_ordered=True))
NOTE = _define(Primitive("@nbgpu.note", waits=True, is_ordered=True))
NOTE_IF = _define(Primitive("@nbgpu.note_if", waits=True, is_ordered=True))
LABEL = _define(Primitive("@nbgpu.label"))
JOIN = _define(Primitive("@nbgpu.join"))
TELL = _define(Primitive("@__nbgpu_tell", has_context=False))

# Where things are.
SHARED_START = _define(Primitive("@__nbgpu_shared_start"))
SPACE = _define(Primitive("@__nbgpu_space"))
ARGUMENTS = _define(Primitive("@nbgpu.arguments", has_context=False))
SHARED = _define(Primitive("@nbgpu.shared", has_context=False))
SYMBOL = _define(Primitive("@nbgpu.symbol", has_context=False))
DYNAMIC_SIZE = _define(Primitive("@nbgpu.dynamic_size"))

THREAD_POINTER, BLOCK_POINTER = "%nbgpu.t", "%nbgpu.b"
CARRY = "@__nbgpu_carry"
"""The one register that a kernel's own code writes."""
LABELS = "@nbgpu.labels"
REGISTERS = {
    LABELS: (BLOCK_POINTER, abi.Block.labels.offset),
    CARRY: (THREAD_POINTER, abi.Thread.carry.offset),
    "@__nbgpu_thread_index": (THREAD_POINTER, abi.Thread.index.offset),
    "@__nbgpu_lane": (THREAD_POINTER, abi.Thread.lane.offset),
    "@__nbgpu_block_index": (BLOCK_POINTER, abi.Block.index.offset),
    "@__nbgpu_block_size": (BLOCK_POINTER, abi.Block.size.offset),
    "@__nbgpu_grid_size": (BLOCK_POINTER, abi.Block.grid.offset),
    "@__nbgpu_missing_threads": (BLOCK_POINTER, abi.Block.missing.offset),
    "@__nbgpu_dimensions": (BLOCK_POINTER, abi.Block.dimensions.offset),
}
"""Variables that a language reads, with their places in the runtime's Thread and Block."""

_ORDINARY = Primitive("", has_context=False)


def traits(callee: str) -> Primitive:
    """Any other function has none of them."""
    return TABLE.get(callee, _ORDINARY)
