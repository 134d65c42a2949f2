"""Save a small result of every analysis for tests/release: ``python tools/store_results.py``.

Run it once for each release. To keep the archive small, only `decode` keeps its figures' files.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_LZMA, ZipFile

import fechner

_FEW = {"permutations": 19}
_STUDIES = {
    "decode": ({"voxel_size": 14}, {"radius": 14, **_FEW}),
    "meg": ({"runs": 6, "trials": 2, "channels": 6}, {"step": 0.1, **_FEW}),
    "betas": ({"voxel_size": 14, "runs": 2, "trials": 3}, {}),
    "rsa": ({"voxel_size": 14}, {"radius": 14, **_FEW}),
    "parts": ({"shape": (3, 3, 3), "objects": 4, "noise": 0.5, "rules": {"max": (1, 0)}}, {}),
    "boundary_meg": ({"items": 8, "runs": 4, "channels": 6, "noise": 1}, {"step": 0.1, **_FEW}),
    "features": ({"images": 8, "size": 32}, {"model": "gaborjet"}),
    "encode": ({"voxel_size": 10, "images": 150}, {"order": (), **_FEW}),
    "regress": ({"subjects": 3, "regions": 4, "time_points": 60}, {"restarts": 2, **_FEW}),
    "smoothing": ({"runs": 4}, {"explain": False, "fwhm": [0, 4]}),
}


def _analyse(name, seed=0):
    settings, options = _STUDIES[name]
    study = fechner.simulate(name, seed=seed, **settings)
    return getattr(fechner, study.analysis)(study.data, **study.inputs | study.options | options)


if __name__ == "__main__":
    results = {name: _analyse(name) for name in _STUDIES}
    results["group"] = fechner.group([_analyse("decode", seed) for seed in range(6)])
    target = Path(__file__).parents[1] / "tests" / "release" / f"{fechner.__version__}.zip"
    with TemporaryDirectory() as folder, ZipFile(target, "x", ZIP_LZMA) as archive:
        for name, result in results.items():
            for path in sorted(result.save(Path(folder, name)).rglob("*.*")):
                if name == "decode" or path.suffix not in (".png", ".pdf", ".html"):
                    archive.write(path, path.relative_to(folder))
