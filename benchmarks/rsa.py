"""A crossnobis searchlight beside rsatoolbox's.

rsatoolbox takes over a minute for the whole map, so it runs on a random sample of the spheres and
its time is scaled up. Finding the spheres and comparing a model count only for us.
"""

from functools import partial

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

import fechner
from benchmarks.decode import workload
from benchmarks.harness import Comparison, peak_memory, timed

_SAMPLED = 400
_RADIUS = 9


def searchlight(threads, noise="none", permutations=0, goal=None, shape=(30, 30, 24)):
    """16 conditions × 10 runs. rsatoolbox always runs without noise weights or permutations."""
    from rsatoolbox.util.searchlight import get_searchlight_RDMs

    image, samples = workload(shape, classes=16, trials=1)
    model = pdist(np.arange(16)[:, None])
    options = {"samples": samples, "radius": _RADIUS, "models": {"model": model}, "jobs": threads}
    ours, result = timed(
        lambda: fechner.rsa(image, noise=noise, permutations=permutations, **options)
    )

    values = image.get_fdata().reshape(-1, len(samples)).T
    points = 3 * np.indices(shape).reshape(3, -1).T
    centres = np.random.default_rng(1).choice(len(points), _SAMPLED, replace=False)
    spheres = [np.flatnonzero(np.sum((points - points[c]) ** 2, 1) <= _RADIUS**2) for c in centres]
    conditions = samples["condition"].to_numpy()
    theirs, rdms = timed(
        lambda: get_searchlight_RDMs(values, centres, spheres, conditions, "crossnobis"), repeats=2
    )
    if noise != "none":
        result = fechner.rsa(image, noise="none", permutations=0, **options)
    found = [result.maps[name].get_fdata().ravel()[centres] for name in ("mean_distance", "model")]
    fits = [spearmanr(rdm, model).statistic for rdm in rdms.dissimilarities]
    gaps = np.abs(np.subtract(found, [rdms.dissimilarities.mean(axis=1), fits])).max(axis=1)
    agreement = (
        f"without noise weights, distances differ by {gaps[0]:.1g} and fits by {gaps[1]:.1g}"
    )
    theirs *= len(points) / _SAMPLED / threads
    return Comparison(ours, "rsatoolbox", theirs, agreement, all(gaps < [1e-6, 1e-3]), goal)


def memory(threads):
    return peak_memory(
        "import fechner\nfrom benchmarks.decode import workload\n"
        "image, samples = workload((50, 40, 25), classes=16, trials=1)\n"
        "samples['size'] = samples['condition']\n"
        f"fechner.rsa(image, samples=samples, radius=9, models='size', jobs={threads})"
    )


CASES = {
    "crossnobis searchlight": partial(searchlight, goal=100),
    "crossnobis searchlight, diagonal noise": partial(searchlight, noise="diagonal", goal=100),
    "crossnobis searchlight, diagonal noise, 1,000 permutations": partial(
        searchlight, noise="diagonal", permutations=1000
    ),
    "crossnobis searchlight, shrinkage, 800 spheres": partial(
        searchlight, noise="shrinkage", shape=(10, 10, 8)
    ),
    "memory: 50,000 spheres, 1,000 permutations": memory,
}
