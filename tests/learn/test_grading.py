"""What a teacher builds on: points, several kernels, asserts, and errors for a slip in the exercise itself."""

import dataclasses
import pickle

import numpy as np
import pytest

import nbgpu
from nbgpu.learn import Exercise, ExerciseError, Grade, Scorecard

SOURCE = """
#define I (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void negate(const float* x, float* y, int n) { if (I < n) y[I] = -x[I]; }
__global__ void twice(const float* x, float* y, int n) { if (I < n) y[I] = 2 * x[I]; }
__global__ void racy(const float* x, float* y, int n) { if (I < n) y[I / 2] = x[I]; }
"""
ONE = Exercise(
    lambda rng, n: {"x": rng.random(n, np.float32), "y": rng.random(n, np.float32), "n": n},
    lambda x, y, n: {"y": -x},
    sizes=[70],
    warp_sizes=[32],
)


def both(first, second, x, y, n):
    between = nbgpu.empty(n, np.float32)
    first.over(n)(x, between, n)
    second[3, 32](between, y, n)


TWO = dataclasses.replace(ONE, reference=lambda x, **_: {"y": -2 * x}, kernels=["negate", "twice"], host=both)


@pytest.fixture
def module():
    return nbgpu.compile(SOURCE)


def test_points(module):
    worth = dataclasses.replace(ONE, points=5)
    slow = dataclasses.replace(worth, rule=lambda kernel: "Too slow.")
    grades = [
        worth.grade(module["negate"]),
        worth.grade(module["twice"]),
        slow.grade(module["negate"]),
        dataclasses.replace(slow, rule_points=2).grade(module["negate"]),
        dataclasses.replace(slow, rule_points=2).grade(module["twice"]),
    ]
    assert [(grade.ok, grade.score) for grade in grades] == [(True, 5), (False, 0), (False, 0), (False, 3), (False, 0)]
    assert repr(grades[3]) == "Not yet (3 of 5 points): negate\n\nToo slow."
    card = Scorecard(*grades)
    assert (card.score, card.points, card.ok, len(card.rows)) == (8, 25, False, 5)
    assert all("8 of 25 points" in text and "Too slow." in text for text in (repr(card), card._repr_html_()))


def test_several_kernels_come_as_a_list_a_module_or_variables(module):
    negate, twice = module["negate"], module["twice"]
    for answer in ([negate, twice], (twice, negate), module, {"negate": negate, "twice": twice, "np": np}):
        assert repr(TWO.grade(answer)).startswith("Passed: negate and twice are right")


def test_each_of_several_launches_is_checked(module):
    grade = TWO.grade([module["negate"], module["racy"]])
    assert "`racy` has a race" in grade.problem
    assert grade.trial == "size 70, grid 3, block 32, warps of 32"
    assert "should be" in TWO.grade([module["twice"], module["twice"]]).problem


@pytest.mark.parametrize(
    ("handing_in", "remedy"),
    [
        (lambda module: TWO.grade(module["negate"]), r"grade\(\[negate, twice\]\)"),
        (lambda module: TWO.grade(module["negate"], module["twice"]), "one list"),
        (lambda module: TWO.grade({"negate": module["negate"]}), "has no `twice`"),
        (lambda module: ONE.grade(module), "1 kernel, but `grade` got 3"),
        (lambda module: ONE.grade(module["negate"][1, 1]), "no brackets"),
        (lambda module: ONE.grade("negate"), "not its name"),
        (lambda module: ONE.grade(both), "@cuda.jit"),
    ],
)
def test_handing_in_something_else(module, handing_in, remedy):
    with pytest.raises(nbgpu.ArgumentError, match=remedy):
        handing_in(module)


def test_a_student_is_told_what_the_exercise_passes(module):
    doubles = dataclasses.replace(ONE, inputs=lambda rng, n: {"x": rng.random(n), "y": rng.random(n), "n": n})
    assert "float64[70], float64[70], an int." in doubles.grade(module["negate"]).problem


@pytest.mark.parametrize(
    ("slip", "complaint"),
    [
        (dict(inputs=lambda n: {}), r"cannot be called as `inputs\(rng, size\)`"),
        (dict(inputs=lambda rng, n: (rng.random(n), n)), "must give a dict, but gave a tuple"),
        (dict(inputs=lambda rng, n: {"x": [0.0] * n}), "gave no array"),
        (dict(inputs=lambda rng, n: {"x": rng.rand(n)}), r"(?s)`inputs` raised AttributeError.*\| .*rng.rand\(n\)"),
        (dict(inputs={"n": 3}), "must be a function"),
        (dict(reference=lambda x: {"y": -x}), r"(?s)reference\(x=..., y=..., n=...\).*\*\*_"),
        (dict(reference=lambda x, **_: -x), r"keys x, y, but gave float32\[70\]"),
        (dict(reference=lambda x, **_: {"out": -x}), "but gave the keys out"),
        (dict(reference=lambda x, **_: {"y": x[1:]}), r"float32\[69\] for `y`, which is float32\[70\]"),
        (dict(reference=lambda x, **_: {"y": x.sort()}), "gave None for `y`"),
        (dict(reference=lambda y, **_: {"y": y}), "does nothing would pass"),
        (dict(launch=lambda kernel, n: kernel), "`launch` gave"),
        (dict(launch=lambda kernel, n: kernel[n / 32, 32]), "must be an integer"),
        (dict(launch=lambda kernel, n: kernel[1, 2048]), "limit is 1024"),
        (dict(host=lambda kernel, **_: kernel[1, 32]), "launched no kernel"),
        (dict(rule=lambda kernel: True), "`rule` gave True"),
        (dict(rule=lambda kernel: kernel.sectors), "`rule` raised AttributeError"),
        (dict(sizes=1000), r"sizes=\[1000\]"),
        (dict(points="5"), "must be a number"),
        (dict(rule_points=1), "needs a `rule`"),
        (dict(kernels=["a", "b"]), "needs a `host`"),
    ],
)
def test_a_slip_in_the_exercise_is_not_the_students(module, slip, complaint):
    with pytest.raises(ExerciseError, match=complaint) as caught:
        dataclasses.replace(ONE, **slip).grade(module["negate"])
    assert str(caught.value).count("a mistake in the exercise") == 1


@pytest.mark.parametrize(
    "result", [Grade("k", 0, 1, "It is off by one."), Scorecard(Grade("k", 0, 1, "It is off by one."))]
)
def test_a_failed_assert_says_why_and_no_other_test_raises(result):
    variables = {"result": result}  # pytest rewrites the asserts of this file, so these are compiled apart.
    for text in ("assert result", "assert 1 and result", "def test():\n    assert result\ntest()"):
        with pytest.raises(AssertionError, match="off by one") as caught:
            exec(text, variables)
        assert "off by one" in str(pickle.loads(pickle.dumps(caught.value)))
    with pytest.raises(AssertionError, match=r"^mine$"):
        exec("assert result, 'mine'", variables)
    for text in (
        "assert not result",
        "assert result or 1",
        "assert not bool(result)",
        "if result: 1 / 0",
        "x = result or 0",
    ):
        exec(text, variables)


def test_a_failed_assert_in_a_notebook_shows_the_verdict_alone(shell, capsys):
    shell.user_ns["grade"] = Grade("k", 0, 1, "It is off by one.")
    assert isinstance(shell.run_cell("assert grade").error_in_exec, AssertionError)
    assert capsys.readouterr().out.endswith("AssertionError: Not yet: k\n\nIt is off by one.\n")
