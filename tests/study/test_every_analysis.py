"""Every analysis can be a step, whose design is checked and whose cost is estimated."""

import json
import shlex
from itertools import groupby

import pytest

import fechner
from fechner.analyses import COMMANDS
from fechner.analyses.demo import save_study


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "group"])
def test_a_dry_run_forecasts_the_simulation(name, tmp_path):
    study = fechner.simulate(name)
    words = shlex.split(save_study(study, tmp_path / "data"))[2:]
    parts = [list(part) for _, part in groupby(words, lambda word: word.startswith("--"))]
    files = dict(zip(["data", *study.inputs], parts[::2], strict=False))
    keys = {key: paths if len(paths) > 1 else paths[0] for key, paths in files.items()}
    lines = [f"{key} = {json.dumps(value)}" for key, value in (keys | study.options).items()]
    (file := tmp_path / "study.toml").write_text("\n".join([f"[steps.{name}]", *lines]))
    outcome = fechner.run(file, dry_run=True)
    assert not outcome.failures and outcome.forecasts[name].seconds > 0
    assert not outcome.folder.exists()
