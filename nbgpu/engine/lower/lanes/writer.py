"""The text of the vector function, and the runtime's memory that it works with."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
from collections.abc import Callable, Iterable, Iterator

from nbgpu.engine import abi
from nbgpu.engine.lower.lanes.target import Warp

_FIELDS = (
    "block",
    "first",
    "failed",
    "level",
    "round",
    "ragged",
    "displaced",
    "array",
    "parked",
    "resume",
    "trails",
    "passes",
    "pitch",
)
TEAM = {
    **{
        f"buffer{number}": abi.Team.buffers.offset + number * abi.Team.buffers.size // abi.BUFFERS
        for number in range(abi.BUFFERS)
    },
    **{name: getattr(abi.Team, name).offset for name in _FIELDS},
}
"""The offsets of what the vector function uses of its Team."""
TEAM_BYTES = ctypes.sizeof(abi.Team)
_LIKELY = ', !prof !{!"branch_weights", i32 2000, i32 1}'


def listed(type: str, items: Iterable[object]) -> str:
    return f"<{', '.join(f'{type} {element}' for element in items)}>"


class Writer:
    def __init__(self, warp: Warp) -> None:
        self.warp = warp
        self.rows: list[str] = []
        self.declarations: dict[str, str] = {}
        self.label = self.skip = ""
        """`skip` is where to go if no lane is left."""
        self.mask = ""
        """The running lanes, as the bits of an i64. Never zero."""
        self.known: dict[object, str] = {}
        """Results that are at hand in this place."""
        self.region = 0
        self.variables: list[str] = []
        self.variable_bytes = 0
        self._serial = itertools.count()

    def own(self, name: str) -> str:
        """What each region's loop over the warps has under that name."""
        return f"%{name}.{self.region}"

    def variable(self, type: str, nbytes: int) -> str:
        name = self.name()
        self.variables.append(f"{name} = alloca {type}, align {min(nbytes, 64)}")
        self.variable_bytes += nbytes
        return name

    def name(self) -> str:
        return f"%t{next(self._serial)}"

    def do(self, text: str) -> None:
        self.rows.append(f"  {text}")

    def get(self, text: str) -> str:
        name = self.name()
        self.do(f"{name} = {text}")
        return name

    def pure(self, text: str) -> str:
        if text not in self.known:
            self.known[text] = self.get(text)
        return self.known[text]

    def start(self, label: str) -> None:
        self.label = label
        self.rows.append(f"{label[1:]}:")

    def jump(self, label: str) -> None:
        self.do(f"br label {label}")

    def branch(self, condition: str, yes: str, no: str, likely: bool = False) -> None:
        self.do(f"br i1 {condition}, label {yes}, label {no}{_LIKELY * likely}")

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """For code that does not always run, whose results are of no use to what follows."""
        known, mask = dict(self.known), self.mask
        yield
        self.known, self.mask = known, mask

    @contextlib.contextmanager
    def unless(self, condition: str, likely: bool = True) -> Iterator[None]:
        """The body may take lanes out of the mask."""
        before, otherwise, after = self.label, self.name(), self.name()
        self.branch(condition, after, otherwise, likely)
        with self.aside():
            self.start(otherwise)
            yield
            self.jump(after)
            mask, last = self.mask, self.label
        self.start(after)
        if mask != self.mask:
            self.mask = self.get(f"phi i64 [{self.mask}, {before}], [{mask}, {last}]")

    def either(
        self, condition: str, usual: Callable[[], str | None], rare: Callable[[], str | None], type: str = ""
    ) -> str:
        """Gives the result of the one that runs. The rare one may take lanes out of the mask."""
        if condition in ("true", "false"):
            return (usual if condition == "true" else rare)() or ""
        labels, after, ends = (self.name(), self.name()), self.name(), []
        self.branch(condition, *labels, likely=True)
        for label, write in zip(labels, (usual, rare), strict=True):
            with self.aside():
                self.start(label)
                ends.append((write(), self.mask, self.label))
                self.jump(after)
        self.start(after)
        if ends[1][1] != self.mask:
            self.mask = self.get(f"phi i64 {', '.join(f'[{mask}, {label}]' for _, mask, label in ends)}")
        return type and self.get(f"phi {type} {', '.join(f'[{result}, {label}]' for result, _, label in ends)}")

    @contextlib.contextmanager
    def each_lane(self) -> Iterator[str]:
        """A loop over the running lanes, lowest first. Its body cannot branch."""
        before, loop, after, rest = self.label, self.name(), self.name(), self.name()
        self.jump(loop)
        with self.aside():
            self.start(loop)
            lanes = self.get(f"phi i64 [{self.mask}, {before}], [{rest}, {loop}]")
            yield self.get(f"call i64 @llvm.cttz(i64 {lanes}, i1 true)")
            self.do(f"{rest} = and i64 {lanes}, {self.get(f'add i64 {lanes}, -1')}")
            self.branch(self.get(f"icmp ne i64 {rest}, 0"), loop, after)
        self.start(after)

    def keep_lanes(self, mask: str) -> None:
        self.branch(self.get(f"icmp ne i64 {mask}, 0"), label := self.name(), self.skip, likely=True)
        self.start(label)
        self.mask = mask

    def every(self, conditions: Iterable[str]) -> str:
        first, *rest = [condition for condition in dict.fromkeys(conditions) if condition != "true"] or ["true"]
        for item in rest:
            first = self.pure(f"and i1 {first}, {item}")
        return first

    def all_running(self) -> str:
        return self.pure(f"icmp eq i64 {self.mask}, {self.warp.full}")

    def helper(self, type: str, name: str, *args: str, attributes: str = "") -> str:
        """Calls a function of native/lanes/."""
        types = ", ".join(argument.split()[0] for argument in args)
        self.declarations[name] = f"declare hidden {type} @lanes_{name}({types}) nounwind {attributes}"
        call = f"call {type} @lanes_{name}({', '.join(args)})"
        if type != "void":
            return self.get(call)
        self.do(call)
        return ""

    def constant(self, words: list[int]) -> str:
        name = f"@lanes.{self.name()[1:]}"
        self.declarations[name] = f"{name} = private constant [{len(words)} x i64] [{listed('i64', words)[1:-1]}]"
        return name

    def wide(self, type: str) -> str:
        return f"<{self.warp.width} x {type}>"

    def splat(self, type: str, scalar: str, count: int = 0) -> str:
        if scalar[0] != "%" and not scalar.startswith("ptrtoint"):
            return f"splat ({type} {scalar})"
        count = count or self.warp.width
        one = self.pure(f"insertelement <{count} x {type}> poison, {type} {scalar}, i32 0")
        whole = f"<{count} x {type}>"
        return self.pure(f"shufflevector {whole} {one}, {whole} poison, <{count} x i32> zeroinitializer")

    def pick(self, type: str, count: int, first: str, second: str, lanes: Iterable[int | str]) -> str:
        """Lanes of two vectors of `count` each."""
        whole, chosen = f"<{count} x {type}>", list(lanes)
        return self.pure(
            f"shufflevector {whole} {first}, {whole} {second}, <{len(chosen)} x i32> {listed('i32', chosen)}"
        )

    def join_rows(self, type: str, rows: list[str]) -> str:
        """A single row stands for all of them."""
        return self.join(type, self.warp.row, rows * (self.warp.rows // len(rows)))

    def join(self, type: str, count: int, parts: list[str]) -> str:
        """Vectors of `count` each, end to end."""
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts, count = [self.pick(type, count, *pair, range(2 * count)) for pair in pairs], 2 * count
        return parts[0]

    def running(self, first: int, count: int) -> str:
        """Which of those lanes are, as a vector."""
        bits = (
            self.pure(f"trunc i64 {self.pure(f'lshr i64 {self.mask}, {first}')} to i{count}")
            if count < 64
            else self.mask
        )
        return self.pure(f"bitcast i{count} {bits} to <{count} x i1>")

    def load_some(self, type: str, count: int, pointer: str, mask: str) -> str:
        whole = f"<{count} x {type}>"
        return self.get(f"call {whole} @llvm.masked.load({pointer}, <{count} x i1> {mask}, {whole} poison)")

    def store_some(self, type: str, count: int, items: str, pointer: str, mask: str) -> None:
        self.do(f"call void @llvm.masked.store(<{count} x {type}> {items}, {pointer}, <{count} x i1> {mask})")

    def from_table(self, table: str, offset: int) -> str:
        """A word of the arguments or the symbols."""
        place = "%b"
        for step, type in ((table, "ptr"), (offset, "i64")):
            place = self.pure(f"getelementptr i8, ptr {place}, i64 {step}")
            place = self.pure(f"load {type}, ptr {place}, !invariant.load !{{}}")
        return place

    def to_bits(self, conditions: str) -> str:
        """Lanes that are not running may hold poison, which must not spread to the others."""
        width, type = self.warp.width, self.wide("i1")
        bits = self.pure(f"bitcast {type} {self.pure(f'freeze {type} {conditions}')} to i{width}")
        return bits if width == 64 else self.pure(f"zext i{width} {bits} to i64")

    def from_bits(self, bits: str) -> str:
        width = self.warp.width
        bits = bits if width == 64 else self.pure(f"trunc i64 {bits} to i{width}")
        return self.pure(f"bitcast i{width} {bits} to {self.wide('i1')}")

    def fill_idle(self, type: str, vector: str, filler: str) -> str:
        """The vector, with a scalar in the lanes that are not running."""
        whole, running = self.wide(type), f"{self.wide('i1')} {self.from_bits(self.mask)}"
        return self.pure(f"select {running}, {whole} {vector}, {whole} {self.splat(type, filler)}")

    def stash(self, buffer: int, type: str, vector: str) -> None:
        self.do(f"store {self.wide(type)} {vector}, ptr %buffer{buffer}, align 64")

    def fetch(self, buffer: int, type: str) -> str:
        return self.get(f"load {self.wide(type)}, ptr %buffer{buffer}, align 64")
