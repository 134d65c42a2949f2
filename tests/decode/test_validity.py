"""Nothing is found where there is nothing."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from support import as_image, assert_error_rate, design, patterns_for

import fechner


def white(generator):
    return design(runs=8), generator.standard_normal((64, 27))


def block_volumes(generator, runs=8, blocks=2):
    order = generator.permuted(np.tile(["a", "b"], (runs, blocks)), axis=1).ravel().repeat(5)
    samples = pd.DataFrame({"condition": order, "run": np.arange(runs).repeat(10 * blocks)})
    return samples, lfilter([1], [1, -0.8], generator.standard_normal((len(order), 27)), axis=0)


def block_volumes_in_two_runs(generator):
    return block_volumes(generator, runs=2, blocks=4)


def block_volumes_without_runs(generator):
    return block_volumes(generator, runs=1, blocks=10)


def unrelated_runs(generator):
    samples = design(runs=6, trials=6)
    cells = samples.groupby(["run", "condition"]).ngroup()
    return samples, generator.standard_normal((72, 27)) + generator.standard_normal((12, 27))[cells]


def one_class_per_run(generator):
    samples = design(runs=10, trials=2)
    samples["condition"] = samples["run"] % 2
    return samples, generator.standard_normal((40, 27)) + generator.standard_normal((10, 27))[
        samples["run"]
    ]


@pytest.mark.parametrize(
    "study",
    [
        white,
        block_volumes,
        block_volumes_in_two_runs,
        block_volumes_without_runs,
        unrelated_runs,
        one_class_per_run,
    ],
)
def test_family_wise_error_in_200_null_studies(study):
    smallest, accuracies = [], []
    for seed in range(200):
        samples, values = study(np.random.default_rng(seed))
        image = as_image(values, (3, 3, 3))
        effect = fechner.decode(
            image, samples=samples, radius=3, permutations=99, seed=seed, jobs=1
        ).effects["accuracy"]
        smallest.append(effect.p_fwe.min())
        accuracies.append(effect.observed.mean())
    # Real blocks alternate, so drifts push their accuracy below that of shuffled blocks.
    assert_error_rate(smallest, conservative=study is block_volumes_without_runs)
    assert np.mean(accuracies) < 0.53


def mean_accuracy(samples, studies, features=20, **options):
    runs = (
        fechner.decode(
            patterns_for(samples, features, seed=n),
            samples=samples,
            permutations=0,
            jobs=1,
            **options,
        )
        for n in range(studies)
    )
    return np.mean([result.tables["scores"]["accuracy"][0] for result in runs])


def test_tuning_stays_inside_the_training_fold():
    tuned = GridSearchCV(RidgeClassifier(), {"alpha": [0.01, 1, 10, 100, 1e4]}, cv=2)
    assert mean_accuracy(design(runs=2, trials=10), 40, classifier=tuned) == pytest.approx(
        0.5, abs=0.04
    )


@pytest.mark.parametrize("classifier", ["lda", "svm", "gnb", "correlation"])
def test_chance_with_unequal_and_with_many_classes(classifier):
    unequal = design(classes=3, trials=8).replace({"c": "a"})
    assert mean_accuracy(unequal, 12, classifier=classifier) == pytest.approx(0.5, abs=0.04)
    assert mean_accuracy(design(classes=7), 16, classifier=classifier) == pytest.approx(
        1 / 7, abs=0.04
    )


@pytest.mark.parametrize("classifier", ["lda", "svm", "gnb", "correlation"])
def test_a_rare_class_is_recalled_as_well(classifier):
    samples = design(classes=5, trials=30).replace({"c": "a", "d": "a", "e": "a"})
    values = patterns_for(samples, 10, effect=0.3)
    confusion = fechner.decode(
        values, samples=samples, classifier=classifier, permutations=0
    ).tables["confusion"]
    recall = confusion.query("condition == predicted")["share"]
    assert recall.min() > 0.55 and np.ptp(recall) < 0.1


def test_few_labelings_are_enumerated():
    samples = design(runs=5, trials=1)
    result = fechner.decode(patterns_for(samples, effect=3), samples=samples, permutations=1000)
    assert result.tables["scores"]["p"][0] == 0.0625
    assert "smallest possible p is 0.0625" in result.notes[0]


def test_removing_a_confound_leaves_chance_and_keeps_a_real_effect():
    samples, found, p = design(runs=8), [], []
    for seed in range(60):
        generator = np.random.default_rng(seed)
        samples["size"] = 2 * (samples["condition"] == "a") + generator.standard_normal(64)
        driven = np.outer(samples["size"], generator.standard_normal(20))
        options = {"samples": samples, "permutations": 39, "seed": seed, "jobs": 1}
        scores = fechner.decode(
            driven + patterns_for(samples, seed=99 + seed), confounds="size", **options
        ).tables["scores"]
        found.append(scores["accuracy"][0])
        p.append(scores["p"][0])
    assert np.mean(found) == pytest.approx(0.5, abs=0.025)
    assert np.sum(np.array(p) <= 0.05) <= 8
    assert (
        fechner.decode(driven + patterns_for(samples), **options).tables["scores"]["accuracy"][0]
        > 0.7
    )
    real = fechner.decode(driven + patterns_for(samples, effect=2), confounds="size", **options)
    assert real.tables["scores"]["accuracy"][0] > 0.7


@pytest.mark.parametrize("informative", ["seen", "imagined"])
def test_no_transfer_to_a_side_without_information(informative):
    samples = design(runs=8).assign(task=np.tile(["seen", "seen", "imagined", "imagined"], 16))
    signal = (samples["task"] == informative) * np.where(samples["condition"] == "a", 1, -1)
    options = {"train": "task=seen", "test": "task=imagined", "permutations": 99}
    p_values = []
    for generator in map(np.random.default_rng, range(100)):
        values = generator.standard_normal((64, 30))
        values += np.outer(signal, generator.standard_normal(30))
        p_values.append(fechner.decode(values, samples=samples, **options).tables["scores"]["p"][0])
    assert_error_rate(p_values, conservative=True)


def test_a_regressor_is_no_classifier():
    samples = design()
    with pytest.raises(fechner.InputError, match="not a regressor"):
        fechner.decode(patterns_for(samples), samples=samples, classifier=Ridge())
