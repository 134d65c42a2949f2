"""Compiled operations on the structure of graphs."""

import numpy as np
from numpy.random import Generator

from fechner.symbolic.compiling import inner
from fechner.symbolic.nodes import ADD, EXP

_HUGE_SIZE = 10**9

Whole = int | np.int64


@inner
def below(generator: Generator, limit: int) -> int:
    """A random whole number from 0 to ``limit - 1``."""
    return int(generator.random() * limit)


@inner
def put(
    graph: np.ndarray, place: int, kind: Whole, left: Whole, right: Whole, value: float
) -> None:
    """Write one node."""
    node = graph[place]
    node["kind"], node["left"], node["right"], node["value"] = kind, left, right, value


@inner
def copy(source: np.ndarray, target: np.ndarray, start: int, stop: int) -> None:
    """Copy a range of nodes to the same positions."""
    for place in range(start, stop):
        target[place] = source[place]


@inner
def extract(
    source: np.ndarray, root: int, target: np.ndarray, marks: np.ndarray
) -> tuple[int, int]:
    """Copy the nodes on which ``root`` depends, operands first, wherever they lie in ``source``.

    Returns their number, and the size of the equation that they spell out.
    """
    places, stack, sizes = marks[0], marks[1], marks[2]
    for place in range(len(places)):
        places[place] = -1
    stack[0], depth, count = root, 1, 0
    while depth:
        node = source[stack[depth - 1]]
        kind, left, right, size = node["kind"], np.int64(node["left"]), np.int64(node["right"]), 1
        if kind >= ADD:
            if places[left] < 0 or places[right] < 0:
                stack[depth] = left if places[left] < 0 else right
                depth += 1
                continue
            left, right = places[left], places[right]
            size += sizes[left] + (sizes[right] if kind < EXP else 0)
        put(target, count, np.int64(kind), left, right, np.float64(node["value"]))
        depth -= 1
        places[stack[depth]], sizes[count] = count, min(size, _HUGE_SIZE)
        count += 1
    return count, sizes[count - 1]


@inner
def same(first: np.ndarray, second: np.ndarray, root: int, marks: np.ndarray) -> bool:
    """Whether two graphs agree in every node on which the first one's ``root`` depends."""
    active = marks[0]
    for place in range(root + 1):
        active[place] = place == root
    for place in range(root, -1, -1):
        if active[place]:
            a, b = first[place], second[place]
            if a["kind"] != b["kind"] or a["value"] != b["value"]:
                return False
            if a["left"] != b["left"] or a["right"] != b["right"]:
                return False
            if a["kind"] >= ADD:
                active[a["left"]] = active[a["right"]] = 1
    return True
