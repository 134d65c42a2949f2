"""Results that earlier releases saved open whole."""

import json
from pathlib import Path
from zipfile import ZipFile

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import fechner

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"))


def folders(path):
    with ZipFile(path) as archive:
        return sorted({name.split("/")[0] for name in archive.namelist()})


@pytest.mark.parametrize(
    ("path", "name"),
    [pytest.param(p, name, id=f"{p.stem}-{name}") for p in ARCHIVES for name in folders(p)],
)
def test_everything_opens_and_draws(path, name, tmp_path):
    with ZipFile(path) as archive:
        archive.extractall(tmp_path)
    folder = tmp_path / name
    record, result = json.loads((folder / "provenance.json").read_bytes()), fechner.load(folder)
    assert (result.summary, result.methods) == (record["summary"], record["methods"])
    for kind, entries in record["contents"].items():
        assert list(getattr(result, kind)) == list(entries)
    for key, entry in record["contents"]["tables"].items():
        stored, table = pd.read_csv(folder / entry["file"], sep="\t"), result.tables[key]
        numeric = table.select_dtypes("number").columns
        assert list(table) == list(stored)
        np.testing.assert_allclose(table[numeric].astype(float), stored[numeric].astype(float))
    for key, entry in record["contents"]["maps"].items():
        stored = nib.load(folder / entry["file"])
        np.testing.assert_array_equal(result.maps[key].get_fdata(), stored.get_fdata())
    assert len(result.figures()) >= len(record["figures"])


def test_this_release_is_stored():
    assert fechner.__version__ in [path.stem for path in ARCHIVES], "Run tools/store_results.py"
