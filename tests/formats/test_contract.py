"""One contract for real files of volume, surface, CIFTI, sensor and table data."""

import shutil

import mne
import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import fechner
from fechner.io.writers import write


def volume(path):
    image = nib.load(path)
    return image.get_fdata().reshape(np.prod(image.shape[:3]), -1, order="F").T


def surface(path):
    return np.array([array.data for array in nib.load(path).darrays])


def cifti(path):
    with path.open("rb") as file:
        offset = nib.Nifti2Header.from_fileobj(file, check=False).get_data_offset()
    return np.fromfile(path, "<f4", offset=offset)


def sensors(path):
    return 1e6 * mne.read_epochs(path, verbose="error").get_data().mT


def table(path):
    return np.loadtxt(path)


CONTE = "formats/cifti/Conte69."
FILES = {
    "formats/nifti/functional.nii": (volume, (20, 17 * 21 * 3), nib.Nifti1Image),
    "formats/nifti/example4d.nii.gz": (volume, (2, 128 * 96 * 24), nib.Nifti1Image),
    "formats/nifti/example_nifti2.nii.gz": (volume, (2, 32 * 20 * 12), nib.Nifti1Image),
    "formats/afni/example4d+orig.HEAD": (volume, (3, 33 * 41 * 25), nib.Nifti1Image),
    "formats/afni/example4d+orig.BRIK.gz": (volume, (3, 33 * 41 * 25), nib.Nifti1Image),
    "formats/afni/scaled+tlrc.HEAD": (volume, (1, 47 * 54 * 43), nib.Nifti1Image),
    "formats/afni/scaled+tlrc.BRIK": (volume, (1, 47 * 54 * 43), nib.Nifti1Image),
    **{
        f"formats/spm/{name}.nii": (volume, (1, 43 * 51 * 41), nib.Nifti1Image)
        for name in ("beta_0001", "beta_0002", "ResMS", "mask")
    },
    "formats/gifti/task.func.gii": (surface, (10, 642), nib.GiftiImage),
    "formats/gifti/rh.aparc.annot.gii": (surface, (1, 151_533), nib.GiftiImage),
    "formats/cifti/ones.dscalar.nii": (cifti, (1, 91_282), nib.Cifti2Image),
    f"{CONTE}MyelinAndCorrThickness.32k_fs_LR.dtseries.nii": (cifti, (2, 60_951), nib.Cifti2Image),
    f"{CONTE}MyelinAndCorrThickness.32k_fs_LR.ptseries.nii": (cifti, (2, 54), pd.DataFrame),
    f"{CONTE}parcellations_VGD11b.32k_fs_LR.dlabel.nii": (cifti, (3, 64_984), nib.Cifti2Image),
    "eeglab_attention_rt/derived-epo.fif": (sensors, (80, 129 * 32), mne.EvokedArray),
    "formats/spm/rp_V0001.txt": (table, (90, 6), pd.DataFrame),
}


@pytest.mark.parametrize("name", FILES)
def test_values_come_in_and_maps_go_out(real_data, tmp_path, name):
    oracle, shape, kind = FILES[name]
    patterns = fechner.read_patterns(real_data / name)
    expected = oracle(real_data / name).reshape(shape, order="F" if oracle is cifti else "C")
    np.testing.assert_allclose(patterns.values, expected, rtol=1e-6)
    assert len(patterns.samples) == shape[0]

    space, some = patterns.space, patterns.locations[::3]
    assert not space.describe(some).duplicated().any()
    made = space.to_map(some, expected[0, ::3])
    assert type(made) is kind
    path = write(made, tmp_path, "map")
    if kind is pd.DataFrame:
        back = pd.read_table(path)["value"]
    elif kind is mne.EvokedArray:
        back = mne.read_evokeds(path, verbose="error")[0].data.T.ravel()[some]
    else:
        again = fechner.read_patterns(path)
        assert again.space.matches(space) and np.isnan(np.delete(again.values[0], some)).all()
        back = again.values[0, some]
    np.testing.assert_allclose(back, expected[0, ::3], rtol=1e-6)


@pytest.mark.parametrize("name", [name for name in FILES if not name.endswith(".txt")])
def test_half_a_file_is_refused(real_data, tmp_path, name):
    source = real_data / name
    for file in source.parent.glob(source.name.split(".")[0] + ".*"):
        content = file.read_bytes()
        (tmp_path / file.name).write_bytes(content[: len(content) // (1 + (file == source))])
    with pytest.raises(fechner.InputError, match=source.name[:5]):
        fechner.read_patterns(tmp_path / source.name)


def test_an_afni_header_needs_its_values(real_data, tmp_path):
    with pytest.raises(fechner.InputError, match=r"scaled\+tlrc\.BRIK"):
        fechner.read_patterns(shutil.copy(real_data / "formats/afni/scaled+tlrc.HEAD", tmp_path))
