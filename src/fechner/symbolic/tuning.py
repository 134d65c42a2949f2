"""Compiled tuning of a graph's constants and weights, by Levenberg–Marquardt."""

import math

import numpy as np

from fechner.symbolic.buffers import Rows, Workspace
from fechner.symbolic.compiling import inner
from fechner.symbolic.evaluation import backward, dot, forward, measure
from fechner.symbolic.nodes import ADD, VARIABLE

_DAMPING, _EASE, _STIFFEN = 1e-3, 0.1, 30.0
_WORTH_ANOTHER_STEP = 0.99


@inner
def tune(
    graph: np.ndarray, count: int, rows: Rows, work: Workspace, fit: bool, steps: int
) -> tuple[float, float, float]:
    """Like `measure`, after up to ``steps`` changes to the terminals. The error never rises."""
    best = measure(graph, count, rows, work.values, work.residual, fit)
    normal, factor, step, saved = (
        work.system[0],
        work.system[1],
        work.system[2, 0],
        work.system[2, 1],
    )
    damping, moved, unknowns = _DAMPING, True, 0
    for _ in range(steps):
        error, slope, _intercept = best
        if error == math.inf or slope == 0:
            break
        if moved:
            unknowns = _linearise(graph, count, rows, work)
        _solve(normal, factor, step, unknowns, damping)
        unknown = 0
        for place in range(count):
            node = graph[place]
            saved[place] = node["value"]
            if node["kind"] < ADD:
                node["value"] += step[unknown] / slope
                unknown += 1
        trial = measure(graph, count, rows, work.values, work.residual, fit)
        moved = trial[0] < error
        if moved:
            best, damping = trial, damping * _EASE
            if trial[0] > _WORTH_ANOTHER_STEP * error:
                break
        else:
            damping *= _STIFFEN
            for place in range(count):
                graph[place]["value"] = saved[place]
    return best


@inner
def _linearise(graph: np.ndarray, count: int, rows: Rows, work: Workspace) -> int:
    """After `measure`, build the lower triangle of [J r]ᵀ[J r], and return the columns of J.

    J has a column for each terminal, one for the slope and one for the intercept.
    """
    jacobian, normal, unknowns = work.jacobian, work.system[0], 0
    blocks, width = rows.y.shape
    for block in range(blocks - 1, -1, -1):
        if block < blocks - 1:
            forward(graph, count, rows.x[block], work.values)
        real, residual, y = rows.real[block], work.residual[block], rows.y[block]
        backward(graph, count, real, work.values, work.adjoints)
        unknowns = 0
        for place in range(count):
            node = graph[place]
            if node["kind"] < ADD:
                source = rows.x[block, node["left"]] if node["kind"] == VARIABLE else real
                out, adjoint = jacobian[unknowns], work.adjoints[place]
                for row in range(width):
                    out[row] = adjoint[row] * source[row]
                unknowns += 1
        by_slope, by_intercept = jacobian[unknowns], jacobian[unknowns + 1]
        for row in range(width):
            by_slope[row] = y[row] - residual[row]
        for row in range(width):
            by_intercept[row] = real[row]
        unknowns += 2
        for i in range(unknowns + 1):
            column = jacobian[i] if i < unknowns else residual
            for j in range(min(i + 1, unknowns)):
                earlier = normal[i, j] if block < blocks - 1 else 0.0
                normal[i, j] = earlier + dot(column, jacobian[j])
    return unknowns


@inner
def _solve(
    normal: np.ndarray, factor: np.ndarray, step: np.ndarray, unknowns: int, damping: float
) -> None:
    """Solve the damped normal equations by Cholesky. Unknowns without effect stay as they are.

    The right-hand side is the row below the matrix, so factorising it substitutes forwards. The
    factor's diagonal is stored as its reciprocal.
    """
    for j in range(unknowns):
        for i in range(j, unknowns + 1):
            factor[j, i] = normal[i, j]
        factor[j, j] *= 1 + damping
    for j in range(unknowns):
        pivot = factor[j, j]
        scale = 1 / math.sqrt(pivot) if pivot > 1e-7 * normal[j, j] + 1e-20 else 0.0
        factor[j, j] = scale
        for i in range(j + 1, unknowns + 1):
            factor[j, i] *= scale
        for k in range(j + 1, unknowns):
            share = factor[j, k]
            for i in range(np.uint64(k), np.uint64(unknowns + 1)):
                factor[k, i] -= share * factor[j, i]
    for j in range(unknowns - 1, -1, -1):
        total = factor[j, unknowns]
        for i in range(j + 1, unknowns):
            total -= factor[j, i] * step[i]
        step[j] = total * factor[j, j]
