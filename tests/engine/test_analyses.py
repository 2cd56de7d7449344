"""Each analysis alone, against its definition on seeded graphs, or on a few lines of IR."""

import random

import pytest

from nbgpu.engine.analysis import control_flow, escapes, vectorizability
from nbgpu.engine.analysis.call_graph import CallGraph
from nbgpu.engine.ir import graphs
from nbgpu.engine.ir.layout import Layout
from tests.support.ir import read


def reached(edges, start, without=None):
    found, pending = set(), list(start)
    while pending:
        if (node := pending.pop()) not in found and node != without:
            found.add(node)
            pending += edges[node]
    return found


@pytest.mark.parametrize("seed", range(30))
def test_a_dominator_lies_on_every_path(seed):
    rng, size = random.Random(seed), 12
    edges = {node: rng.sample(range(node + 1, size), min(rng.randint(1, 2), size - node - 1)) for node in range(size)}
    nodes = reached(edges, [0])
    above = {node: {other for other in nodes - {node} if node not in reached(edges, [0], other)} for node in nodes}
    for node in rng.sample(sorted(nodes), 2):  # Loops with one way in change nothing.
        edges[node] += sorted(above[node])[-1:]
    order = graphs.reverse_postorder(0, edges.__getitem__)
    found = graphs.immediate_dominators(order, lambda node: [source for source in edges if node in edges[source]])
    assert sorted(order) == sorted(nodes)
    assert found == {node: max(above[node], key=lambda other: len(above[other])) for node in nodes - {0}}


@pytest.mark.parametrize("seed", range(30))
def test_the_call_graph_orders_callees_first_and_breaks_every_cycle(seed):
    rng, names = random.Random(seed), [f"@f{number}" for number in range(8)]
    edges = {name: rng.sample(names, rng.choice([0, 1, 1, 2])) for name in names}
    bodies = {name: "".join(f"  call void {callee}()\n" for callee in callees) for name, callees in edges.items()}
    calls = CallGraph(
        read("".join(f"define void {name}() {{\n{body}  ret void\n}}\n" for name, body in bodies.items())), ()
    )
    without_recursive = {name: [] if name in calls.recursive else callees for name, callees in edges.items()}
    for name in names:
        assert {function.name for function in calls.reachable(name)} == reached(edges, [name])
        assert name not in reached(without_recursive, without_recursive[name])
        assert name not in calls.recursive or name in reached(edges, edges[name])
        for callee in edges[name]:
            assert calls.bottom_up.index(callee) < calls.bottom_up.index(name) or name in reached(edges, [callee])
        assert (vectorizability.obstacle(name, calls) == "it is recursive") == any(
            other in reached(edges, edges[other]) for other in reached(edges, [name])
        )


def test_a_loop_runs_from_its_header_to_its_last_branch_back():
    function = read("""
        define void @f(i1 %c) {
        entry:
          br label %outer
        outer:
          br label %inner
        inner:
          br i1 %c, label %inner, label %continue
        continue:
          br i1 %c, label %outer, label %test
        test:
          br i1 %c, label %break, label %latch
        break:
          br label %end
        latch:
          br label %outer
        end:
          ret void
        }
    """).functions["@f"]
    assert [[block.label[1:] for block in loop] for loop in control_flow.loops(function)] == [
        ["inner"],
        ["outer", "inner", "continue", "test", "break", "latch"],
    ]


def test_a_local_escapes_only_if_its_address_reaches_memory():
    module = read("""
        define void @keep(ptr %p, ptr %to) {
          store ptr %p, ptr %to, align 8
          ret void
        }
        define void @f(ptr %out, ptr %in) {
          %passed = alloca i32, align 4
          %plain = alloca i32, align 4
          %variable = alloca ptr, align 8
          store ptr %plain, ptr %variable, align 8
          %x = load i32, ptr %in, align 4
          %moved = getelementptr i8, ptr %passed, i64 1
          call void @keep(ptr %moved, ptr %out)
          ret void
        }
    """)
    calls = CallGraph(module, ())
    assert [local.name for local in escapes.escaping_locals(module, calls, Layout({}))["@f"]] == ["%passed"]
    written = escapes.written_pointers(module, calls)
    assert [(("@f", name) in written) for name in ("%out", "%in")] == [True, False]
