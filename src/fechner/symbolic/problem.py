"""A table in the units in which the search works, and the way back to the user's."""

from dataclasses import dataclass

import numpy as np

from fechner.symbolic.buffers import INTERCEPT, SLOPE, Graphs, Rows
from fechner.symbolic.equation import Equation, Node
from fechner.symbolic.nodes import CONSTANT, EXP, NAMES, VARIABLE

_FAR_FROM_ZERO = 10
_LARGEST_FLOAT32 = 1e38
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Problem:
    """The columns that vary, and the target, in single precision.

    A guided search divides the columns by their standard deviations and z-scores the target. Only
    columns far from zero are centred, since x·z is simpler than (x − a)·(z − b).

    Attributes
    ----------
    x : (rows, variables) float32
    y : (rows,) float32
    rows : Rows
        The same, packed.
    columns, centres, scales : (variables,)
        A variable is ``(column - centre) / scale``.
    target : (float, float) or None
        The target's mean and standard deviation, where it was z-scored.
    constant : Equation
        The target's mean, with the names and limits that every equation gets.
    """

    x: np.ndarray
    y: np.ndarray
    rows: Rows
    columns: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    target: tuple[float, float] | None
    constant: Equation

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, constant: Equation, *, scale: bool) -> "Problem":
        """Prepare (rows, columns) values, of which some vary, and a target that varies."""
        columns = np.flatnonzero(np.ptp(x, axis=0) > 0)
        x, target = x[:, columns], None
        centres, scales = np.zeros(len(columns)), np.ones(len(columns))
        if scale:
            means, scales = _moments(x)
            centres = np.where(np.abs(means) > _FAR_FROM_ZERO * scales, means, 0)
            mean, spread = _moments(y)
            x, y, target = (x - centres) / scales, (y - mean) / spread, (float(mean), float(spread))
        x, y = (a.clip(-_LARGEST_FLOAT32, _LARGEST_FLOAT32).astype("f4", order="C") for a in (x, y))
        return cls(x, y, Rows.of(x, y), columns, centres, scales, target, constant)

    def equation(self, graphs: Graphs, number: int | np.integer) -> Equation:
        """A graph in the units and columns of the user's table. A vacancy gives the mean."""
        if not graphs.lengths[number]:
            return self.constant
        nodes: list[Node] = []
        for kind, left, right, value in graphs.nodes[number, : graphs.lengths[number]].tolist():
            if kind == CONSTANT:
                nodes.append(Node("constant", (), 0.0, value))
            elif kind == VARIABLE:
                weight = float(value / self.scales[left])
                offset = 0.0 - weight * float(self.centres[left])
                nodes.append(Node("variable", (int(self.columns[left]),), weight, offset))
            else:
                nodes.append(Node(NAMES[kind], (left, right) if kind < EXP else (left,)))
        if self.target is not None:
            (mean, spread), scores, root = self.target, graphs.scores[number], len(nodes) - 1
            slope, intercept = spread * scores[SLOPE], mean + spread * scores[INTERCEPT]
            nodes += [Node("constant", (), 0.0, float(slope)), Node("mul", (root + 1, root))]
            if abs(intercept) > _ROUNDING * spread:
                nodes += [Node("constant", (), 0.0, float(intercept))]
                nodes += [Node("add", (root + 2, root + 3))]
        return self.constant.with_nodes(nodes)


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of columns whose squares may overflow or underflow."""
    unit = np.abs(values).max(axis=0)
    shrunk = values / unit
    return shrunk.mean(axis=0) * unit, shrunk.std(axis=0) * unit
