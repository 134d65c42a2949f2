"""Every command, whole, on a small input, a usual one, and one ten times as large.

Each runs once, in a new process, from gzipped files to the saved report. The function's share is
the call of the analysis, with its reading and without start-up, figures and saving.
"""

import shlex
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import fechner
from benchmarks.harness import in_new_process, timed
from fechner.analyses.demo import save_study

_PROGRAM = """
import time
from fechner.analyses.analysis import Analysis
from fechner.cli import main

def call(*arguments, call=Analysis.__call__, **options):
    global seconds
    start = time.perf_counter()
    result = call(*arguments, **options)
    seconds = time.perf_counter() - start
    return result

Analysis.__call__ = call
main({arguments!r})
print(seconds)
"""
_BRAINS = {"small": 8.6, "usual": 4.0, "ten times (long)": 1.85}
"""Voxel sizes in mm that give about 2,000, 21,000 and 210,000 voxels."""


def _measure(arguments, folder, threads):
    arguments = [*arguments, "--jobs", str(threads), "--out", f"{folder}/result"]
    whole, peak, printed = in_new_process(_PROGRAM.format(arguments=arguments))
    return f"command {whole:.1f} s; function {float(printed[-1]):.2g} s; {peak:.2f} GB at the peak"


def _measure_study(study, threads):
    with TemporaryDirectory() as folder:
        return _measure(shlex.split(save_study(study, f"{folder}/study"))[1:], folder, threads)


def simulated(threads, name, options=None, **settings):
    study = fechner.simulate(name, seed=7, **settings)
    return _measure_study(replace(study, options=study.options | (options or {})), threads)


def small_region(threads):
    study = fechner.simulate("decode", seed=7)
    study = replace(study, inputs=study.inputs | {"mask": study.truth["region"]}, options={})
    return _measure_study(study, threads)


def group(threads, voxel_size):
    with TemporaryDirectory() as folder:
        for seed in range(16):
            study = fechner.simulate("decode", seed=seed, runs=8, trials=2, voxel_size=voxel_size)
            options = {"radius": voxel_size, "classifier": "gnb", "permutations": 100}
            result = fechner.decode(study.data, **study.inputs, **options)
            replace(result, maps={}, draw=lambda _: ()).save(Path(folder, f"sub-{seed}"))
        return _measure(["group", f"{folder}/sub-*"], folder, threads)


def start_up(_):
    command = [Path(sys.executable).with_name("fechner"), "--help"]
    return f"{timed(lambda: subprocess.check_output(command), repeats=10)[0]:.2f} s (goal 0.3 s)"


def _brains(name, searchlight=True, **settings):
    return {
        f"{name}, {size}": partial(
            simulated,
            name=name,
            options={"radius": 2 * voxel} if searchlight else {},
            voxel_size=voxel,
            **settings,
        )
        for size, voxel in _BRAINS.items()
    }


def _sizes(name, setting, values, title=None, **settings):
    return {
        f"{title or name}, {size}": partial(simulated, name=name, **{setting: value}, **settings)
        for size, value in zip(_BRAINS, values, strict=True)
    }


CASES = {
    "--help": start_up,
    "one small region (goal 4 s)": small_region,
    **_brains("betas", searchlight=False, runs=5),
    **_brains("decode", conditions=["a", "b", "c"], runs=7, trials=5),
    **_sizes("meg", "channels", [12, 30, 300], "time × time", options={"permutations": 100}),
    **_brains("rsa", runs=7),
    **{f"group, {size}": partial(group, voxel_size=voxel) for size, voxel in _BRAINS.items()},
    **_sizes("parts", "shape", [(4, 4, 3), (8, 8, 8), (17, 17, 18)], objects=7, runs=9),
    **_brains("boundary", items=25, runs=5),
    **_sizes("features", "images", [30, 300, 3000], options={"model": "gabor"}),
    **_brains("encode", searchlight=False, images=300),
    **_sizes("regress", "subjects", [3, 6, 60], regions=30, time_points=250),
    **_sizes("smoothing", "trials", [1, 6, 60], runs=7, options={"explain": False}),
}
