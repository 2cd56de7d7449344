"""Orders and dominators of any control-flow graph, for the verifier and for lanes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def reverse_postorder(entry: Node, successors: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The nodes that can be reached, each before its successors except along an edge that closes a loop."""
    order, seen, path = [], {entry}, [(entry, iter(successors(entry)))]
    while path:
        if (target := next(path[-1][1], None)) is None:
            order.append(path.pop()[0])
        elif target not in seen:
            seen.add(target)
            path.append((target, iter(successors(target))))
    return order[::-1]


def immediate_dominators(order: Sequence[Node], predecessors: Callable[[Node], Iterable[Node]]) -> dict[Node, Node]:
    """Of all but the entry, which `order` starts with. Only edges that go forward in that order count.

    That is exact unless a loop has two ways in.
    """
    numbers = {node: number for number, node in enumerate(order)}
    dominators: dict[Node, Node] = {}
    for number, node in enumerate(order[1:], 1):
        first, *others = (source for source in predecessors(node) if numbers.get(source, number) < number)
        for other in others:
            while first != other:
                first, other = (first, other) if numbers[first] > numbers[other] else (other, first)
                first = dominators[first]
        dominators[node] = first
    return dominators
