"""Works out a warp's addresses: the start of each row, or one for each lane."""

from __future__ import annotations

from nbgpu.engine import ir
from nbgpu.engine.abi import TRAILS
from nbgpu.engine.ir import Value
from nbgpu.engine.lower.lanes import addresses
from nbgpu.engine.lower.lanes.addresses import ROWS, Address
from nbgpu.engine.lower.lanes.flow import FlowGraph
from nbgpu.engine.lower.lanes.lane_offsets import LaneOffsets
from nbgpu.engine.lower.lanes.likely_strides import Guess, Guesses
from nbgpu.engine.lower.lanes.ranges import Ranges, Sum
from nbgpu.engine.lower.lanes.uniformity import Shape, Uniformity
from nbgpu.engine.lower.lanes.values import Values
from nbgpu.engine.lower.lanes.writer import Writer

_TILES_AHEAD, _PAGE = 3, 4096


class Patterns:
    def __init__(
        self, graph: FlowGraph, ranges: Ranges, uniformity: Uniformity, values: Values, writer: Writer
    ) -> None:
        self._graph, self._ranges, self._uniformity, self._values, self._out = graph, ranges, uniformity, values, writer
        self._warp, self._guesses = writer.warp, Guesses(graph, uniformity)
        self._prefetched: set[object] = set()
        self._order = {name: place for place, name in enumerate(graph.definitions)}
        self._lane_offsets, self._trails = LaneOffsets(graph, ranges, uniformity, writer.warp.row), 0

    def of(self, pointer: Value) -> Address:
        return addresses.classify(self._ranges.sum(pointer), self._graph, self._uniformity)

    def likely(self, address: Address) -> Guess | None:
        """With its stride in bytes."""
        guesses = [(guess, count) for value, count in address.whole.terms.items() if (guess := self._guesses[value])]
        if len(guesses) < len(address.whole.terms):
            return None
        period = min([self._warp.row, *(guess.period for guess, _ in guesses)])
        return Guess(sum(guess.stride * count for guess, count in guesses), period)

    def as_rows(self, address: Address, size: int) -> tuple[Address, list[str]] | None:
        """The address as rows of adjacent items, and the conditions under which it is that."""
        if address.form == ROWS:
            return (address, []) if address.pitch == size else None
        if (likely := self.likely(address)) is None or likely.stride != size:
            return None
        rows = Address(ROWS, address.whole, address.fixed, address.stride, self._warp.rows > 1)
        conditions = []
        for term, count in address.whole.terms.items():
            if term in address.fixed.terms:
                continue
            widened, stride = self._graph.widened(term), (self._guesses[term] or Guess()).stride
            if widened and not rows.subscript:
                index, holds = self._suppose(widened[0], stride)
                rows = rows._replace(subscript=index, scale=count, signed=widened[1], step=stride)
            else:
                index, holds = self._suppose(term, stride)
                rows = rows._replace(fixed=rows.fixed.plus(Sum({index: count})), stride=rows.stride + count * stride)
            conditions.append(holds)
        return (rows, conditions) if abs(rows.step) < 1 << 20 else None

    def offsets(self, address: Address) -> tuple[int, ...] | None:
        """The bytes from each row's first lane to its others, if they are constants."""
        if address.form == ROWS:
            return address.lane_offsets(self._warp.row)
        total, has_subscript = [0] * self._warp.row, False
        for term, count in address.whole.terms.items():
            if (
                (own := self._lane_offsets[term]) is None
                and not has_subscript
                and (widened := self._graph.widened(term))
            ):
                own, has_subscript = self._lane_offsets[widened[0]], True
            if own is None:
                return None
            total = [before + count * offset for before, offset in zip(total, own, strict=True)]
        return tuple(total) if max(map(abs, total)) < 1 << 31 else None

    def with_offsets(self, address: Address) -> Address:
        """As rows, if it has `offsets`."""
        if address.form == ROWS:
            return address
        rows = Address(ROWS, address.whole, address.fixed, by_row=address.by_row, offsets=self.offsets(address) or ())
        for term, count in address.whole.terms.items():
            if term in address.fixed.terms:
                continue
            value, signed = (not self._lane_offsets[term] and self._graph.widened(term)) or (term, False)
            firsts, stand_in = self._values.first_lanes(value), Value(value.type, ir.fresh())
            by_row = len(set(firsts)) > 1
            self._uniformity.assume(stand_in, Shape(0, by_row))
            self._values.define(stand_in, firsts if by_row else firsts[:1])
            rows = rows._replace(by_row=rows.by_row or by_row)
            if value == term:
                rows = rows._replace(fixed=rows.fixed.plus(Sum({stand_in: count})))
                continue
            own = self._lane_offsets[value] or (0,)
            rows = rows._replace(subscript=stand_in, scale=count, signed=signed, reach=(min(own), max(own)))
        return rows

    def rebased(self, rows: Address) -> Address:
        """One row, from the subscript of its first running lane: an idle one's may have wrapped around."""
        out = self._out
        first, zeros = (out.pure(f"call i64 @llvm.{name}(i64 {out.mask}, i1 true)") for name in ("cttz", "ctlz"))
        rows = rows._replace(running=(first, out.pure(f"xor i64 {zeros}, 63")))
        if not rows.subscript:
            return rows
        steps = out.pure(f"mul i32 {out.pure(f'trunc i64 {first} to i32')}, {rows.step}")
        index, back = Value("i32", ir.fresh()), Value("i64", ir.fresh())
        for stand_in, scalar in (
            (index, out.pure(f"add i32 {self._values.scalar(rows.subscript)}, {steps}")),
            (back, first),
        ):
            self._uniformity.assume(stand_in, Shape())
            self._values.define(stand_in, [scalar])
        return rows._replace(subscript=index, fixed=rows.fixed.plus(Sum({back: -rows.scale * rows.step})))

    def _suppose(self, value: Value, stride: int) -> tuple[Value, str]:
        """A value that goes on from each row's first lane with this stride, and whether the running lanes agree."""
        out, warp, whole = self._out, self._warp, self._out.wide(value.type)
        vector, stand_in = out.pure(f"freeze {whole} {self._values.vector(value)}"), Value(value.type, ir.fresh())
        self._uniformity.assume(stand_in, Shape(stride, warp.rows > 1))
        firsts = range(0, warp.width, warp.row)
        self._values.define(stand_in, [out.pure(f"extractelement {whole} {vector}, i32 {lane}") for lane in firsts])
        differing = out.to_bits(out.pure(f"icmp ne {whole} {vector}, {self._values.vector(stand_in)}"))
        return stand_in, out.pure(f"icmp eq i64 {out.pure(f'and i64 {differing}, {out.mask}')}, 0")

    def prefetch(self, address: Address) -> None:
        """A processor follows neither a tile's many rows nor a walk into the next page. This goes by the last step."""
        out, loop = self._out, self._values.node.loop
        is_own = any(addresses.origin(address.whole, self._graph, op) for op in ("shared", "private"))
        is_inner = loop and not any(node.barrier for node in loop.nodes)
        is_line = self._warp.block[0] == self._warp.threads
        if is_own or (is_inner and not (is_line and loop and not loop.outer)) or self._trails == TRAILS:
            return
        record = (self._values.node, frozenset(address.whole.terms.items()), address.whole.constant // 64)
        if record in self._prefetched:
            return
        self._prefetched.add(record)
        starts = self.starts(address)
        trail = out.get(f"getelementptr [{TRAILS} x i64], ptr %trails, i64 {out.own('warp')}, i64 {self._trails}")
        self._trails += 1
        step = out.get(f"sub i64 {starts[0]}, {out.get(f'load i64, ptr {trail}')}")
        out.do(f"store i64 {starts[0]}, ptr {trail}")
        is_near, step = out.get(f"icmp ult i64 {step}, {_PAGE}"), out.get(f"mul i64 {step}, {_TILES_AHEAD}")
        if is_inner:  # A loop that leaps leaves the next warp to go on where it was.
            step = out.get(f"select i1 {is_near}, i64 {step}, i64 {2 * address.pitch * self._warp.row}")
        for start in starts:
            for line in range(0, max(address.pitch * self._warp.row, 1), 64):
                ahead = out.get(f"inttoptr i64 {out.get(f'add i64 {start}, {step}')} to ptr")
                ahead = out.get(f"getelementptr i8, ptr {ahead}, i64 {line}")
                out.do(f"call void @llvm.prefetch(ptr {ahead}, i32 0, i32 3, i32 1)")

    def bases(self, total: Sum, each: bool = False) -> list[str]:
        """The earliest terms are added first, so LLVM can take those out of a loop."""
        out = self._out
        each = each or any(self._uniformity[value].by_row for value in total.terms)
        sums = ["0"] * (self._warp.rows if each else 1)
        for value in sorted(total.terms, key=lambda term: self._order.get(term.text, -1)):
            count, rows = total.terms[value], self._values.rows(value, each)
            rows = rows if count == 1 else [out.pure(f"mul i64 {row}, {count}") for row in rows]
            sums = [
                new if old == "0" else out.pure(f"add i64 {old}, {new}") for old, new in zip(sums, rows, strict=True)
            ]
        return [out.pure(f"add i64 {row}, {total.constant}") for row in sums] if total.constant else sums

    def starts(self, address: Address) -> list[str]:
        """The address in each row's first lane."""
        out, starts = self._out, self.bases(address.fixed, address.by_row)
        if address.subscript:
            for row, base in enumerate(self._values.rows(address.subscript, address.by_row)):
                wide = out.pure(f"{'sext' if address.signed else 'zext'} i32 {base} to i64")
                starts[row] = out.pure(f"add i64 {starts[row]}, {out.pure(f'mul i64 {wide}, {address.scale}')}")
        return starts

    def pointers(self, address: Address) -> list[str]:
        return ["ptr " + self._out.pure(f"inttoptr i64 {start} to ptr") for start in self.starts(address)]

    def unwrapped(self, address: Address) -> list[str]:
        if not address.subscript:
            return []
        span, lowest = address.step * (self._warp.row - 1), -(1 << 31) * address.signed
        least, most = address.reach if address.offsets else sorted((0, span))
        tests = [("le", lowest + (1 << 32) - 1 - most)] * (most > 0) + [("ge", lowest - least)] * (least < 0)
        return [
            self._out.pure(f"icmp {'s' if address.signed else 'u'}{test} i32 {base}, {limit}")
            for base in self._values.rows(address.subscript)
            for test, limit in tests
        ]

    def spread(self, total: Sum) -> str:
        """A sum as a vector."""
        out, type = self._out, self._out.wide("i64")
        uniform = {value: count for value, count in total.terms.items() if self._uniformity[value].uniform}
        vector = out.splat("i64", self.bases(Sum(uniform, total.constant))[0])
        for value in (value for value in total.terms if value not in uniform):
            term = out.pure(f"mul {type} {self._values.vector(value)}, splat (i64 {total.terms[value]})")
            vector = out.pure(f"add {type} {vector}, {term}")
        return vector
