"""One run's file as the time series of regions, with the response that its events predict."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fechner.analyses.betas.options import BetasOptions
from fechner.analyses.betas.timing import find_timing
from fechner.analyses.regress.options import RegressOptions
from fechner.data.columns import match
from fechner.data.preparation import drop_unusable
from fechner.design.regressors import Timeline
from fechner.errors import InputError, alternatives, counted
from fechner.io.arrays import read_array, read_feature_table
from fechner.io.data import read_patterns
from fechner.io.events import read_events
from fechner.io.files import ends_with
from fechner.io.masks import read_mask, read_regions
from fechner.io.sidecars import read_header, read_sidecars, sidecars_beside
from fechner.io.tables import TABLE_ENDINGS, read_table
from fechner.symbolic.settings import LARGEST_VALUE

FEWEST_TIME_POINTS = 10

_NO_REGIONS = ("role", "time", "times", "time_point", "timepoint", "volume", "frame", "index")


@dataclass(frozen=True, eq=False)
class Series:
    """What one file holds.

    Attributes
    ----------
    table : DataFrame
        A row for each time point, and a column for each region.
    numbered : bool
        Whether the columns had no names, and are only known by their position.
    last : str or None
        The name of a table's last column, if it holds a series.
    from_image : bool
    response : (time points,) float or None
        The hypothesised response to the chosen conditions.
    """

    table: pd.DataFrame
    numbered: bool
    last: str | None
    from_image: bool
    response: np.ndarray | None


def region_name(label: object) -> str:
    """A name that can stand in an equation: ``x12`` for column or label 12."""
    return f"x{label}" if str(label).isdigit() else str(label)


def read_series(
    source: Any, events: Any, title: str, options: RegressOptions, notes: list[str]
) -> Series:
    """Read a region table, or average an image's regions. Assumptions are added to ``notes``."""
    is_array = isinstance(source, np.ndarray) or ends_with(source, ".npy")
    is_table = is_array or isinstance(source, pd.DataFrame) or ends_with(source, *TABLE_ENDINGS)
    if is_table:
        if options.regions is not None or options.mask is not None:
            raise InputError(f"--regions and --mask are for images, and {title} is a table.")
        cells = (
            pd.DataFrame(read_array(source).values) if is_array else read_table(source, header=None)
        )
        table, numbered, last = _from_table(cells, title, notes)
    else:
        table, numbered, last = _from_image(source, title, options), False, None
    if len(table) < FEWEST_TIME_POINTS:
        raise InputError(
            f"{title} has {counted(len(table), 'time point')}. A run needs {FEWEST_TIME_POINTS}, "
            "with a row for each."
        )
    response = None
    if events is not None or options.high_pass:
        stored = None if is_table else read_header(source)[1]
        sidecar = read_sidecars(sidecars_beside(source))
        timing = BetasOptions.model_validate({"tr": options.tr})
        tr, start = find_timing(sidecar, stored, title, timing, notes)
        timeline = Timeline(start + tr * np.arange(len(table)), options.hrf)
        if options.high_pass:
            table = _without_drift(table, timeline, tr, options.high_pass)
        if events is not None:
            response = _response(read_events(events, tr=tr), timeline, title, options.conditions)
    return Series(table, numbered, last, not is_table, response)


def _from_table(
    cells: pd.DataFrame, title: str, notes: list[str]
) -> tuple[pd.DataFrame, bool, str | None]:
    headers = [str(name) for name in cells.columns]
    numbered = headers == [str(number) for number in range(len(headers))]
    names = [region_name(n + 1 if numbered else name) for n, name in enumerate(headers)]
    if repeated := list(pd.Index(names)[pd.Index(names).duplicated()]):
        raise InputError(f"{title} has several columns {repeated[0]!r}. Rename one.")
    try:
        patterns = read_feature_table(cells.set_axis(names, axis=1), _NO_REGIONS)
    except InputError as error:
        raise InputError(str(error).replace("The table", title, 1)) from None
    kept = [name for name in names if name not in patterns.samples.columns]
    if ignored := [name for name in patterns.samples.columns if name]:
        notes.append(f"These columns are not regions, and were ignored: {', '.join(ignored)}.")
    table = pd.DataFrame(patterns.values, columns=kept, dtype=float).dropna(axis=1, how="all")
    for row, column in np.argwhere(~(np.abs(table.to_numpy()) <= LARGEST_VALUE)):
        raise InputError(
            f"{title}, column {table.columns[column]!r}, row {row + 1}: "
            f"{table.iat[row, column]:g} is missing or too large. Fill it in, or remove the column."
        )
    return table, numbered, names[-1] if names[-1] in table else None


def _from_image(source: Any, title: str, options: RegressOptions) -> pd.DataFrame:
    if options.regions is None:
        raise InputError(f"{title} is no table. To average an image, give an atlas as --regions.")
    patterns = drop_unusable(read_patterns(source, regions=options.regions))
    space, locations = patterns.space, patterns.locations
    regions = read_regions(options.regions, space, locations, options.region_names)
    regions = {region_name(name): members for name, members in regions.items() if len(members)}
    if options.mask is not None:
        inside = read_mask(options.mask, space, locations)
        target = match(region_name(options.target), regions) if options.target else []
        regions = {
            name: members
            for name, members in regions.items()
            if name in target or inside[members].mean() >= max(options.overlap, 1e-12)
        }
        if not regions:
            raise InputError(f"The mask covers {options.overlap:g} of no region. Lower --overlap.")
    means = {name: patterns.values[:, at].mean(axis=1, dtype=float) for name, at in regions.items()}
    return pd.DataFrame(means)


def _without_drift(
    table: pd.DataFrame, timeline: Timeline, tr: float, hertz: float
) -> pd.DataFrame:
    if hertz >= 0.25 / tr:
        raise InputError(
            f"--high-pass is {hertz:g} Hz, which at a TR of {tr:g} s would remove most of the "
            "signal. Give a frequency such as 0.01, and not a period."
        )
    cosines, centred = timeline.drift(hertz), (table - table.iloc[0]).to_numpy()
    drift = cosines @ np.linalg.lstsq(cosines, centred)[0]
    return table - (drift - drift.mean(axis=0))


def _response(
    events: pd.DataFrame, timeline: Timeline, title: str, conditions: tuple[str, ...]
) -> np.ndarray:
    known, wanted = events["trial_type"].unique(), []
    for name in conditions:
        if not (found := match(name, known)):
            raise InputError(
                f"The events of {title} have no condition {name!r}. {alternatives(name, known)}"
            )
        wanted += found
    chosen = events[events["trial_type"].isin(wanted)] if wanted else events
    onsets, durations = chosen["onset"].to_numpy(), chosen["duration"].to_numpy()
    if np.mean(onsets >= timeline.times[-1]) >= 0.5:
        raise InputError(
            f"The events of {title} begin as late as {onsets.max():g} s, and the run ends at "
            f"{timeline.times[-1]:g} s. Give onsets in seconds, and check --tr."
        )
    return timeline.response(onsets, durations, np.ones(len(chosen)))
