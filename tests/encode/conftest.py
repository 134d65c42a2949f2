import numpy as np
import pytest

import fechner


@pytest.fixture(scope="session")
def activations_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def simulated(activations_cache):
    """The study of the demo, with fewer images, and its result."""
    study = fechner.simulate("encode", images=250)
    options = study.inputs | study.options | {"cache": activations_cache, "permutations": 200}
    return study, fechner.encode(study.data, **options)


@pytest.fixture
def planted():
    """Makes responses and two layers. Half of the units follow each layer, at an r near 0.9."""

    def make(stimuli=80, units=12, seed=0):
        generator = np.random.default_rng(seed)
        layers = {name: generator.standard_normal((stimuli, 4)) for name in ("early", "late")}
        signal = np.hstack(
            [x @ generator.choice([-1, 1], (4, units // 2)) for x in layers.values()]
        )
        return signal + generator.standard_normal(signal.shape), layers

    return make
