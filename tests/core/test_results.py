import json
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import as_image, design, patterns_for

import fechner
from fechner.results import page

HOSTILE = ["<script>alert(1)</script>", "=1+1", "../$a_$/é"]


@pytest.fixture(scope="module")
def result():
    samples = design(classes=3)
    image = as_image(patterns_for(samples, 24, effect=1), (4, 3, 2))
    samples["condition"] = samples["condition"].map(dict(zip("abc", HOSTILE, strict=True)))
    return fechner.decode(image, samples=samples, permutations=20)


def test_a_result_comes_back_whole_and_names_stay_text(result, tmp_path, open_report):
    folder = result.save(tmp_path / "out")
    loaded = fechner.load(folder)
    assert (loaded.summary, loaded.methods, loaded.provenance) == (
        result.summary,
        result.methods,
        result.provenance,
    )
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], table)
    for name, image in result.maps.items():
        np.testing.assert_array_equal(loaded.maps[name].get_fdata(), image.get_fdata())
    np.testing.assert_array_equal(loaded.effects["accuracy"].null, result.effects["accuracy"].null)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert "\t=1+1" not in (folder / "confusion.tsv").read_text()
    assert {"accuracy.pdf", "null.png"} <= {path.name for path in (folder / "figures").iterdir()}
    text = open_report(folder)
    assert all(name in text for name in HOSTILE)
    assert "<script>" not in loaded._repr_html_()


def test_only_our_own_files_are_replaced(result, tmp_path):
    result.save(result.save(tmp_path / "out"))
    (tmp_path / "out" / "figures" / "mine.txt").write_text("precious")
    with pytest.raises(fechner.InputError, match=r"mine\.txt"):
        result.save(tmp_path / "out")
    with pytest.raises(fechner.InputError, match="not ours"):
        result.save(tmp_path)
    with pytest.raises(fechner.InputError, match="is a file"):
        result.save(tmp_path / "out" / "scores.tsv")
    assert (tmp_path / "out" / "figures" / "mine.txt").read_text() == "precious"


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_result(result, tmp_path, monkeypatch, failure):
    before = (result.save(tmp_path / "out") / "provenance.json").read_text()

    def fail(*_):
        raise failure

    monkeypatch.setattr(page, "write_report", fail)
    with pytest.raises((fechner.InputError, KeyboardInterrupt)):
        result.save(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert (tmp_path / "out" / "provenance.json").read_text() == before


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "provenance.json").write_text(
        json.dumps({"software": "fechner", "format_version": 99})
    )
    with pytest.raises(fechner.InputError, match="Upgrade"):
        fechner.load(tmp_path)


def test_simulate_prints_a_command_that_finds_the_effect(command, tmp_path):
    printed = command("simulate", "decode", "--out", "my study")[1]
    assert command(*shlex.split(printed.splitlines()[-1])[1:], "--permutations", 39)[0] == 0
    found = fechner.load("decode-result")
    planted = fechner.read_patterns("my study/truth_region.nii.gz").values[0] > 0
    p = fechner.read_patterns(found.maps["p_fwe"]).values[0]
    assert np.mean(p[planted] <= 0.05) > 0.5
    assert len(found.provenance["inputs"]) == 3
    assert command("report", "decode-result", "--out", "copy")[0] == 0
    assert (tmp_path / "copy" / "report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["decode", "absent.nii"], "absent.nii does not exist"),
        (["decode", "a.nii", "--radius", "1e6"], "--radius is 1000000"),
        (["decode", "a.nii", "--permutations", "10000000000"], "--permutations is"),
        (["decode", "a.nii", "--radious", "3"], "--radious"),
        (["demo", "decoding"], "Did you mean 'decode'"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(command, tmp_path, arguments, message):
    status, printed = command(*arguments)
    assert status == 2 and message in printed and "Traceback" not in printed
    assert not list(tmp_path.iterdir())


def test_help_loads_no_numerics():
    code = (
        "import sys, fechner.cli; fechner.cli.main(['--help']); assert 'numpy' not in sys.modules"
    )
    assert "decode" in subprocess.check_output([sys.executable, "-c", code], text=True)
