"""The settings of a search, and their presets."""

import math
from numbers import Real
from typing import NamedTuple

from fechner.errors import InputError, alternatives
from fechner.symbolic.nodes import SCALING_NODES

MOST_NODES = 1000
LARGEST_SIZE = 2000
LARGEST_POPULATION = 100_000
MOST_RESTARTS = 10_000
MOST_EFFORT = 10_000
LARGEST_VALUE = 1e100
MARGIN = 0.5


class Settings(NamedTuple):
    """How one restart searches.

    Attributes
    ----------
    islands, population : int
        The number of islands, and of individuals on each.
    migrations, offspring : int
        How often the islands are pooled and dealt out again, and the children that each breeds
        in between, in whole generations.
    elites, tournament : int
        The individuals on each island that survive a generation, and that compete to be a parent.
    crossover, mutation : float
        The probability of crossover, and that of each of a child's two chances to mutate.
    nodes, max_size : int
        The most nodes in a graph, and in its equation, where a shared node counts at each use.
    predictors, trainers : int
        The number of fitness predictors (samples of the rows), and of equations that test them.
    predictor_share, predictor_rows, predict_from : float, int, int
        A predictor's share of the rows, the most that it holds, and the fewest rows for which
        predictors are used at all.
    guided : bool
        Whether to search with weighted variables, a fitted slope and intercept, and edits that
        follow the residual. If not, crossover is at one point and mutation redraws nodes.
    tuning : int
        The most Levenberg–Marquardt steps on each child's constants, in a guided search.
    breadth : float
        The share of the variables that a guided edit compares.
    parsimony : float
        The share by which a node must lower the error to be worth having.
    """

    islands: int = 4
    population: int = 10
    migrations: int = 5
    offspring: int = 60
    elites: int = 1
    tournament: int = 3
    crossover: float = 0.15
    mutation: float = 0.3
    nodes: int = 140
    max_size: int = 40
    predictors: int = 8
    trainers: int = 8
    predictor_share: float = 0.25
    predictor_rows: int = 1024
    predict_from: int = 2048
    guided: bool = True
    tuning: int = 3
    breadth: float = 0.33
    parsimony: float = 0.004

    @property
    def children(self) -> int:
        """About how many one restart breeds."""
        return self.islands * self.migrations * self.offspring

    def with_effort(self, effort: float) -> "Settings":
        """These settings, for about ``effort`` times as many children.

        More effort goes equally to more islands and to more migrations.
        """
        islands = round(self.islands * math.sqrt(max(effort, 1)))
        migrations = round(self.migrations * effort * self.islands / islands)
        return self._replace(islands=islands, migrations=max(1, migrations))

    def checked(self) -> "Settings":
        """These settings with the types that compiled code expects, or an error."""
        for name, value in self._asdict().items():
            low, high = _LIMITS.get(name, (1, 10**9))
            within = isinstance(value, Real) and low <= float(value) <= high
            if not (within and value == type(self._field_defaults[name])(value)):
                kind = "whole number" if isinstance(low, int) else "number"
                raise InputError(f"{name} is {value!r}: give a {kind} from {low:,} to {high:,}.")
        if self.elites >= self.population or self.islands * self.population > LARGEST_POPULATION:
            raise InputError(
                f"{self.islands:,} islands of {self.population:,} with {self.elites} elites cannot "
                f"evolve. Give fewer elites than individuals, and {LARGEST_POPULATION:,} "
                "individuals at most."
            )
        defaults = self._field_defaults.values()
        return Settings(*(type(usual)(value) for usual, value in zip(defaults, self, strict=True)))


_LIMITS: dict[str, tuple[float, float]] = {
    "elites": (0, LARGEST_POPULATION),
    "nodes": (3, MOST_NODES),
    "max_size": (SCALING_NODES + 1, LARGEST_SIZE),
    "predictors": (2, 1000),
    "trainers": (1, 1000),
    "guided": (0, 1),
    "tuning": (0, 100),
} | dict.fromkeys(("crossover", "mutation", "predictor_share", "breadth", "parsimony"), (0.0, 1.0))

PRESETS = {
    "thorough": Settings().with_effort(4),
    "quick": Settings(),
    "diverse": Settings(migrations=2, breadth=0.04),
    "paper": Settings(
        islands=7,
        population=101,
        migrations=1000,
        offspring=1000,
        tournament=2,
        crossover=0.8,
        mutation=0.1,
        max_size=1000,
        predictors=20,
        predictor_share=0.2,
        predictor_rows=10**9,
        predict_from=1,
        guided=False,
        tuning=0,
        parsimony=0.0,
    ),
}
"""``diverse`` stops early and picks variables almost blindly, so that its restarts err in different
ways and their mean generalises. It is the best of a grid on the first five subjects of Jackson et
al., which ``ensemble_settings`` in benchmarks/regress.py repeats. Never adjust it on the others.

``paper`` is Table I of Jackson, Hughes & Daley (2018). Their program counts the table's 1,000
generations as offspring per island, and so does this."""


def find_settings(preset: str | Settings) -> Settings:
    """The settings of that name, or those given."""
    if isinstance(preset, Settings):
        return preset.checked()
    if not isinstance(preset, str) or preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. {alternatives(str(preset), PRESETS)}")
    return PRESETS[preset]
