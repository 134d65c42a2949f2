"""Any effect, drawn as its geometry demands."""

import matplotlib as mpl
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure

from fechner.data.volume import Volume
from fechner.results.effect import Effect
from fechner.results.figures.slices import draw_slices
from fechner.results.figures.style import BLUE, GREY, INK, new_figure, short
from fechner.results.result import Panel

_REGIONS_SHOWN = 40


def effect_panel(name: str, effect: Effect, *, sequential: bool = False) -> Panel:
    """Bars for regions, or a map, with the significant centres marked.

    A map's colours diverge from the baseline, unless they are ``sequential``.
    """
    title = effect.label[:1].upper() + effect.label[1:]
    if effect.space is None:
        figure, shown, mark = _draw_regions(effect), "by region", "Blue bars"
        if len(effect.observed) > _REGIONS_SHOWN:
            shown = f"in the {_REGIONS_SHOWN} regions with the strongest effect"
    else:
        figure, shown, mark = (
            _draw_map(effect, sequential),
            f"at each {effect.space.noun}",
            "Outlined",
        )
    caption = f"{title} {shown}."
    if effect.p_fwe is not None:
        marked = f"{mark}: corrected p ≤ 0.05." if effect.significant.any() else ""
        caption += f" {marked or 'None is significant after correction.'}"
    return Panel(name, figure, caption)


def _draw_regions(effect: Effect) -> Figure:
    excess = effect.observed - effect.baseline
    shown = np.sort(np.argsort(-np.abs(excess))[:_REGIONS_SHOWN])
    figure, axes = new_figure(4.8, 0.9 + 0.2 * len(shown))
    colours = np.where(effect.significant[shown] | (effect.p_fwe is None), BLUE, GREY)
    rows = np.arange(len(shown))
    bars = axes.barh(rows, excess[shown], left=effect.baseline, color=colours, height=0.7)
    axes.bar_label(bars, [f"{value:.3g}" for value in effect.observed[shown]], padding=3)
    axes.axvline(effect.baseline, color=INK, linewidth=0.8)
    axes.set_yticks(rows, [short(name) for name in effect.centres["region"].iloc[shown]])
    axes.use_sticky_edges = False
    axes.margins(x=0.15)
    axes.set(xlabel=effect.label, ylim=(len(shown) - 0.3, -0.7))
    return figure


def _draw_map(effect: Effect, sequential: bool) -> Figure:
    assert isinstance(effect.space, Volume)
    values = effect.observed
    colours = mpl.colormaps["viridis" if sequential else "RdBu_r"]
    reach = float(np.nanmax(np.abs(values - effect.baseline))) or 1.0
    scale = (
        Normalize(np.nanmin(values), np.nanmax(values))
        if sequential
        else CenteredNorm(effect.baseline, reach)
    )
    locations = effect.centres["location"].to_numpy()
    figure = draw_slices(
        effect.space,
        locations,
        values,
        effect.significant,
        peak=effect.peak,
        colours=colours,
        scale=scale,
    )
    key = ScalarMappable(scale, colours)
    bar = figure.colorbar(key, ax=figure.axes, label=effect.label, shrink=0.8)
    if np.nanmin(values) < np.nanmax(values):
        bar.ax.set_ylim(np.nanmin(values), np.nanmax(values))
    return figure
