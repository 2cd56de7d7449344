"""Writes the function that runs a block: each warp in turn, from one barrier to the next.

Lanes that take a branch are added to the target's mask, and the earliest block that has lanes runs next.
"""

from __future__ import annotations

from collections import defaultdict

from nbgpu.engine import abi
from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.ir.layout import round_up
from nbgpu.engine.lower.lanes import hazards
from nbgpu.engine.lower.lanes.atomic_privatization import PrivatizedAtomics
from nbgpu.engine.lower.lanes.collectives import Collectives
from nbgpu.engine.lower.lanes.flow import ACCESSES, COLLECTIVE, EFFECTS, SERVICES, Edge, FlowGraph, FlowNode
from nbgpu.engine.lower.lanes.memory import VectorMemory
from nbgpu.engine.lower.lanes.patterns import Patterns
from nbgpu.engine.lower.lanes.ranges import Ranges
from nbgpu.engine.lower.lanes.target import Warp
from nbgpu.engine.lower.lanes.uniformity import Uniformity
from nbgpu.engine.lower.lanes.value_storage import ValueStorage
from nbgpu.engine.lower.lanes.values import Values
from nbgpu.engine.lower.lanes.writer import TEAM, TEAM_BYTES, Writer, listed


class VectorFunction:
    def __init__(
        self, graph: FlowGraph, ranges: Ranges, uniformity: Uniformity, warp: Warp, privatized: PrivatizedAtomics
    ) -> None:
        self._graph, self._uniformity, self._warp = graph, uniformity, warp
        self._out = out = Writer(warp)
        self._storage = ValueStorage(graph, uniformity, warp)
        self._values = Values(graph, uniformity, self._storage, out)
        self.patterns = patterns = Patterns(graph, ranges, uniformity, self._values, out)
        self._memory = VectorMemory(graph, ranges, uniformity, self._values, patterns, out)
        self._collectives = Collectives(graph, uniformity, self._values, patterns, out, privatized)
        self._barriers = [node for node in graph.nodes if node.barrier]
        self._sites = list(dict.fromkeys(hazards.site(node.barrier) for node in graph.nodes if node.barrier))
        self._displaces = any(uniformity.waiting[node] for node in self._barriers)
        self._awaited = {edge.target for edges in uniformity.waiting.values() for edge in edges}
        self._may_be_empty = self._awaited.union(*(node.successors for node in graph.nodes if uniformity.splits(node)))
        self._unset = self._plan_unsetting()
        self.stack_bytes = 0

    def write(self, header: str) -> str:
        out, bodies = self._out, []
        for node in reversed(self._graph.nodes):
            out.rows = []
            self._block(node)
            bodies.append(out.rows)
        out.rows, out.known = [], {}
        self._open()
        for rows in reversed(bodies):
            out.rows += rows
        self._close()
        self.stack_bytes += 16 * self._warp.width * len(out.rows)  # More than all spills could take.
        return "\n".join([*out.declarations.values(), f"{header} {{", *out.rows, "}"])

    def _plan_unsetting(self) -> dict[FlowNode, list[Value]]:
        """Where each variable that is set a few lanes at a time has no value yet, or LLVM would keep its last."""
        graph, plan = self._graph, defaultdict(list)
        for name, loop in graph.results.items():
            plan[loop.header.dominator or graph.nodes[0]].append(graph.definitions[name].value)
        for node in (node for node in graph.nodes if node in self._awaited):
            above = node.dominator
            while above and above.loop and node not in above.loop.nodes:
                above = above.dominator
            plan[above or graph.nodes[0]] += [phi.value for phi in node.phis]
        return plan

    # The loop over the warps.

    def _open(self) -> None:
        out, warp, nodes = self._out, self._warp, self._graph.nodes
        variables, turn, frame = self._storage.place()
        private, frames = round_up(self._values.private_bytes, 64), warp.warps if self._barriers else 1
        self.stack_bytes = TEAM_BYTES + frames * (frame + private)
        out.start("%entry")
        for name, size in (("team", TEAM_BYTES), ("frames", frames * frame), ("privates", frames * private)):
            out.do(f"%{name} = alloca [{size} x i8], align 64")
        counters = [*(f"%mask{node.index}" for node in nodes), "%seen", "%votes", "%voted"]
        for row in [*variables, *(f"{name} = alloca i64" for name in counters)]:
            out.do(row)
        for name, offset in TEAM.items():
            out.do(f"%{name} = getelementptr i8, ptr %team, i64 {offset}")
        end = out.get(f"load ptr, ptr {out.get(f'getelementptr i8, ptr %b, i64 {abi.Block.end.offset}')}")
        out.do(f"store ptr {end}, ptr {out.get(f'getelementptr i8, ptr %b, i64 {abi.Block.unstarted.offset}')}")
        for row in ("ptr %b, ptr %block", "i64 0, ptr %failed", "i64 0, ptr %displaced", "i64 0, ptr %votes"):
            out.do(f"store {row}")
        last = (1 << warp.threads - (warp.warps - 1) * warp.width) - 1
        if self._barriers:
            masks = listed("i64", [warp.full] * (warp.warps - 1) + [last])
            out.do(f"store <{warp.warps} x i64> {masks}, ptr %parked, align 8")
            out.do(f"store <{warp.warps} x i64> zeroinitializer, ptr %resume, align 8")
        out.do("store i64 0, ptr %passes")
        out.jump("%pass")
        out.start("%pass")
        passes = out.get("load i64, ptr %passes")
        out.do(f"store i64 {out.get(f'add i64 {passes}, 1')}, ptr %passes")
        out.do(f"store i64 {out.get('load i64, ptr %votes')}, ptr %voted")
        out.do("store i64 0, ptr %votes")
        out.do("store i64 0, ptr %seen")
        out.jump("%turn")
        out.start("%turn")
        out.do("%warp = phi i64 [0, %pass], [%warp.next, %next]")
        out.do(f"%thread.wide = mul nuw nsw i64 %warp, {warp.width}")
        out.do("%thread = trunc nuw nsw i64 %thread.wide to i32")
        out.do("store i64 %thread.wide, ptr %first")
        own = "%warp" if self._barriers else "0"
        out.do(f"%frame = getelementptr [{frame} x i8], ptr %frames, i64 {own}")
        out.do(f"%private = ptrtoint ptr {out.get(f'getelementptr [{private} x i8], ptr %privates, i64 {own}')} to i64")
        for row in [*turn, *(f"store i64 0, ptr %mask{node.index}" for node in nodes)]:
            out.do(row)
        self._dispatch(last)

    def _dispatch(self, last_mask: int) -> None:
        out, warp = self._out, self._warp
        if self._barriers:
            out.do("%own.parked = getelementptr i64, ptr %parked, i64 %warp")
            out.do("%own.resume = getelementptr i64, ptr %resume, i64 %warp")
            mask = out.get("load i64, ptr %own.parked")
            out.do("store i64 0, ptr %own.parked")
        else:
            mask = out.get(
                f"select i1 {out.get(f'icmp eq i64 %warp, {warp.warps - 1}')}, i64 {last_mask}, i64 {warp.full}"
            )
        out.do("store i64 0, ptr %round")
        out.do("store i64 0, ptr %ragged")
        if any(instruction.op in COLLECTIVE for _, instruction in self._graph):
            sound = out.get(f"icmp eq i64 {out.get('load i64, ptr %failed')}, 0")
            out.do(f"store i64 {out.get(f'select i1 {sound}, i64 {mask}, i64 0')}, ptr %level")
        out.skip = "%next"
        out.keep_lanes(mask)
        places = [self._graph.nodes[0], *(node.successors[0] for node in self._barriers)]
        cases = " ".join(f"i64 {number}, label %resume{number}" for number in range(1, len(places)))
        out.do(f"switch i64 {out.get('load i64, ptr %own.resume') if self._barriers else 0}, label %resume0 [{cases}]")
        for number, node in enumerate(places):
            out.start(f"%resume{number}")
            out.do(f"store i64 {mask}, ptr %mask{node.index}")
            out.jump(self._label(node))

    def _close(self) -> None:
        """`%seen` has a bit for each barrier that lanes have come to."""
        out, warp = self._out, self._warp
        out.start("%next")
        out.do("%warp.next = add nuw nsw i64 %warp, 1")
        out.branch(out.get(f"icmp ult i64 %warp.next, {warp.warps}"), "%turn", "%passed")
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
        may_pass = out.helper("i64", "settle", "ptr %team", f"ptr {places}", f"i64 {warp.width}", attributes="cold")
        out.branch(out.get(f"icmp ne i64 {may_pass}, 0"), "%sound", "%done")
        out.start("%done")
        out.do("ret void")

    # One block of the kernel.

    def _label(self, node: FlowNode | None) -> str:
        return f"%block{node.index}" if node else "%next"

    def _block(self, node: FlowNode) -> None:
        out, values = self._out, self._values
        values.enter(node)
        self._memory.enter()
        out.start(self._label(node))
        out.skip, out.mask = (
            self._label(self._uniformity.after(node, [])[0]),
            out.get(f"load i64, ptr %mask{node.index}"),
        )
        if node in self._may_be_empty:
            out.do(f"store i64 0, ptr %mask{node.index}")
            out.branch(out.get(f"icmp ne i64 {out.mask}, 0"), label := out.name(), out.skip)
            out.start(label)
        for value in self._unset.get(node, ()):
            self._put(value, ["undef"] * len(self._storage[value].places))
        self._tell_progress(node)
        needed, check = self._needed(node), None
        for instruction in node.body:
            if instruction.op == "check" and self._memory.cannot_fail(instruction):
                continue
            if instruction.op in EFFECTS:
                if check and not self._memory.goes_with(check, instruction):
                    self._memory.check(check)
                    check = None
                self._effect(instruction, check)
                check = instruction if instruction.op == "check" else None
            elif instruction.op == "region" or (instruction.name in needed and instruction.type != "i1"):
                values.at_home(instruction.value, instruction.value)
            if instruction.name in self._storage:
                self._put(instruction.value, values.at_home(instruction.value, instruction.value))
        if check:
            self._memory.check(check)
        self._leave(node)

    def _tell_progress(self, node: FlowNode) -> None:
        """Before a loop if it follows at once, and else on each pass: another loop may run in between."""
        out = self._out
        for loop in (loop for loop in self._graph.loops if loop.place):
            before = self._graph.nodes[loop.header.index - 1]
            is_only_way = all(edge.source in (before, loop.latch) for edge in loop.header.sources)
            if node is (before if is_only_way else loop.header):
                record = out.get(
                    f"load ptr, ptr {out.get(f'getelementptr i8, ptr %b, i64 {abi.Block.progress.offset}')}"
                )
                for value, field in zip(loop.place, (abi.Progress.where, abi.Progress.outer), strict=True):
                    out.do(
                        f"store volatile {value}, ptr {out.get(f'getelementptr i8, ptr {record}, i64 {field.offset}')}"
                    )

    def _needed(self, node: FlowNode) -> set[str]:
        """What is worked out where it stands. The rest, mostly parts of addresses, waits until it is asked for."""
        needed = {value.text for edge in node.targets for value in edge.writes.values()}
        needed.update(value.text for value in [node.condition] if value)
        for instruction in reversed(node.body):
            if instruction.op in EFFECTS or instruction.name in needed or instruction.name in self._storage:
                needed.update(text for _, text in instruction.args[instruction.op in ACCESSES :])
        return needed

    def _effect(self, instruction: Instruction, check: Instruction | None) -> None:
        if instruction.op in ("load", "store"):
            (self._memory.load if instruction.op == "load" else self._memory.store)(instruction, check)
        elif instruction.op == "record":
            self._memory.store_record(instruction)
        elif instruction.op == "fail":
            self._memory.fail(instruction)
        elif instruction.op in COLLECTIVE:
            self._collectives.meet(instruction)
        elif instruction.op == "word":
            self._collectives.fetch_word(instruction)
        elif instruction.op in ("atomicrmw", "cmpxchg"):
            self._collectives.atomic(instruction)
        elif instruction.op == "copy":
            self._collectives.copy(instruction)
        elif instruction.op in SERVICES:
            self._collectives.serve(instruction)
        elif instruction.op == "fence":
            self._out.do(f"fence {instruction.flags}")
        elif instruction.op == "votes":
            self._values.define(instruction.value, [self._out.get("load i64, ptr %voted")])

    def _put(self, variable: Value, parts: list[str]) -> None:
        home = self._storage[variable]
        for part, place in zip(parts, home.places, strict=True):
            self._out.do(f"store {home.type} {part}, ptr {place}, align {home.alignment}")

    def _leave(self, node: FlowNode) -> None:
        out, uniformity = self._out, self._uniformity
        if node.barrier:
            self._park(node, node.barrier)
        elif node.condition is None:
            self._take(node.targets[0], out.mask)
            out.jump(self._label(uniformity.after(node, node.targets)[0]))
        elif uniformity.splits(node):
            taken = out.get(f"and i64 {out.mask}, {self._values.bits(node.condition)}")
            for edge, mask in zip(node.targets, (taken, out.get(f"xor i64 {out.mask}, {taken}")), strict=True):
                if edge.writes and node.loop and edge.target not in node.loop.nodes:
                    with out.unless(out.get(f"icmp eq i64 {mask}, 0"), likely=False):
                        self._take(edge, mask)
                else:
                    self._take(edge, mask)
            out.jump(self._label(uniformity.after(node, node.targets)[0]))
        else:
            out.branch(self._values.scalar(node.condition), *(labels := (out.name(), out.name())))
            for edge, label in zip(node.targets, labels, strict=True):
                with out.aside():
                    out.start(label)
                    self._take(edge, out.mask)
                    out.jump(self._label(uniformity.after(node, [edge])[0]))

    def _take(self, edge: Edge, mask: str) -> None:
        """All values are read before any is set, since one phi may feed another."""
        out, updates = self._out, []
        for name, value in edge.writes.items():
            variable = Value(value.type, name)
            parts, home = self._values.at_home(value, variable), self._storage[variable]
            if self._uniformity.blends(edge, name):
                old = out.get(f"load {home.type}, ptr {home.places[0]}, align {home.alignment}")
                if value.type == "i1":
                    kept = out.get(f"and i64 {out.get(f'freeze i64 {old}')}, {out.get(f'xor i64 {mask}, -1')}")
                    parts = [out.get(f"or i64 {kept}, {out.get(f'and i64 {parts[0]}, {mask}')}")]
                else:
                    lanes = f"{out.wide('i1')} {out.from_bits(mask)}"
                    parts = [out.get(f"select {lanes}, {home.type} {parts[0]}, {home.type} {old}")]
            updates.append((variable, parts))
        for update in updates:
            self._put(*update)
        if edge.target:
            place = f"ptr %mask{edge.target.index}"
            if self._uniformity.is_awaited(edge):
                mask = out.get(f"or i64 {mask}, {out.get(f'load i64, {place}')}")
            out.do(f"store i64 {mask}, {place}")

    def _park(self, node: FlowNode, barrier: Instruction) -> None:
        out, vote = self._out, barrier.args[0]
        yes = "0"
        if vote.text != "0":
            yes = out.to_bits(out.get(f"icmp ne {out.wide('i32')} {self._values.vector(vote)}, zeroinitializer"))
        for lanes, shift in ((out.get(f"and i64 {out.mask}, {yes}"), 0), (out.mask, 32)):
            count = out.get(f"shl i64 {out.get(f'call i64 @llvm.ctpop(i64 {lanes})')}, {shift}")
            votes = out.get("load i64, ptr %votes")
            out.do(f"store i64 {out.get(f'add i64 {votes}, {count}')}, ptr %votes")
        if self._displaces:
            with out.unless(out.get(f"icmp eq i64 {out.get('load i64, ptr %own.parked')}, 0")):
                out.helper("void", "displace", "ptr %team", "i64 %warp", attributes="cold")
        seen = out.get("load i64, ptr %seen")
        out.do(f"store i64 {out.get(f'or i64 {seen}, {1 << self._sites.index(hazards.site(barrier))}')}, ptr %seen")
        out.do(f"store i64 {out.mask}, ptr %own.parked")
        out.do(f"store i64 {self._barriers.index(node) + 1}, ptr %own.resume")
        out.jump(out.skip)
