"""Graphs: work that is kept, to be done again."""

from __future__ import annotations

import graphlib

from nbgpu.programs.cuda_api.state import ErrorCode, ProgramState, Refusal, serves
from nbgpu.programs.cuda_api.streams import Graph, GraphNode, ProgramStream, Streams
from nbgpu.runtime.ordering.work import Work
from nbgpu.runtime.streams import Command, Stream


class GraphInstance(Graph):
    """A graph as it was when it was instantiated, with its nodes in an order in which they may run."""

    latest: Work | None = None
    """The end of its last launch, which the next comes after, on whichever stream."""


class _Replay(Command):
    """A graph's commands, which go to the stream that it is launched on."""

    def __init__(self, state: ProgramState, graph: GraphInstance) -> None:
        self._state, self._graph = state, graph
        self._nodes = {key: GraphNode(list(node.work), node.after) for key, node in graph.nodes.items()}

    def run(self, stream: Stream) -> None:
        assert isinstance(stream, ProgramStream)
        state, ends = self._state, dict[int, Work]()
        start = state.order.add(stream.track, [self._graph.latest] if self._graph.latest else ())
        for key, node in self._nodes.items():
            with stream.branch([ends[earlier] for earlier in node.after] or [start]) as track:
                for command, call in node.work if not state.sticky_error else ():
                    with state.serving(call):
                        stream.submit(command)
                ends[key] = track.last or start
        followed = {earlier for node in self._nodes.values() for earlier in node.after}
        self._graph.latest = state.order.add(stream.track, [ends[key] for key in ends if key not in followed])


class Graphs:
    def __init__(self, state: ProgramState, streams: Streams) -> None:
        self._state, self._streams = state, streams

    def _ordered(self, handle: int) -> dict[int, GraphNode]:
        nodes = (graph := self._streams.look_up(handle, Graph)).nodes
        try:
            sorter = graphlib.TopologicalSorter({key: node.after for key, node in nodes.items()})
            order = nodes if graph.is_in_order else sorter.static_order()
            return {key: GraphNode(list(nodes[key].work), list(nodes[key].after)) for key in order}
        except graphlib.CycleError:
            raise Refusal(
                ErrorCode.InvalidValue, "was given a graph whose nodes wait for each other in a circle"
            ) from None

    def _members(self, graph: Graph, address: int, count: int) -> list[int]:
        is_readable = address and 0 < count <= len(graph.nodes) ** 2
        handles = self._state.agent.read_words(address, count) if is_readable else ()
        if len(handles) != count or not all(handle in graph.nodes for handle in handles):
            raise Refusal(ErrorCode.InvalidValue, "was given a node that is not in the graph")
        return list(handles)

    @serves("GraphCreate")
    def create(self, result: int) -> None:
        self._state.give(result, "q", self._streams.new_handle(Graph()))

    @serves("GraphClone")
    def clone(self, result: int, graph: int) -> None:
        self._state.give(result, "q", self._streams.new_handle(Graph(self._ordered(graph), is_in_order=True)))

    @serves("GraphAddEmptyNode")
    def add_node(self, result: int, handle: int, after: int, count: int) -> None:
        graph = self._streams.look_up(handle, Graph)
        node = GraphNode(after=self._members(graph, after, count))
        graph.nodes[key := self._streams.new_handle(node)] = node
        self._state.give(result, "q", key)

    @serves("GraphAddDependencies")
    def add_dependencies(self, handle: int, firsts: int, seconds: int, count: int) -> None:
        graph = self._streams.look_up(handle, Graph)
        for first, second in zip(
            self._members(graph, firsts, count), self._members(graph, seconds, count), strict=True
        ):
            graph.nodes[second].after = [*graph.nodes[second].after, first]
            graph.is_in_order &= first < second

    @serves("GraphGetNodes")
    def get_nodes(self, handle: int, result: int, count: int) -> None:
        nodes = list(self._streams.look_up(handle, Graph).nodes)
        if result and count:
            nodes = nodes[: self._state.agent.read_words(count, 1)[0]]
            self._state.give(result, f"{len(nodes)}q", *nodes)
        self._state.give(count, "q", len(nodes))

    @serves("GraphInstantiate", "GraphInstantiateWithFlags")
    def instantiate(self, result: int, graph: int) -> None:
        self._state.give(result, "q", self._streams.new_handle(GraphInstance(self._ordered(graph))))

    @serves("GraphExecUpdate")
    def update(self, handle: int, graph: int, result: int) -> None:
        self._streams.look_up(handle, GraphInstance).nodes = self._ordered(graph)
        self._state.give(result, "i", 0)

    @serves("GraphExecKernelNodeSetParams")
    def empty_node(self, result: int, key: int, instance: int) -> None:
        """Gives a handle through which the node gets its new work."""
        node = self._streams.look_up(key, GraphNode)
        if instance:
            nodes = self._streams.look_up(instance, GraphInstance).nodes
            if key not in nodes:
                raise Refusal(ErrorCode.InvalidValue, "was given a node that is not in the graph")
            node = nodes[key]
        node.work = []
        self._streams.handles[key + 1] = node
        self._state.give(result, "q", key + 1)

    @serves("GraphLaunch")
    def launch(self, handle: int, stream: int) -> None:
        self._streams.submit(stream, _Replay(self._state, self._streams.look_up(handle, GraphInstance)))

    @serves("GraphAddChildGraphNode")
    def add_child(self, handle: int, node: int) -> None:
        self._streams.submit(node, _Replay(self._state, GraphInstance(self._ordered(handle))))

    @serves("GraphDestroy", "GraphExecDestroy")
    def destroy(self, handle: int) -> None:
        self._streams.destroy(handle, Graph)
