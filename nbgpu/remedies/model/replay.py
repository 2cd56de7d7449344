"""Runs a kernel's statements on the model: all threads in step, each branch under a mask."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from nbgpu.remedies.model import arithmetic
from nbgpu.remedies.model.arithmetic import Numbers
from nbgpu.remedies.model.evaluation import Evaluator, TooLong, converted, merged
from nbgpu.remedies.model.trace import Frame, Guard, Launch, Mask, Memory, Point, Pointer, Space, Trace, Value, Variable
from nbgpu.remedies.model.tree import Code, Function, Node, Unreadable

_ATOMIC = re.compile(r"atomic[A-Z_.]\w+|atom_\w+|unsafeAtomicAdd")
_SYNC = re.compile(r"^asm$|sync|shfl|ballot|fence|__any|__all|wait|reduce|scan")
_STORAGE = re.compile(r"__\w+|local|extern|static|volatile|const")
_DEEPEST = 8
_PASSES_KEPT = 12
"""Of a long loop, at its start."""


@dataclass
class _Exits:
    """The threads that have left a function or a loop by each way."""

    returned: Mask
    broke: Mask
    continued: Mask
    result: Value = None
    sources: frozenset[Node] = field(default_factory=frozenset)
    doubt: int = 0
    may_have_left: bool = False


def replay(
    code: Code, launch: Launch, blocks: Numbers, changes: Mapping[object, Node], budget: int, skips: bool
) -> tuple[Trace, int]:
    """Gives what is left of the budget too. With `skips`, the middle of a long counted loop is left out."""
    name, _, instance = launch.kernel.partition("<")
    kernel = code.kernel(name.rpartition("::")[2], len(launch.arguments))
    if kernel is None:
        raise Unreadable
    run = _Replay(code, Trace(launch, blocks), changes, budget, skips)
    with np.errstate(all="ignore"):
        for declaration in code.variables:
            run.declare(declaration)
        run.outermost = run.variables
        arguments = [Variable(launch.arguments.get(parameter.text)) for parameter in kernel.parameters]
        try:
            run.enter(kernel, arguments, instance[:-1].split(","))
        except TooLong:
            if not (skips and run.trace.strays and not changes):  # A loop that ran off its array may have no end.
                raise
            run.trace.skipped_passes = True
    return run.trace, run.budget


def evaluate(code: Code, trace: Trace, frame: Frame, node: Node) -> Value:
    """What an expression would be where a frame stands."""
    run = _Replay(code, Trace(trace.launch, trace.blocks), {}, 1 << 26, False)
    run.variables = run.outermost = dict(frame.variables)
    with np.errstate(all="ignore"):
        return run.value(node)


class _Replay(Evaluator):
    def __init__(self, code: Code, trace: Trace, changes: Mapping[object, Node], budget: int, skips: bool) -> None:
        super().__init__(code, trace, changes, budget)
        self._skips, self._nobody = skips, ~self.mask
        self._exits = self._kernel_exits = _Exits(self._nobody, self._nobody, self._nobody)
        self._entered = self.mask
        self.variables = {"warpSize": Variable(np.asarray(trace.launch.warp_size, "i4"))}
        self.outermost = self.variables

    def present(self) -> Mask:
        found: Mask = self._entered & ~self._exits.returned
        return found

    def enter(self, function: Function, arguments: list[Variable], instance: list[str]) -> Value:
        before = self.variables, self.path, self.callers, self._exits, self._entered, self.mask, self.guards
        if len(self.callers) > _DEEPEST:
            raise Unreadable
        self.callers += (Frame(self.path, self.variables),) * bool(self.path)
        self.variables = self.outermost | {
            name: Variable(tuple(map(np.asarray, value)) if isinstance(value, tuple) else np.asarray(value))
            for name, value in function.constants.items()
        }
        for name, text in zip(function.template, instance, strict=False):
            self.variables[name] = Variable(arithmetic.number(text.strip()))
        for parameter, argument in zip(function.parameters, arguments, strict=False):
            value, is_pointer = converted(argument.value, parameter.type), isinstance(argument.value, Pointer)
            if isinstance(value, Pointer) and len(parameter.parts) > 2:
                value = value._replace(shape=(0, *self._extents(parameter.parts[2:])))
            dtype = None if is_pointer else arithmetic.dtype_of(parameter.type)
            self.variables[parameter.text] = Variable(value, argument.sources, None, dtype, self.doubt)
        self.path, self._entered = (), self.mask
        self._exits = exits = _Exits(self._nobody, self._nobody, self._nobody, doubt=self.doubt)
        self._kernel_exits = self._kernel_exits if self.callers else exits
        self._run(function.body)
        self.variables, self.path, self.callers, self._exits, self._entered, self.mask, self.guards = before
        self.depend_on(exits.sources)
        return exits.result

    def call(self, node: Node) -> Value:
        name, parts = node.text, node.parts
        if _ATOMIC.fullmatch(name) and parts:
            self._atomic(node)
            return None
        if name == "sizeof":
            size = arithmetic.size_of(node.type)
            return np.asarray(size, "u8") if size else None
        if function := self._callee(node):
            pairs = list(zip(parts, function.parameters, strict=False))
            arguments = [Variable(*self.sourced(part, "&" in parameter.type)) for part, parameter in pairs]
            result = self.enter(function, arguments, "".join(node.type).split(","))
            for part, parameter in pairs:
                if "&" in parameter.type and "const" not in parameter.type and part.kind == "name":
                    self.set(part.text, Variable(None))
            return result
        values = [self.value(part) for part in parts]
        if name == "len" and values and isinstance(values[0], Pointer):
            return np.asarray(values[0].shape[0], "i8")
        self.trace.has_other_syncs |= bool(_SYNC.search(name))
        self.trace.has_gaps |= any(isinstance(value, Pointer) for value in values)
        if name == "clamp" and len(values) == 3:
            return arithmetic.binary("min", arithmetic.binary("max", values[0], values[1]), values[2])
        if len(values) == 1 and arithmetic.dtype_of([name]) is not None:
            return converted(values[0], ("long" if name == "int" else name,))
        if len(values) == 2:
            return arithmetic.binary(name, values[0], values[1])
        return arithmetic.unary(name, values[0]) if len(values) == 1 else None

    def _callee(self, call: Node) -> Function | None:
        """What cannot be read, such as a lambda or a method, may do anything."""
        with contextlib.suppress(Unreadable):
            if call.type != (".",) and call.text not in self.variables:
                return self.code.function(call.text, len(call.parts))
        self.trace.has_gaps = self.trace.has_other_syncs = True
        return None

    def _atomic(self, node: Node) -> None:
        array, *rest = node.parts
        subscripts = [Node("number", "0")]
        if self.code.is_python and len(rest) > 1:
            subscripts = rest[0].parts if rest[0].kind == "tuple" else rest[:1]
        element = array.parts[0] if array.is_a("unary", "&") else Node("index", "", [array, *subscripts])
        element.start, element.end = (element.start, element.end) if element.end else (node.start, node.end)
        place, sources = self.sourced(element, is_place=True)
        for part in rest[self.code.is_python :]:
            self.sourced(part)
        if isinstance(place, Pointer):
            self.access(element if element.is_written else node, "atomic", place, sources)

    def declare(self, node: Node) -> None:
        (first, *extents), words = node.parts, set(node.type)
        is_shared = bool(words & {"__shared__", "__local", "local"}) and "*" not in words
        if extents or is_shared:
            space: Space = "shared" if is_shared else "thread" if self.path else "global"
            type = tuple(word for word in node.type if not _STORAGE.fullmatch(word))
            variable = Variable(self._array(node, node.text, space, extents, type))
        elif first.is_a("unknown", "unset") and self.path:
            variable = Variable(None if "*" in words else np.asarray(0), dtype=arithmetic.dtype_of(node.type))
        else:
            value, sources = self.sourced(first, is_place="&" in words)
            variable = Variable(converted(value, node.type), sources, first, arithmetic.dtype_of(node.type))
        self.variables = {**self.variables, node.text: variable._replace(doubt=self.doubt)}

    def _array(self, node: Node, name: str, space: Space, extents: list[Node], type: tuple[str, ...]) -> Pointer | None:
        shape, size = self._extents(extents), arithmetic.size_of(type) or 4
        if space == "shared" and shape == (0,):
            space, shape = "dynamic", (self.trace.launch.shared_bytes // size,)
        elif 0 in shape:
            return None
        return Pointer.to(Memory(name, space, shape, size, " ".join(type), declaration=node))

    def _extents(self, nodes: list[Node]) -> tuple[int, ...]:
        """Zero for one that is not known."""
        values = [self.value(node) for node in nodes]
        values = list(values[0]) if len(values) == 1 and type(values[0]) is tuple else values
        return tuple(int(value) if isinstance(value, np.ndarray) and not value.ndim else 0 for value in values)

    def _run(self, node: Node) -> None:
        node = self.changes.get(node.key, node) if self.changes else node
        outer, kind = self.path, node.kind
        self.path = outer if kind == "declare" else (*outer, node)
        if kind in ("block", "sequence"):
            self._block(node)
        elif kind == "declare":
            self.declare(node)
        elif kind == "if":
            self._branch(node)
        elif kind == "loop":
            self._loop(node)
        elif kind == "barrier":
            self._mark(node, True)
        elif kind == "do":
            self._do(node.parts[0])
        else:
            self._leave(node)
        self.path = outer

    def _mark(self, node: Node, is_barrier: bool) -> None:
        if self.mask.any():
            alive = ~self._kernel_exits.returned
            self.trace.events.append(
                Point(node, is_barrier, self.mask, alive, self.guards, self.path, not self.may_part)
            )

    def _do(self, node: Node) -> None:
        if node.is_a("assign", "=") and (made := node.parts[1]).is_a("call", "shared.array", "local.array"):
            name, type = node.parts[0].text, made.parts[-1].text
            space: Space = "shared" if made.text == "shared.array" else "thread"
            self.set(name, Variable(self._array(node, name, space, made.parts[:1], (type,))))
        else:
            self.value(node)

    def _block(self, node: Node) -> None:
        outer, guards = self.variables, self.guards
        if len(self.path) > 1 and self.path[-2].kind == "loop" and node.kind == "block":
            self._mark(node, False)
        for statement in node.parts:
            if self.mask.any():
                self._run(statement)
                if node.kind == "block":
                    self._mark(statement, False)
        if node.kind == "block":
            self.guards = guards
            self._end_scope(outer, node.parts)

    def _end_scope(self, outer: Mapping[str, Variable], statements: list[Node]) -> None:
        own = {part.text for statement in statements for part in statement.parts if part.kind == "declare"}
        if own:
            kept = {name: variable for name, variable in self.variables.items() if name not in own}
            self.variables = kept | {name: outer[name] for name in own & outer.keys()}

    def _branch(self, node: Node) -> None:
        test, *branches = node.parts
        condition, may_part = self.tested(test)
        for holds, branch in zip((True, False), branches, strict=False):
            with self.under(Guard(test, holds, node), condition, may_part):
                self._run(branch)
        exits = self._exits
        self.mask = self.mask & ~(exits.returned | exits.broke | exits.continued)
        for holds, branch in zip((True, False), branches, strict=False):
            if branch.parts and branch.parts[-1].kind in ("return", "break", "continue"):
                self.guards = *self.guards, Guard(test, not holds, node, is_exit=True)

    def _leave(self, node: Node) -> None:
        exits = self._exits
        if node.parts:
            value, sources = self.sourced(node.parts[0])
            is_first = not exits.sources
            exits.result = value if is_first else merged(self.mask, value, exits.result, self.mask | exits.returned)
            exits.result, exits.sources = None if self.doubt > exits.doubt else exits.result, exits.sources | sources
        if self.doubt > exits.doubt:
            exits.may_have_left = True
            return
        if node.kind == "return":
            exits.returned = exits.returned | self.mask
        elif node.kind == "break":
            exits.broke = exits.broke | self.mask
        else:
            exits.continued = exits.continued | self.mask
        self.mask = self._nobody

    def _loop(self, node: Node) -> None:
        start, test, step, body = node.parts
        exits, outer, path = self._exits, self.variables, self.path
        before = self.mask, self.guards, self.doubt, self.may_part, exits.broke, exits.continued
        exits.broke = exits.continued = self._nobody
        self._run(start)
        self.guards, passes = (*self.guards, Guard(test, True, node)), 0
        while self.doubt == before[2] or passes < 2:  # The second pass in doubt has lost what the first changed.
            condition, may_part = (np.asarray(True), False) if node.text == "do" and not passes else self.tested(test)
            self.may_part |= may_part
            if condition is None and self.doubt == before[2]:
                self.doubt, passes = self.doubt + 1, 0
            self.mask = entering = self.mask if condition is None else self.mask & condition
            if not entering.any():
                break
            self._run(body)
            self.mask, exits.continued, self.path = entering & ~(exits.returned | exits.broke), self._nobody, path
            self.value(step)
            passes += 1
            if exits.may_have_left and test.kind == "number" and passes > 1:  # `while (true)`, which only data ends.
                break
            if self._skips and passes == _PASSES_KEPT:
                self._skip_ahead(node)
        self.mask, self.guards, self.doubt, self.may_part, exits.broke, exits.continued = before
        self.mask = self.mask & ~exits.returned
        self._end_scope(outer, [start])

    def _skip_ahead(self, loop: Node) -> None:
        """To the last passes of a loop that only counts. What else it sets is not known from there on."""
        _, test, step, body = loop.parts
        if not (step.kind == "assign" and step.text[0] in "+-" and test.is_a("binary", "<", "<=", ">", ">=")):
            return
        name = step.parts[0].text
        assigned = {
            each.parts[0].text for each in body.walk() if each.kind == "assign" and each.parts[0].kind == "name"
        }
        counter, stride, limit = (self.value(part) for part in (*step.parts, test.parts[1]))
        if not test.parts[0].is_a("name", name) or assigned & (test.names() | step.names()):
            return
        if isinstance(counter, np.ndarray) and isinstance(stride, np.ndarray) and isinstance(limit, np.ndarray):
            stride = stride.astype("i8") * (1 if step.text[0] == "+" else -1)
            skipped = np.maximum((limit.astype("i8") - counter.astype("i8")) // stride - 2, 0)
            self.set(name, self.variables[name]._replace(value=np.asarray(counter.astype("i8") + skipped * stride)))
            for lost in assigned & self.variables.keys() if skipped.any() else ():
                self.set(lost, Variable(None))
            self.trace.skipped_passes |= bool(skipped.any())
