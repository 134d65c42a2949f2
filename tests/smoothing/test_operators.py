"""The smoothing operator of a grid and of a mesh: applying it, undoing it, and refusing to."""

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn.image import smooth_img
from scipy import ndimage
from scipy.spatial import ConvexHull, Delaunay
from scipy.stats import multivariate_normal
from sklearn.svm import SVC

from fechner import GridSmoother, InputError, MeshSmoother

FWHM_PER_SD = np.sqrt(8 * np.log(2))


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def dense(smoother):
    size = int(np.prod(smoother.shape))
    return smoother.apply(np.eye(size).reshape(size, *smoother.shape)).reshape(size, size).T


def sphere(count, radius):
    z, angle = 1 - (2 * np.arange(count) + 1) / count, np.pi * (3 - 5**0.5) * np.arange(count)
    ring = np.sqrt(1 - z**2)
    points = radius * np.column_stack([ring * np.cos(angle), ring * np.sin(angle), z])
    return points, ConvexHull(points).simplices


@given(
    shape=st.lists(st.integers(1, 9), min_size=1, max_size=3),
    fwhm=st.floats(0, 15),
    spacing=st.lists(st.floats(1, 4), min_size=3, max_size=3),
)
def test_a_grid_is_smoothed_as_scipy_does_it(shape, fwhm, spacing):
    spacing, values = np.array(spacing[: len(shape)]), noise(*shape)
    expected = ndimage.gaussian_filter(values, fwhm / FWHM_PER_SD / spacing, truncate=12)
    found = GridSmoother(shape, fwhm, spacing=spacing).apply(values)
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("shape", [(9, 8, 7, 3), (9, 8, 1, 3), (9, 8, 7)])
def test_anisotropic_and_one_slice_images_are_smoothed_as_nilearn_does_it(shape):
    affine = np.array([[0, 2, 0, 5], [-1.5, 0, 0, 0], [0, 0, 4, 0], [0, 0, 0, 1]])
    image = nib.Nifti1Image(noise(*shape), affine)
    smoother = GridSmoother.for_image(image, 4)
    smoothed = smoother.apply(image)
    np.testing.assert_array_equal(smoothed.affine, affine)
    np.testing.assert_allclose(smoothed.get_fdata(), smooth_img(image, 4).get_fdata(), atol=1e-4)
    np.testing.assert_allclose(smoother.invert(smoothed).get_fdata(), image.get_fdata(), atol=1e-6)


def test_a_missing_rim_stays_missing_and_does_not_spread():
    values = np.pad(noise(6, 6), 2, constant_values=np.nan)
    smoother = GridSmoother(values.shape, 3)
    expected = ndimage.gaussian_filter(np.nan_to_num(values), 3 / FWHM_PER_SD, truncate=12)
    np.testing.assert_allclose(smoother.apply(values), expected + 0 * values, atol=1e-12)
    with pytest.raises(InputError, match="64 values are missing"):
        smoother.invert(smoother.apply(values))


def test_the_gains_and_the_condition_number_are_those_of_the_dense_matrix():
    smoother = GridSmoother((7, 6, 3), 5, spacing=(2, 3, 4))
    matrix = dense(smoother)
    np.testing.assert_allclose(np.sort(smoother.gains, None), np.linalg.eigvalsh(matrix))
    assert smoother.condition_number == pytest.approx(np.linalg.cond(matrix))


@pytest.mark.parametrize(("shape", "sd"), [((200,), 2.1), ((120, 109), 1.5), ((30, 30, 30), 1.25)])
def test_float64_is_recovered_up_to_the_limit_and_refused_beyond(shape, sd):
    values, smoother = noise(*shape), GridSmoother(shape, sd * FWHM_PER_SD)
    np.testing.assert_allclose(smoother.invert(smoother.apply(values)), values, rtol=0, atol=1e-6)
    wider = GridSmoother(shape, 1.1 * sd * FWHM_PER_SD)
    with pytest.raises(InputError, match="cannot be undone"):
        wider.invert(wider.apply(values))


@pytest.mark.parametrize(
    "store",
    [np.float32, lambda x: x.astype(np.float32).astype(float), lambda x: np.int16(1000 * x)],
)
def test_coarser_storage_is_recognised(store):
    smoother = GridSmoother((40, 40), 3)
    with pytest.raises(InputError, match="of the spatial frequencies survive"):
        smoother.invert(store(smoother.apply(noise(40, 40))))


def test_float32_gives_back_the_surviving_waves_and_no_others():
    smoother = GridSmoother((100,), 6)
    kept = smoother.surviving(np.float32, tolerance=1e-2)
    half_periods = np.arange(100)
    waves = np.cos(np.pi * np.outer(half_periods, np.arange(100) + 0.5) / 100)
    longer = half_periods < 200 / kept.wavelength - 0.5
    assert 0.3 < kept.share == pytest.approx(longer.mean()) and kept.share < 0.8
    stored = smoother.apply(waves).astype(np.float32)
    found = smoother.recover(stored, tolerance=1e-2, precision=np.finfo(np.float32).eps)
    np.testing.assert_allclose(found, waves * longer[:, None], atol=1e-2)


def test_the_papers_width_cannot_be_undone():
    picture, smoother = noise(120, 109), GridSmoother((120, 109), 50 * FWHM_PER_SD)
    assert smoother.condition_number == np.inf
    assert smoother.surviving(np.float64).share * picture.size < 144
    with pytest.raises(InputError, match="cannot be undone"):
        smoother.invert(smoother.apply(picture))
    assert np.linalg.norm(smoother.recover(smoother.apply(picture))) < np.linalg.norm(picture)


def test_noise_added_after_smoothing_gives_no_garbage_inverse():
    smoother = GridSmoother((40, 40), 3.4)
    with pytest.raises(InputError, match="given noise afterwards"):
        smoother.invert(smoother.apply(noise(40, 40)) + 0.01 * noise(40, 40, seed=1))


SMALL = [GridSmoother((5, 4, 3), 5, spacing=(2.5, 3, 4)), MeshSmoother(*sphere(60, 7), 5)]


@pytest.mark.parametrize("smoother", SMALL, ids=["grid", "mesh"])
def test_carried_weights_make_identical_decisions(smoother):
    classes = np.arange(400) % 2
    x = noise(400, 60) + 0.15 * classes[:, None] * noise(60, seed=1)
    model = SVC(kernel="linear").fit(x[:40], classes[:40])
    smoothed = smoother.apply(x.reshape(-1, *smoother.shape))
    carried = smoother.carry_weights(model.coef_.reshape(smoother.shape)).ravel()
    np.testing.assert_allclose(smoother.invert(smoothed).reshape(x.shape), x, atol=1e-6)
    smoothed = smoothed.reshape(x.shape)
    decisions = smoothed @ carried + model.intercept_
    np.testing.assert_allclose(decisions, model.decision_function(x), atol=1e-6)
    np.testing.assert_array_equal(decisions > 0, model.predict(x))
    assert np.mean(model.predict(smoothed) != model.predict(x)) > 0.1


def test_the_gaussian_likelihood_ratio_is_unchanged():
    smoother = GridSmoother((4, 3), 2)
    matrix, means, roots, x = dense(smoother), noise(2, 12), noise(2, 12, 30, seed=1), noise(50, 12)

    def log_ratio(points, mixing):
        first, second = (
            multivariate_normal(mixing @ mean, mixing @ root @ root.T @ mixing.T).logpdf(points)
            for mean, root in zip(means, roots, strict=True)
        )
        return first - second

    smoothed = smoother.apply(x.reshape(-1, 4, 3)).reshape(x.shape)
    np.testing.assert_allclose(log_ratio(smoothed, matrix), log_ratio(x, np.eye(12)), atol=1e-9)


def test_a_sphere_damps_its_harmonics_as_heat_does():
    points, faces = sphere(2000, 30)
    harmonic = np.prod(points / 30, axis=1)  # xyz has degree 3
    gain = np.exp(-3 * 4 / 30**2 * (16 / FWHM_PER_SD) ** 2 / 2)
    found = MeshSmoother(points, faces, 16).apply(harmonic)
    np.testing.assert_allclose(found, gain * harmonic, atol=0.002)


def test_a_meshs_surviving_share_is_near_the_count_of_its_gains():
    smoother = MeshSmoother(*sphere(400, 16), 16)
    gains = np.linalg.eigvals(dense(smoother)).real
    share = np.mean(gains > np.finfo(np.float32).eps / 1e-2)
    assert 0.2 < share < 0.9
    assert smoother.surviving(np.float32, tolerance=1e-2).share == pytest.approx(share, abs=0.03)


def test_a_mesh_is_smoothed_by_the_stated_width_and_not_across_a_fold():
    flat = np.indices((61, 41)).reshape(2, -1).T - [30.0, 20]
    folded = np.column_stack([np.abs(flat[:, 0]), flat[:, 1], 0.02 * flat[:, 0]])
    offsets = flat - [15, 0]
    smoother = MeshSmoother(folded, Delaunay(flat).simplices, 6)
    spread = smoother.apply(~offsets.any(axis=1))
    np.testing.assert_allclose(FWHM_PER_SD * np.sqrt(spread @ offsets**2), 6, rtol=0.01)
    assert np.abs(spread[flat[:, 0] < 0]).max() < 1e-6


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: GridSmoother((4, 4), -1), "0 or more"),
        (lambda: GridSmoother((4, 4), np.nan), "0 or more"),
        (lambda: GridSmoother((4, 0), 1), "shape"),
        (lambda: GridSmoother((4, 4), 1, spacing=(1, 0)), "spacing"),
        (lambda: GridSmoother((4, 4), 1).apply(noise(4, 5)), r"shape \(4, 5\)"),
        (lambda: GridSmoother((4,), 1).invert(noise(4), tolerance=0), "tolerance"),
        (lambda: MeshSmoother(*sphere(20, 5), -1), "0 or more"),
        (lambda: MeshSmoother(noise(3, 3), [[0, 1, 3]], 1), "no mesh"),
    ],
)
def test_bad_input_is_refused(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
