"""What other packages write: SPM, CoSMoMVPA, BrainVoyager, fMRIPrep, BIDS, MNE and atlases."""

import gzip
import sys

import bvbabel
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from support import as_image

import fechner
from fechner.data.columns import numbers
from fechner.io.atlas_names import read_region_names
from fechner.io.confounds import read_confounds
from fechner.io.events import read_events
from fechner.io.masks import read_regions
from fechner.simulators.bold import responses


@pytest.fixture
def formats(real_data):
    return real_data / "formats"


def regions_in(source, data, names=None):
    patterns = fechner.read_patterns(data)
    return read_regions(source, patterns.space, patterns.locations, names)


def cells(*items):
    array = np.empty((1, len(items)), dtype=object)
    array[0, :] = items
    return array


@pytest.mark.parametrize("name", ["spm", "spm/SPM.mat"])
def test_an_spm_folder_from_another_computer(formats, name):
    patterns = fechner.read_patterns(formats / name, mask=formats / "spm/mask.nii")
    assert patterns.samples.to_dict("list") == {"condition": ["tapping"], "run": [1]}
    beta = nib.load(formats / "spm/beta_0001.nii").get_fdata().ravel(order="F")
    np.testing.assert_array_equal(patterns.values[0], beta[np.isfinite(beta)])


def test_spm_gives_each_conditions_canonical_response_in_each_run(tmp_path):
    names = ["Sn(1) left hand*bf(1)", "Sn(1) left hand*bf(2)", "Sn(1) left handxrt^1*bf(1)"]
    names += ["Sn(1) box*bf(1)", "Sn(1) R1", "Sn(2) box*bf(1)", "Sn(2) never*bf(1)"]
    names += ["Sn(1) constant", "Sn(2) constant"]
    design = np.ones((5, 1)) * ["never" not in name for name in names]
    savemat(tmp_path / "SPM.mat", {"SPM": {"xX": {"name": cells(*names), "X": design}}})
    for number in range(1, 10):
        image = as_image(np.full((1, 8), number), (2, 2, 2))
        image.to_filename(tmp_path / f"beta_{number:04}.nii")
    patterns = fechner.read_patterns(tmp_path)
    assert patterns.values[:, 0].tolist() == [1, 4, 6]
    assert patterns.samples.to_numpy().tolist() == [["left hand", 1], ["box", 1], ["box", 2]]
    (tmp_path / "beta_0006.nii").unlink()
    with pytest.raises(fechner.InputError, match=r"beta_0006\.nii is missing"):
        fechner.read_patterns(tmp_path)


def test_cosmo_dataset_and_neighbourhoods(formats):
    patterns = fechner.read_patterns(formats / "cosmo/ds_tiny.mat")
    assert patterns.values.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert patterns.samples[["condition", "run"]].to_numpy().tolist() == [[1, 2], [2, 2]]
    regions = regions_in(formats / "cosmo/nbrhood_tiny.mat", patterns)
    assert [members.tolist() for members in regions.values()] == [[0], [0, 2], [0, 1, 2], [1]]


def test_cosmo_voxels_count_from_one(tmp_path):
    affine = nib.affines.from_matvec(2 * np.eye(3), [10, 20, 30])
    dataset = {
        "samples": [[1.0, 2], [3, 4]],
        "sa": {"targets": [[1], [2]], "chunks": [[1], [1]], "labels": cells("face", "house").T},
        "fa": {"i": [[3, 1]], "j": [[2, 1]], "k": [[1, 1]]},
        "a": {"vol": {"mat": affine, "dim": [[3, 2, 2]]}},
    }
    savemat(tmp_path / "ds.mat", {"ds": dataset})
    patterns = fechner.read_patterns(tmp_path / "ds.mat")
    assert patterns.space.coordinates(patterns.locations).tolist() == [[12, 22, 32], [16, 24, 32]]
    assert patterns.values.tolist() == [[2, 1], [4, 3]]
    assert patterns.samples["condition"].tolist() == ["face", "house"]


def test_a_vtc_lies_as_bvbabel_turns_it_and_holds_its_regions(formats, tmp_path):
    packed = formats / "brainvoyager/sub-test03.vtc.gz"
    (plain := tmp_path / "run.vtc").write_bytes(gzip.decompress(packed.read_bytes()))
    patterns = fechner.read_patterns(packed)
    image = nib.as_closest_canonical(patterns.space.to_map(patterns.locations, patterns.values))
    assert image.shape == (134, 178, 32, 3)
    np.testing.assert_array_equal(image.dataobj, bvbabel.vtc.read_vtc(plain)[1])
    regions = regions_in(formats / "brainvoyager/sub-test03.voi", patterns)
    sizes = {name: len(members) for name, members in regions.items()}
    assert sizes == {"test voi 1": 90, "test-voi-2": 45, "test_voi_3": 27}
    first = patterns.space.indices(regions["test voi 1"]).tolist()
    assert [23, 7, 84] in first  # The file's first voxel: X 84, Y 7, Z 23.


@pytest.mark.parametrize(
    ("name", "count", "second"),
    [
        ("sub-test05.prt", 17, [16, 48, "faces"]),
        ("sub-test05_v3_vols.prt", 18, [38, 16, "Houses_RVF"]),
        ("sub-test05_v2_msec.prt", 115, [10.004, 2.001, "condition3"]),
        ("sub-test05_v3_msec_parametric_weights.prt", 115, [10.015, 2.001, "condition3", 1.5]),
    ],
)
def test_protocols_in_volumes_and_milliseconds(formats, name, count, second):
    events = read_events(formats / "brainvoyager" / name, tr=2)
    assert len(events) == count and events.iloc[1].tolist() == pytest.approx(second)


def test_betas_of_brainvoyagers_files(formats):
    folder = formats / "brainvoyager"
    lines = (folder / "sub-test04.sdm").read_text().splitlines()[-291:]
    motion = np.genfromtxt(lines, delimiter=12)  # Wide numbers leave no blank between columns.
    np.testing.assert_allclose(read_confounds(folder / "sub-test04.sdm").values, motion)
    series = np.random.default_rng(0).normal(0, 0.01, (291, 2)) + motion[:, :2]
    faces = 2.0 * np.array([8, 72, 136, 200])  # Blocks of 24 volumes, from volume 9 on.
    series[:, 0] += responses(2.0 * np.arange(291), faces, np.array(48.0)).sum(axis=1)
    result = fechner.betas(
        series, events=folder / "sub-test05.prt", confounds=folder / "sub-test04.sdm", tr=2
    )
    assert result.tables["samples"]["condition"].tolist() == ["faces", "objects"]
    np.testing.assert_allclose(result.maps["betas"], [[1, 0], [0, 0]], atol=0.02)


@pytest.mark.parametrize(
    ("name", "unsteady"),
    [("test-v21_desc-confounds_timeseries.tsv", 3), ("test_desc-confounds_regressors.tsv", 1)],
)
def test_fmripreps_confounds(formats, name, unsteady):
    table = pd.read_table(formats / "fmriprep" / name)
    for columns, count in [((), 12), (("motion24", "tissue", "a_comp_cor_0[0-4]"), 31)]:
        confounds = read_confounds(formats / "fmriprep" / name, columns)
        assert confounds.values.shape == (30, count) and confounds.values.notna().all(axis=None)
        np.testing.assert_allclose(confounds.values[1:], table[confounds.values.columns][1:])
    assert np.flatnonzero(confounds.unsteady).tolist() == list(range(unsteady))


@pytest.mark.parametrize(("name", "shape"), [("ds001", (158, 8)), ("ds105", (96, 3))])
def test_bids_events_reach_the_sample_table(formats, name, shape):
    (path,) = (formats / "bids" / name).glob("*events.tsv")
    expected = pd.read_table(path).rename(columns={"trial_type": "condition"})
    series = np.random.default_rng(0).standard_normal((310, 2))
    samples = fechner.betas(series, events=path, tr=2, per="trial").tables["samples"]
    assert expected.shape == shape
    pd.testing.assert_frame_equal(samples[expected.columns], expected, check_dtype=False)


def test_epochs_bring_their_metadata(real_data):
    samples = fechner.read_patterns(real_data / "eeglab_attention_rt/derived-epo.fif").samples
    assert samples["condition"].value_counts().to_dict() == {"pos1": 40, "pos2": 40}
    times = numbers(samples, "rt_ms")
    assert np.isnan(times).sum() == 6 and np.nanmedian(times) == pytest.approx(406, abs=0.5)


def test_surface_atlases_name_their_regions(formats):
    annotation = formats / "gifti/rh.aparc.annot.gii"
    image = nib.load(annotation)
    keys = {name: key for key, name in image.labeltable.get_labels_as_dict().items()}
    expected = np.flatnonzero(image.darrays[0].data == keys["fusiform"])
    np.testing.assert_array_equal(regions_in(annotation, annotation)["fusiform"], expected)
    with pytest.raises(fechner.InputError, match="another mesh"):
        regions_in(annotation, formats / "gifti/task.func.gii")

    (atlas,), (data,) = (formats.glob(f"cifti/*.{kind}.nii") for kind in ("dlabel", "dtseries"))
    regions = regions_in(atlas, data)
    assert len(regions) > 50 and "???" not in regions


def test_fsls_atlas_names_count_from_zero(real_data):
    atlas = real_data / "atlases/harvardoxford-cortical_label_all.nii.gz"
    regions = regions_in(atlas, atlas, real_data / "atlases/HarvardOxford-Cortical.xml")
    names = list(regions)
    assert (len(names), names[0], names[-1]) == (48, "Frontal Pole", "Occipital Pole")
    assert sum(map(len, regions.values())) == 131_074


@pytest.mark.parametrize(
    "text",
    [
        "index\tname\tcolor\n3\tV1\t#ff0000\n7\tFFA\t#00ff00\n",
        "ROI Label;ROI Name\n3;V1\n7;FFA\n",
        "3,V1\n7,FFA\n",
        "# FreeSurfer\n3  V1   255 0 0 0\n7  FFA  0 255 0 0\n",
        '3 255 0 0 1 1 1 "V1"\n7 0 255 0 1 1 1 "FFA"\n',
        "3 V1 2001\n7 FFA 2002\n",
    ],
)
def test_name_tables(tmp_path, text):
    (tmp_path / "names.txt").write_text(text)
    assert read_region_names(tmp_path / "names.txt") == {"3": "V1", "7": "FFA"}


@pytest.mark.parametrize(
    ("module", "name", "extra"), [("bvbabel", "a.vtc", "brainvoyager"), ("mne", "a-epo.fif", "meg")]
)
def test_a_missing_extra_says_how_to_install_it(monkeypatch, tmp_path, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).touch()
    with pytest.raises(fechner.InputError, match=rf"pip install .*\[{extra}\]"):
        fechner.read_patterns(tmp_path / name)
