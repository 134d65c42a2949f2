"""Time × time generalisation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from fechner.analyses.decode.design import Design
from fechner.data.sensors import Sensors
from fechner.design.neighbourhoods import Neighbourhoods
from fechner.engine.compute import Compute
from fechner.engine.scan import Block, by_feature, scan
from fechner.errors import InputError
from fechner.measures.decoding import float32_suffices
from fechner.measures.generalisation import Generalisation
from fechner.stats.permutation import PermutationTest, permutation_test


def comparable_values(design: Design, windows: Neighbourhoods) -> np.ndarray:
    """The (features, samples) values, centred by channel and not by time.

    A classifier must carry its own time's mean to the other times.
    """
    patterns, space = design.patterns, design.patterns.space
    if not isinstance(space, Sensors) or windows.space is not None:
        raise InputError("--generalise needs M/EEG epochs, and cannot go with --radius.")
    if not float32_suffices(design.classifier, windows):
        return by_feature(patterns.values, np.float64, centre=False)
    channel = space.split(patterns.locations)[1]
    means = pd.Series(patterns.values.mean(axis=0)).groupby(channel).transform("mean")
    return by_feature(patterns.values - means.to_numpy(), np.float32, centre=False)


def generalise(
    design: Design, values: np.ndarray, windows: Neighbourhoods, compute: Compute
) -> tuple[PermutationTest, Neighbourhoods]:
    """Test every window's classifier in every window of its region.

    Returns the test, and the training window of each pair of ``time`` and ``test_time``.
    """
    directions = design.validations(design.relabelings.labels)
    regions = list(windows.centres.groupby("region", sort=False).indices.values())
    if any(np.ptp(windows.sizes[rows]) for rows in regions):
        raise InputError(
            "--generalise needs the same channels at every time, and some are flat or missing at "
            "some times. Leave those out with --mask or --times."
        )

    def blocks() -> Iterator[Block]:
        first = 0
        for rows in regions:
            region, count = windows.subset(rows), len(rows)
            measure = Generalisation(directions, values[region.members.indices.reshape(count, -1)])
            for task, found in scan(values, region, measure, compute, title="Generalising"):
                cells = first + (count * task.centres[:, None] + np.arange(count)).ravel()
                yield (
                    replace(task, centres=cells),
                    {"score": found["score"].reshape(len(cells), -1)},
                )
            first += count**2

    trained = np.concatenate([rows.repeat(len(rows)) for rows in regions])
    tested = np.concatenate([np.tile(rows, len(rows)) for rows in regions])
    test, _ = permutation_test(blocks(), len(trained), len(design.relabelings))
    pairs = windows.subset(trained)
    times = pd.DataFrame({"test_time": windows.centres["time"].to_numpy()[tested]})
    return test, replace(pairs, centres=pairs.centres.join(times))
