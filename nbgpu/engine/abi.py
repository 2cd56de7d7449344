"""The structs and numbers that Python shares with the C runtime.

Written by `make abi` from the C in engine/native/, which explains each part. Do not edit.
"""

from ctypes import Structure, c_char, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from enum import IntEnum

MOST_THREADS = 1024
MOST_FAULTS = 8
SITE_BITS = 20
LABEL_REGISTERS = 256
BUFFERS = 4
TRAILS = 16
BATCH_BYTES = 64
ALIGNMENT_SHIFT = 28
ORIGIN_SHIFT = 24
MOST_ORIGINS = 15
PAGE_BYTES = 1024
NUMBER_SHIFT = 3
COMBINES = 4
STRATA = 2
CACHES = 4
SMALLEST_CACHE = 64
CACHE_STEP_SHIFT = 2
NOTE_FIELD_BITS = 20
MOST_PASSES = 268435456
LARGEST_VARIABLE = 256
MOST_CONSTANTS = 4096


class RegionId(IntEnum):
    NONE = 0
    HEAP = 1
    FREED = 2
    STACK = 3
    FIRST_ADDRESS_ID = 1048576


class FaultKind(IntEnum):
    READ = 0
    WRITE = 1
    UPDATE = 2
    ASSERT = 3
    TRAP = 4
    UNREACHABLE = 5
    STACK = 6
    DIVIDE = 7
    CALL = 8
    FREE = 9
    BARRIER = 10
    MATRIX = 11
    EXIT = 12
    PLAIN_LAUNCH = 13
    GRID_SKIPPED = 14
    LAUNCHES = 15


class WarpOperation(IntEnum):
    SHUFFLE = 0
    BALLOT = 1
    MATCH = 2
    ADD = 3
    MIN = 4
    MAX = 5
    AND = 6
    OR = 7
    XOR = 8
    MATRIX = 9


class MatrixOperation(IntEnum):
    MEET = 0
    FROM_ROWS = 1
    FROM_COLUMNS = 2
    TO_ROWS = 3
    TO_COLUMNS = 4
    TRANSPOSE = 5
    PRODUCT = 6


class MatrixFormat(IntEnum):
    F16 = 0
    BF16 = 1
    TF32 = 2
    E4M3 = 3
    E5M2 = 4
    S8 = 5
    U8 = 6
    S4 = 7
    U4 = 8
    B1_AND = 9
    B1_XOR = 10
    F64 = 11


class Region(Structure):
    _fields_ = (
        ("base", c_uint64),
        ("size", c_uint64),
        ("id", c_uint64),
    )


class Local(Structure):
    _fields_ = (
        ("outer", c_uint64),
        ("region", Region),
    )


class FiberContext(Structure):
    _fields_ = (
        ("resume", c_uint64),
        ("stack", c_uint64),
        ("frame", c_uint64),
    )


class Thread(Structure):
    _fields_ = (
        ("index", c_uint32 * 3),
        ("carry", c_uint32),
        ("lane", c_uint32),
        ("context", FiberContext),
        ("state", c_uint32),
        ("operation", c_uint32),
        ("value", c_uint64),
        ("key", c_uint64),
        ("order", c_uint64),
        ("source_lane", c_uint32),
        ("repeats", c_uint8),
        ("idle_atomics", c_uint8),
        ("repeats_block", c_uint64),
        ("polls", c_uint64 * 4),
        ("locals", c_uint64),
    )


class FaultRecord(Structure):
    _fields_ = (
        ("kind", c_uint64),
        ("where", c_uint64),
        ("block", c_uint64),
        ("sequence", c_uint64),
        ("thread", c_uint64),
        ("count", c_uint64),
        ("offset", c_int64),
        ("length", c_uint64),
        ("size", c_uint64),
        ("id", c_uint64),
        ("text", c_char * 432),
    )


class Progress(Structure):
    _fields_ = (
        ("block", c_uint64),
        ("where", c_uint64),
        ("outer", c_uint64),
        ("gap", c_uint64 * 13),
    )


class Control(Structure):
    _fields_ = (
        ("stop", c_uint64),
        ("fault_count", c_uint64),
        ("printed_bytes", c_uint64),
        ("dropped_prints", c_uint64),
        ("has_unsettled", c_uint64),
        ("faults", FaultRecord * 8),
        ("unsettled", FaultRecord),
        ("progress", Progress * 64),
        ("printed", c_char * 0),
    )


class PrintHeader(Structure):
    _fields_ = (
        ("size", c_uint64),
        ("block", c_uint64),
        ("turn", c_uint64),
        ("count", c_uint64),
    )


class LaunchDescriptor(Structure):
    _fields_ = (
        ("grid", c_uint64 * 3),
        ("block", c_uint64 * 3),
        ("dimensions", c_uint64),
        ("warp_size", c_uint64),
        ("missing", c_uint64 * 3),
        ("takes_strips", c_uint64),
        ("chunk", c_uint64),
        ("stack_size", c_uint64),
        ("stack_reserve", c_uint64),
        ("slot_count", c_uint64),
        ("slot_stride", c_uint64),
        ("slot_start", c_uint64),
        ("print_capacity", c_uint64),
        ("heap_size", c_uint64),
        ("entry", c_uint64),
        ("arguments", c_uint64),
        ("symbols", c_uint64),
        ("slots", c_uint64),
        ("constants", c_uint64),
        ("allocations", c_uint64),
        ("allocation_count", c_uint64),
        ("control", c_uint64),
        ("heap", c_uint64),
        ("stalled", c_uint64),
        ("next_block", c_uint64),
        ("end_block", c_uint64),
        ("lock", c_uint64),
        ("observer", c_uint64),
        ("results", c_uint64),
        ("marks", c_uint64),
        ("traits", c_uint64),
        ("scratch", c_uint64),
        ("scratch_size", c_uint64),
        ("is_cooperative", c_uint64),
        ("syncs_grid", c_uint64),
        ("warps_may_part", c_uint64),
        ("residents", c_uint64),
        ("resident_size", c_uint64),
        ("first_block", c_uint64),
        ("phase", c_uint64),
        ("children", c_uint64),
        ("is_family", c_uint64),
        ("block_base", c_uint64),
        ("parent_base", c_uint64),
        ("parent_blocks", c_uint64),
        ("known", c_uint64),
        ("scratch_committed", c_uint64),
        ("commit", c_uint64),
    )


class Tally(Structure):
    _fields_ = (
        ("key", c_uint64),
        ("sum", c_uint64),
    )


class Services(Structure):
    _fields_ = (
        ("fail", c_uint64),
        ("barrier", c_uint64),
        ("masked", c_uint64),
        ("converged", c_uint64),
        ("step", c_uint64),
        ("poll", c_uint64),
        ("look_up", c_uint64),
        ("enter_local", c_uint64),
        ("exit_local", c_uint64),
        ("print", c_uint64),
        ("allocate", c_uint64),
        ("release", c_uint64),
        ("clock", c_uint64),
        ("access", c_uint64),
        ("note", c_uint64),
        ("tile_barrier", c_uint64),
        ("grid_barrier", c_uint64),
        ("launch_child", c_uint64),
        ("swap_error", c_uint64),
        ("label", c_uint64),
    )


class Block(Structure):
    _fields_ = (
        ("index", c_uint32 * 3),
        ("size", c_uint32 * 3),
        ("grid", c_uint32 * 3),
        ("missing", c_uint32 * 3),
        ("dimensions", c_uint32),
        ("unstarted", c_uint64),
        ("end", c_uint64),
        ("shared", c_uint64),
        ("arguments", c_uint64),
        ("stack_limit", c_uint64),
        ("symbols", c_uint64),
        ("slots", c_uint64),
        ("progress", c_uint64),
        ("services", Services),
        ("launch", c_uint64),
        ("runner", c_uint64),
        ("number", c_uint64),
        ("idle_polls", c_uint64),
        ("stalls", c_uint64),
        ("faults", c_uint64),
        ("warp_waiters", c_uint64),
        ("tile_waiters", c_uint64),
        ("rounds", c_uint64),
        ("is_parked", c_uint64),
        ("parted", c_uint64),
        ("strip", c_uint64),
        ("parting", FaultRecord),
        ("observed", c_uint64),
        ("stacks", c_uint64),
        ("stacks_size", c_uint64),
        ("cursor", c_uint64),
        ("queue", c_uint64 * 1025),
        ("held", c_uint64 * 32),
        ("scheduler", Thread),
        ("threads", Thread * 1024),
        ("errors", c_uint32 * 1024),
        ("has_tallies", c_uint64),
        ("tallies", Tally * 4096),
        ("labels", c_uint32 * 256),
    )


class ChildRequest(Structure):
    _fields_ = (
        ("grid", c_uint64 * 3),
        ("block", c_uint64 * 3),
        ("shared_bytes", c_uint64),
        ("stream", c_uint64),
    )


class ChildRecord(Structure):
    _fields_ = (
        ("kernel", c_uint64),
        ("where", c_uint64),
        ("block", c_uint64),
        ("thread", c_uint64),
        ("words", c_uint64),
        ("known", c_uint64),
        ("request", ChildRequest),
    )


class Children(Structure):
    _fields_ = (
        ("used", c_uint64),
        ("capacity", c_uint64),
        ("records", c_char * 0),
    )


class AddressForm(IntEnum):
    ROWS = 0
    INDEXED = 1
    SCATTERED = 2


class Failure(Structure):
    _fields_ = (
        ("where", c_uint64),
        ("kind", c_uint64),
        ("offset", c_uint64),
        ("length", c_uint64),
        ("size", c_uint64),
        ("id", c_uint64),
        ("round", c_uint64),
    )


class Parked(Structure):
    _fields_ = (
        ("warp", c_uint32),
        ("barrier", c_uint32),
        ("lanes", c_uint64),
    )


class Team(Structure):
    _fields_ = (
        ("buffers", c_uint64 * 64 * 4),
        ("block", c_uint64),
        ("first", c_uint64),
        ("failed", c_uint64),
        ("level", c_uint64),
        ("round", c_uint64),
        ("ragged", c_uint64),
        ("displaced", c_uint64),
        ("array", c_uint64),
        ("parked", c_uint64 * 64),
        ("resume", c_uint64 * 64),
        ("trails", c_uint64 * 16 * 64),
        ("passes", c_uint64),
        ("pitch", c_uint64),
        ("lockstep_round", c_uint64),
        ("earliest_failure", c_uint64),
        ("rounds", c_uint64 * 64),
        ("has_failed", c_uint8 * 1024),
        ("others", Parked * 1024),
        ("failures", Failure * 1024),
    )


class AccessSite(Structure):
    _fields_ = (
        ("form", c_int64),
        ("stride", c_int64),
        ("scale", c_int64),
        ("step", c_int64),
        ("is_signed", c_int64),
        ("keep", c_int64),
        ("width", c_int64),
        ("row", c_int64),
        ("length", c_int64),
        ("kind", c_int64),
        ("where", c_int64),
    )


class Batch(Structure):
    _fields_ = (
        ("lanes", c_uint64),
        ("count", c_uint64),
        ("unused", c_uint64 * 6),
        ("addresses", c_uint64 * 64),
        ("vectors", c_uint64 * 512),
    )


class AccessFlag(IntEnum):
    READ = 0
    WRITE = 1
    UPDATE = 2
    FRESH = 3
    KINDS = 3
    VOLATILE = 4
    ATOMIC = 8
    COMPOSITE = 16
    EXCHANGE = 32
    RELEASE = 64
    USED = 128
    SIGNAL = 256
    GUESS = 512
    BLOCK_SCOPE = 1024
    SYNC = 2048
    CONSUMED = 4096
    SKIPS_SHARED = 8192
    SKIPS_GLOBAL = 16384
    MUTED = 32768
    SUMMED = 65536
    TESTED = 131072
    EXACT_MASK = 262144
    GLOBAL_ONLY = 524288
    COPYING = 1048576
    AHEAD = 2097152
    REAL = 4194304


class NoteKind(IntEnum):
    MARK = 0
    UNMARK = 1
    ARRIVE = 2
    RETURN = 3
    FENCE = 4
    BRANCH = 5
    FLOPS = 6
    LEAVES_ROW = 7
    OVERFLOW = 8
    COPY = 9
    EVENT = 10
    EVENT_COUNT = 11
    AWAIT = 12
    PIECE = 13
    ENTER = 14
    LINE = 15
    PASS = 16
    END = 17
    TOLD = 18


class Trait(IntEnum):
    READ_ONLY = 1
    CONSTANT = 2
    POISONED = 4
    ALIASED = 8


class CheckerProblem(IntEnum):
    RACE = 0
    RACE_SAME_VALUE = 1
    RACE_LOCKSTEP = 2
    RACE_WARP_OPERATION = 3
    RACE_UNFENCED = 4
    RACE_LOCK = 5
    UNWRITTEN = 6
    MISALIGNED = 7
    BARRIER_SKIPPED = 8
    BARRIER_RETURNED = 9
    BARRIER_CALLERS = 10
    MASK_OMITS_CALLER = 11
    MASK_ABSENT = 12
    MASK_RETURNED = 13
    MASK_INEXACT = 14
    MASK_STRAY_VALUE = 15
    MASK_STRAY_ZERO = 16
    LEFT_ROW = 17
    OVERFLOWED = 18
    WRONG_SPACE = 19
    ALIAS_AFTER_WRITE = 20
    ALIAS_AFTER_READ = 21
    COPY_EARLY = 22
    COPY_NOT_AWAITED = 23
    COPY_IN_FLIGHT = 24
    TILE_START = 25
    TILE_STRIDE = 26


class Hint(IntEnum):
    BARRIER_FLAG = 1
    ATOMICS = 2
    BLOCK_SCOPE = 4


class ObserverHeader(Structure):
    _fields_ = (
        ("blocks", c_uint64),
        ("exhausted", c_uint64),
        ("count", c_uint64),
        ("scratch_used", c_uint64),
        ("most_accesses", c_uint64),
    )


class CheckerRecord(Structure):
    _fields_ = (
        ("problem", c_uint64),
        ("where", c_uint64),
        ("other_where", c_uint64),
        ("id", c_uint64),
        ("block", c_uint64),
        ("thread", c_uint64),
        ("other_block", c_uint64),
        ("other_thread", c_uint64),
        ("count", c_uint64),
        ("offset", c_uint64),
        ("length", c_uint64),
        ("kind", c_uint64),
        ("other_kind", c_uint64),
        ("hints", c_uint64),
        ("mask", c_uint64),
        ("lanes", c_uint64),
    )


class Mark(Structure):
    _fields_ = (
        ("base", c_uint64),
        ("address", c_uint64),
        ("key", c_uint32),
        ("next", c_uint32),
        ("bits", c_uint64 * 16),
    )


class Marks(Structure):
    _fields_ = (
        ("count", c_uint64),
        ("capacity", c_uint64),
        ("marks", Mark * 0),
    )


class RequestSample(Structure):
    _fields_ = (
        ("waste", c_uint64),
        ("cost", c_uint64),
        ("id", c_uint64),
        ("kind", c_uint64),
        ("length", c_uint64),
        ("lanes", c_uint64),
        ("block", c_uint64),
        ("warp", c_uint64),
        ("offsets", c_int64 * 64),
    )


class SiteCounts(Structure):
    _fields_ = (
        ("loads", c_uint64),
        ("stores", c_uint64),
        ("sectors", c_uint64),
        ("fewest_sectors", c_uint64),
        ("bytes", c_uint64),
        ("shared_requests", c_uint64),
        ("passes", c_uint64),
        ("conflicts", c_uint64),
        ("branches", c_uint64),
        ("divergent", c_uint64),
        ("flops", c_uint64),
        ("double_flops", c_uint64),
        ("tensor_flops", c_uint64),
        ("collisions", c_uint64),
        ("lanes", c_uint64),
        ("touches", c_uint64),
        ("samples", RequestSample * 2),
    )


class Touch(Structure):
    _fields_ = (
        ("id", c_uint64),
        ("offset", c_uint64),
        ("block", c_uint32),
        ("thread", c_uint16),
        ("kind", c_uint8),
        ("length", c_uint8),
    )


class Sectors(Structure):
    _fields_ = (
        ("first", c_uint64),
        ("count", c_uint64),
        ("records", c_uint64),
    )


class Reach(Structure):
    _fields_ = (
        ("distinct", c_uint64),
        ("common", c_uint64),
        ("first", c_uint64),
        ("end", c_uint64),
    )


class ProfilerResults(Structure):
    _fields_ = (
        ("header", ObserverHeader),
        ("site_count", c_uint64),
        ("touch_capacity", c_uint64),
        ("stride", c_uint64),
        ("budget", c_uint64),
        ("may_spin", c_uint64),
        ("events", c_uint64),
        ("next", c_uint64),
        ("dropped_touches", c_uint64),
        ("idle_threads", c_uint64),
        ("steps", c_uint64),
        ("most_steps", c_uint64),
        ("arrays", Sectors * 64),
        ("reaches", Reach * 2 * 64),
        ("sites", SiteCounts * 0),
    )


class PieceCounts(Structure):
    _fields_ = (
        ("runs", c_uint64 * 2),
        ("lanes", c_uint64 * 2),
        ("of_longest", c_uint64 * 2),
        ("of_very_longest", c_uint64),
    )


class AccessCounts(Structure):
    _fields_ = (
        ("requests", c_uint64),
        ("sectors", c_uint64),
        ("lines", c_uint64),
        ("bytes", c_uint64),
        ("passes", c_uint64),
        ("misses", c_uint64 * 5),
        ("shared_requests", c_uint64),
        ("shared_passes", c_uint64),
        ("constant_requests", c_uint64),
        ("constant_passes", c_uint64),
    )


class SectorUse(Structure):
    _fields_ = (
        ("distinct", c_uint64),
        ("by_blocks", c_uint64 * 2),
        ("bytes", c_uint64 * 2),
        ("by_neighbour", c_uint64 * 4),
        ("in_common", c_uint64 * 4),
    )


class MeterResults(Structure):
    _fields_ = (
        ("header", ObserverHeader),
        ("piece_count", c_uint64),
        ("access_count", c_uint64),
        ("stride", c_uint64),
        ("budget", c_uint64),
        ("most_blocks", c_uint64),
        ("may_spin", c_uint64),
        ("neighbours", c_uint64 * 4),
        ("next", c_uint64),
        ("begun", c_uint64),
        ("spent", c_uint64),
        ("longest", c_uint64),
        ("blocks", c_uint64 * 2),
        ("misses", c_uint64 * 4),
        ("hottest", c_uint64 * 2),
        ("arrays", Sectors * 64),
        ("uses", SectorUse * 2 * 64),
        ("pieces", PieceCounts * 0),
    )


class EventKind(IntEnum):
    ENTER = 0
    LEAVE = 1
    LINE = 2
    PASS = 3
    VALUE = 4
    READ = 5
    WRITE = 6
    BARRIER = 7
    CONSTANT = 8
    END = 9
    FAULT = 10
    STEPS = 11
    BYTES = 12
    CUT = 13


class Course(Structure):
    _fields_ = (
        ("header", ObserverHeader),
        ("most_work", c_uint64),
        ("work", c_uint64),
        ("is_over", c_uint64),
        ("gave_up", c_uint64),
        ("block", c_uint64),
        ("thread", c_uint64),
        ("where", c_uint64),
    )


class TraceEvent(Structure):
    _fields_ = (
        ("address", c_uint64),
        ("data", c_uint32),
        ("length", c_uint32),
        ("number", c_uint32),
        ("clock", c_uint32),
        ("thread", c_uint16),
        ("detail", c_uint16),
        ("kind", c_uint8),
    )


class TracerResults(Structure):
    _fields_ = (
        ("course", Course),
        ("size", c_uint64),
        ("block", c_uint64),
        ("first", c_uint64),
        ("count", c_uint64),
        ("most_steps", c_uint64),
        ("most_bytes", c_uint64),
        ("write_bytes", c_uint64),
        ("data_used", c_uint64),
        ("clock", c_uint64),
        ("lost_from", c_uint64),
        ("reads_changing", c_uint64),
        ("reads_signals", c_uint64),
        ("sees_changing", c_uint64),
        ("running", c_uint64),
        ("shared", c_uint64),
        ("watched", c_uint64),
        ("events", TraceEvent * 0),
    )


class LabelTask(IntEnum):
    READ = 0
    READ_REAL = 1
    WRITE = 2
    COPY = 3
    JOIN = 4
    BRING = 5
    TAKE = 6


class OriginSource(Structure):
    _fields_ = (
        ("address", c_uint64),
        ("site", c_uint32),
        ("length", c_uint32),
        ("is_real", c_uint32),
        ("order", c_uint32),
    )


class OriginResults(Structure):
    _fields_ = (
        ("course", Course),
        ("address", c_uint64),
        ("length", c_uint64),
        ("slot", c_uint64),
        ("block", c_uint64),
        ("most_writes", c_uint64),
        ("follows", c_uint64),
        ("grain", c_uint64),
        ("capacity", c_uint64),
        ("writes", c_uint64),
        ("writer_block", c_uint64),
        ("writer_thread", c_uint64),
        ("writer_where", c_uint64),
        ("is_dependent", c_uint64),
        ("is_rough", c_uint64),
        ("label", c_uint64),
        ("shared", c_uint64),
        ("value", c_uint8 * 256),
        ("shadow", c_uint64),
        ("sources", OriginSource * 0),
    )
