"""The loops around a kernel's code: a pass from each barrier to the next, in which each warp has a turn.

Cut at its barriers, the code falls into regions. Each has a loop over the warps to itself, out of which LLVM takes
what they have in common.
"""

from __future__ import annotations

from nbgpu.engine import abi
from nbgpu.engine.ir import Instruction
from nbgpu.engine.ir.layout import round_up
from nbgpu.engine.lower.lanes import counters, hazards
from nbgpu.engine.lower.lanes.flow import COLLECTIVE, SERVICES, FlowGraph, FlowNode
from nbgpu.engine.lower.lanes.uniformity import Uniformity
from nbgpu.engine.lower.lanes.value_storage import ValueStorage
from nbgpu.engine.lower.lanes.values import Values
from nbgpu.engine.lower.lanes.writer import TEAM, TEAM_BYTES, Writer, listed


def _may_interleave_blocks(graph: FlowGraph) -> bool:
    """Whether a block's warps have nothing to do with each other, and are sure to end soon."""
    counted = counters.ranges(graph)
    is_short = all(any(phi.name in counted for phi in loop.header.phis) for loop in graph.loops)
    is_alone = not any(instruction.op in (*COLLECTIVE, *SERVICES, "shared", "region") for _, instruction in graph)
    return is_short and is_alone and not any(node.barrier for node in graph.nodes)


class Turns:
    """A parked warp's `resume` has the number of its barrier, and in its upper half that of the pass to come."""

    def __init__(
        self, graph: FlowGraph, uniformity: Uniformity, storage: ValueStorage, values: Values, writer: Writer
    ) -> None:
        self._graph, self._storage, self._values, self._out, self._warp = graph, storage, values, writer, writer.warp
        self._barriers = [node for node in graph.nodes if node.barrier]
        self._sites = list(dict.fromkeys(hazards.site(node.barrier) for node in graph.nodes if node.barrier))
        self._displaces = any(uniformity.waiting[node] for node in self._barriers)
        self._cooperates = any(instruction.op in COLLECTIVE for _, instruction in graph)
        used = graph.used()
        self._counts_votes = any(instruction.op == "votes" and instruction.name in used for _, instruction in graph)
        self._regions = sorted({node.region for node in graph.nodes})
        self.takes_strips = _may_interleave_blocks(graph)
        self._keeps_tiles = False
        values.block_x = "%block.x" * self.takes_strips

    def label(self, node: FlowNode | None) -> str:
        return f"%block{node.index}" if node else self._out.own("next")

    def open(self, keeps_tiles: bool) -> int:
        """Gives the bytes that it takes on the stack. Accesses that are not by rows gain by a tile's nearness."""
        self._keeps_tiles = keeps_tiles or self._warp.block[0] == self._warp.threads
        out, warp = self._out, self._warp
        variables, frame = self._storage.place()
        private, frames = round_up(self._values.private_bytes, 64), warp.warps if self._barriers else 1
        out.start("%entry")
        for name, size in (("team", TEAM_BYTES), ("frames", frames * frame), ("privates", frames * private)):
            out.do(f"%{name} = alloca [{size} x i8], align 64")
        masks = (f"%mask{node.index}" for node in self._graph.nodes)
        counters = (f"{name} = alloca i64" for name in (*masks, "%seen", "%votes", "%voted", "%awaited", "%left"))
        for row in (*variables, *out.variables, *counters):
            out.do(row)
        for name, offset in TEAM.items():
            out.do(f"%{name} = getelementptr i8, ptr %team, i64 {offset}")
        end = out.get(f"load ptr, ptr {out.get(f'getelementptr i8, ptr %b, i64 {abi.Block.end.offset}')}")
        out.do(f"store ptr {end}, ptr {out.get(f'getelementptr i8, ptr %b, i64 {abi.Block.unstarted.offset}')}")
        out.do("store ptr %b, ptr %block")
        for name in ("failed", "displaced", "votes", "passes", "round", "ragged"):
            out.do(f"store i64 0, ptr %{name}")
        out.do(f"store i64 {warp.block[0]}, ptr %pitch")
        out.do(f"store i64 {1 << self._graph.nodes[0].region}, ptr %awaited")
        if self._barriers:
            out.do(f"store <{warp.warps} x i64> {listed('i64', warp.masks)}, ptr %parked, align 8")
            out.do(f"store <{warp.warps} x i64> zeroinitializer, ptr %resume, align 8")
        if self.takes_strips:
            out.do(f"%strip = load i64, ptr {out.get(f'getelementptr i8, ptr %b, i64 {abi.Block.strip.offset}')}")
            out.do(f"%strip.x = load i32, ptr {out.get(f'getelementptr i8, ptr %b, i64 {abi.Block.index.offset}')}")
        self._open_pass()
        for out.region in self._regions:
            self._open_turn(frame, private)
        return TEAM_BYTES + frames * (frame + private) + out.variable_bytes

    def _open_pass(self) -> None:
        """`%awaited` has a bit for each region before which a warp is parked. There is seldom more than one."""
        out = self._out
        out.jump("%pass")
        out.start("%pass")
        passes = out.get("load i64, ptr %passes")
        out.do(f"%stamp = shl i64 {passes}, 32")
        out.do(f"store i64 {out.get(f'add i64 {passes}, 1')}, ptr %passes")
        for source, target in (("%votes", "%voted"), ("%awaited", "%left")):
            out.do(f"store i64 {out.get(f'load i64, ptr {source}')}, ptr {target}")
            out.do(f"store i64 0, ptr {source}")
        out.do("store i64 0, ptr %seen")
        out.jump("%choose")
        out.start("%choose")
        left = out.get("load i64, ptr %left")
        out.do(f"store i64 {out.get(f'and i64 {left}, ' + out.get(f'add i64 {left}, -1'))}, ptr %left")
        first, *others = self._regions
        cases = " ".join(f"i64 {region}, label %turns.{region}" for region in others)
        out.do(f"switch i64 {out.get(f'call i64 @llvm.cttz(i64 {left}, i1 true)')}, label %turns.{first} [{cases}]")

    def _open_loops(self) -> None:
        """In a strip of tiles, one warp goes through all blocks before the next does, and so uses memory in order."""
        out, own = self._out, self._out.own
        out.start(own("turns"))
        for name, _ in self._loops():
            before = out.label
            out.jump(own(f"{name}.start"))
            out.start(own(f"{name}.start"))
            out.do(f"{own(name)} = phi i64 [0, {before}], [{own(f'{name}.following')}, {own(f'{name}.end')}]")
        if self.takes_strips:
            place = out.get(f"trunc nuw nsw i64 {own('place')} to i32")
            out.do(f"%block.x = add nuw nsw i32 %strip.x, {place}")

    def _loops(self) -> list[tuple[str, str]]:
        """Outermost first, each with its count."""
        warps = "warp", str(self._warp.warps)
        if not self.takes_strips:
            return [warps]
        return [("place", "%strip"), warps] if self._keeps_tiles else [warps, ("place", "%strip")]

    def _open_turn(self, frame: int, private: int) -> None:
        out, warp, own = self._out, self._warp, self._out.own
        self._open_loops()
        out.do(f"{own('first')} = mul nuw nsw i64 {own('warp')}, {warp.width}")
        out.do(f"{own('thread')} = trunc nuw nsw i64 {own('first')} to i32")
        out.do(f"store i64 {own('first')}, ptr %first")
        number = own("warp") if self._barriers else "0"
        out.do(f"{own('frame')} = getelementptr [{frame} x i8], ptr %frames, i64 {number}")
        arrays = out.get(f"getelementptr [{private} x i8], ptr %privates, i64 {number}")
        out.do(f"{own('private')} = ptrtoint ptr {arrays} to i64")
        masks = (f"store i64 0, ptr %mask{node.index}" for node in self._graph.nodes if node.region == out.region)
        for row in (*self._storage.turns[out.region], *masks):
            out.do(row)
        if self._barriers:
            self._resume()
        else:
            self._begin(self._graph.nodes[0], self._first_mask())

    def _first_mask(self) -> str:
        out, (*others, last), warp = self._out, self._warp.masks, self._out.own("warp")
        if len(set(others)) > 1:
            return out.get(
                f"load i64, ptr {out.get(f'getelementptr i64, ptr {out.constant(self._warp.masks)}, i64 {warp}')}"
            )
        is_last = out.get(f"icmp eq i64 {warp}, {len(others)}")
        return out.get(f"select i1 {is_last}, i64 {last}, i64 {(*others, last)[0]}")

    def _resume(self) -> None:
        out, own = self._out, self._out.own
        for name in ("parked", "resume"):
            out.do(f"{own(name)} = getelementptr i64, ptr %{name}, i64 {own('warp')}")
        places = enumerate([self._graph.nodes[0], *(node.successors[0] for node in self._barriers)])
        starts = {number: node for number, node in places if node.region == out.region}
        cases = " ".join(f"i64 {number}, label %start{number}" for number in starts)
        resume = out.get(f"load i64, ptr {own('resume')}")
        out.do(f"switch i64 {out.get(f'sub i64 {resume}, %stamp')}, label {own('next')} [{cases}]")
        for number, node in starts.items():
            out.start(f"%start{number}")
            mask = out.get(f"load i64, ptr {own('parked')}")
            out.do(f"store i64 0, ptr {own('parked')}")
            self._begin(node, mask)

    def _begin(self, node: FlowNode, mask: str) -> None:
        out = self._out
        if self._cooperates:
            out.do("store i64 0, ptr %round")
            out.do("store i64 0, ptr %ragged")
            sound = out.get(f"icmp eq i64 {out.get('load i64, ptr %failed')}, 0")
            out.do(f"store i64 {out.get(f'select i1 {sound}, i64 {mask}, i64 0')}, ptr %level")
        out.do(f"store i64 {mask}, ptr %mask{node.index}")
        out.jump(self.label(node))

    def park(self, node: FlowNode, barrier: Instruction) -> None:
        out, own = self._out, self._out.own
        if self._counts_votes:
            self._count_votes(barrier)
        if self._displaces:
            parked = out.get(f"load i64, ptr {own('parked')}")
            with out.unless(out.get(f"icmp eq i64 {parked}, 0")):
                out.helper("void", "displace", "ptr %team", f"i64 {own('warp')}", attributes="cold")
        for name, bit in (("%seen", self._sites.index(hazards.site(barrier))), ("%awaited", node.successors[0].region)):
            old = out.get(f"load i64, ptr {name}")
            out.do(f"store i64 {out.get(f'or i64 {old}, {1 << bit}')}, ptr {name}")
        out.do(f"store i64 {out.mask}, ptr {own('parked')}")
        resume = out.get(f"add i64 %stamp, {(1 << 32) + self._barriers.index(node) + 1}")
        out.do(f"store i64 {resume}, ptr {own('resume')}")
        out.jump(out.skip)

    def _count_votes(self, barrier: Instruction) -> None:
        out, votes = self._out, self._values.vector(barrier.args[0])
        yes = out.to_bits(out.get(f"icmp ne {out.wide('i32')} {votes}, zeroinitializer"))
        for lanes, shift in ((out.get(f"and i64 {out.mask}, {yes}"), 0), (out.mask, 32)):
            count = out.get(f"shl i64 {out.get(f'call i64 @llvm.ctpop(i64 {lanes})')}, {shift}")
            before = out.get("load i64, ptr %votes")
            out.do(f"store i64 {out.get(f'add i64 {before}, {count}')}, ptr %votes")

    def close(self) -> None:
        """`%seen` has a bit for each barrier that lanes have come to."""
        out, warp, own = self._out, self._warp, self._out.own
        for out.region in self._regions:
            out.start(own("next"))
            if self.takes_strips:
                with out.unless(out.get(f"icmp eq i64 {out.get('load i64, ptr %failed')}, 0")):
                    out.helper("void", "settle_in_strip", "ptr %team", f"i64 {own('place')}", attributes="cold")
            for name, count in reversed(self._loops()):
                out.jump(own(f"{name}.end"))
                out.start(own(f"{name}.end"))
                out.do(f"{own(f'{name}.following')} = add nuw nsw i64 {own(name)}, 1")
                goes_on = out.get(f"icmp ult i64 {own(f'{name}.following')}, {count}")
                out.branch(goes_on, own(f"{name}.start"), label := out.name())
                out.start(label)
            out.jump("%turned")
        out.start("%turned")
        out.branch(out.get(f"icmp eq i64 {out.get('load i64, ptr %left')}, 0"), "%passed", "%choose", likely=True)
        out.start("%passed")
        seen = out.get("load i64, ptr %seen")
        several = out.get(f"and i64 {seen}, {out.get(f'add i64 {seen}, -1')}")
        trouble = out.get(f"or i64 {several}, {out.get('load i64, ptr %failed')}")
        if len(self._sites) > 1:
            parted = out.get(f"load i64, ptr {out.get(f'getelementptr i8, ptr %b, i64 {abi.Block.parted.offset}')}")
            trouble = out.get(f"or i64 {trouble}, {parted}")
        out.branch(out.get(f"icmp eq i64 {trouble}, 0"), "%sound", "%trouble", likely=True)
        out.start("%sound")
        out.branch(out.get(f"icmp eq i64 {seen}, 0"), "%done", "%pass")
        out.start("%trouble")
        places = out.constant([0, *(int(node.barrier.args[1].text) for node in self._barriers if node.barrier)])
        sizes = f"i64 {warp.width}", f"i64 {warp.warps}"
        may_pass = out.helper("i64", "settle", "ptr %team", f"ptr {places}", *sizes, attributes="cold")
        out.branch(out.get(f"icmp ne i64 {may_pass}, 0"), "%sound", "%done")
        out.start("%done")
        out.do("ret void")
