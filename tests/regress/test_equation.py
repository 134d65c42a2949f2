"""Equations: their values, written forms and storage."""

import json
import subprocess
import sys

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fechner import InputError
from fechner.symbolic import Equation
from fechner.symbolic.equation import Node

A, B = Node("variable", (0,), 1.0), Node("variable", (1,), 1.0)


def equation(*nodes, names=("a", "b")):
    return Equation(nodes, names, -5.0, 5.0, 0.25)


@st.composite
def equations(draw):
    numbers = st.floats(-1e3, 1e3)
    nodes = [Node("variable", (column,), draw(numbers), draw(numbers)) for column in (0, 1)]
    nodes.append(Node("constant", (), 0.0, draw(numbers)))
    kinds = ["add", "sub", "mul", "div", "exp", "abs", "sin", "cos", "tan"]
    for kind in draw(st.lists(st.sampled_from(kinds), max_size=8)):
        places = st.integers(0, len(nodes) - 1)
        nodes.append(Node(kind, tuple(draw(places) for _ in range(1 + (kind in kinds[:4])))))
    return equation(*nodes)


def test_values_and_sympy_agree_with_the_formula():
    found = equation(
        Node("variable", (0,), 2.0, -1.0),
        B,
        Node("sin", (0,)),
        Node("exp", (1,)),
        Node("div", (2, 3)),
        Node("abs", (0,)),
        Node("tan", (1,)),
        Node("mul", (5, 6)),
        Node("sub", (4, 7)),
        Node("cos", (1,)),
        Node("add", (8, 9)),
    )
    a, b = x = np.random.default_rng(0).random((2, 50))
    expected = np.sin(2 * a - 1) / np.exp(b) - np.abs(2 * a - 1) * np.tan(b) + np.cos(b)
    np.testing.assert_allclose(found.predict(x.T), expected)
    symbols = sympy.symbols("a b", real=True)
    np.testing.assert_allclose(sympy.lambdify(symbols, found.sympy())(a, b), expected)
    assert (found.size, found.columns) == (14, [0, 1])


def test_written_forms_are_simplified_and_escaped():
    nodes = A, B, Node("add", (0, 0)), Node("sub", (1, 1)), Node("add", (2, 3))
    assert equation(*nodes).text() == "2*a"
    assert equation(*nodes, names=("x12", "b")).latex() == "2 x_{12}"
    assert equation(A, names=("V1_left", "b")).latex() == r"\text{V1\_left}"


def test_poles_and_overflow_are_clipped_and_undefined_values_fall_back():
    quotient = equation(A, B, Node("div", (0, 1)))
    assert list(quotient.predict([[1, 0], [-1, 0], [0, 0], [1, 2]])) == [5, -5, 0.25, 0.5]
    growth = equation(A, Node("exp", (0,)))
    assert list(growth.predict([[1e4, 0], [0, 0]])) == [5, 1]


@given(equations(), arrays(float, (6, 2), elements=st.floats(allow_nan=False)))
def test_any_equation_is_finite_and_survives_storage(found, x):
    assert np.all(np.abs(found.predict(x)) <= 5)
    assert Equation.from_json(found.to_json()) == found


@pytest.mark.parametrize(
    "change",
    [
        {"nodes": []},
        {"nodes": [["sqrt", [0]]]},
        {"nodes": [["sin", [0]]]},
        {"nodes": [["variable", [2], 1, 0]]},
        {"nodes": [["variable", [0], 1, 0], ["add", [0]]]},
        {"nodes": [["constant", [], 0, "1 + 1"]]},
        {"nodes": [["variable", [0], 1, 0], *(["add", [n, n]] for n in range(40))]},
        {"limits": [0, float("inf"), 0]},
        {"limits": [0, 1]},
    ],
)
def test_a_damaged_equation_is_refused(change):
    with pytest.raises(InputError, match="not a saved equation"):
        Equation.from_json(json.dumps(json.loads(equation(A).to_json()) | change))


@pytest.mark.parametrize("text", ["2*a + sin(b)", "[]", float("nan")])
def test_other_cells_are_not_taken_for_equations(text):
    with pytest.raises(InputError, match="the column 'program'"):
        Equation.from_json(text)


def test_the_wrong_number_of_columns_is_refused():
    with pytest.raises(InputError, match="Give 2 columns"):
        equation(A).predict(np.ones((4, 3)))


def test_a_saved_equation_needs_no_compiler():
    code = (
        "import sys; from fechner.symbolic import Equation; "
        "print(Equation.from_json(sys.argv[1]).predict([[3, 0]])[0], "
        "{'numba', 'sklearn', 'sympy'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code, equation(A).to_json()], text=True)
    assert output.strip() == "3.0 set()"
