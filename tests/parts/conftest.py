from itertools import combinations

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def study():
    """Makes (values, samples) for objects and their sets, without the library's simulator.

    ``rule`` maps (size, features) responses to the whole's. Rows are by run, with the parts first.
    """

    def make(rule=lambda p: p.mean(0), *, objects=5, size=2, runs=8, features=60, noise=1, seed=0):
        generator, names = np.random.default_rng(seed), list("abcdefgh"[:objects])
        sets = [list(members) for members in combinations(range(objects), size)]
        alone = generator.exponential(size=(objects, features))
        values = np.tile(np.vstack([alone, *(rule(alone[members]) for members in sets)]), (runs, 1))
        recipes = ["+".join(names[member] for member in members) for members in sets]
        one_run = pd.DataFrame(
            {
                "condition": names + [recipe.replace("+", "") for recipe in recipes],
                "parts": [""] * objects + recipes,
            }
        )
        samples = pd.concat([one_run.assign(run=run) for run in range(runs)], ignore_index=True)
        return values + noise * generator.standard_normal(values.shape), samples

    return make
