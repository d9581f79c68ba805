"""Figures of models and runs. They need no display, and leave pyplot's state alone."""

import threading
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from romcert.arrays import Floats, Matrix
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.system import System, named

COLOURS = ("#1f5fbf", "#d9730d", "#2b8a5a", "#8a4fc4", "#c23b5a", "#5c6b7a")
POINTS = 1000
"""Of a mode's curve: more than its figure has pixels across."""
CARD = (3.6, 2.9)
"""Inches: the size of a small figure."""
LINES: dict[str, dict[str, Any]] = {
    "bound": {"label": "bound", "color": COLOURS[1], "linewidth": 3.5, "alpha": 0.75},
    "error": {"label": "error", "color": COLOURS[0], "linewidth": 1.4},
    "projection": {"label": "projection error", "color": COLOURS[0], "linewidth": 1.4},
}
drawing = threading.RLock()
"""matplotlib's text layout is not thread-safe."""


def panels(count: int = 1, size: tuple[float, float] = (4.8, 3.1)) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(size[0] * count, size[1]), layout="constrained")
    axes = list(figure.subplots(1, count, squeeze=False)[0])
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.grid(color="#e6e9ee")
        each.set_prop_cycle(color=COLOURS)
    return figure, axes


def plot_errors(axes: Axes, x: Floats, series: Mapping[str, Floats], **style: Any) -> None:
    """On a logarithmic axis, where zero and infinity leave a gap."""
    for name, values in series.items():
        shown = np.where((values > 0) & (values < 1e99), values, np.nan)
        axes.plot(x, shown, **LINES[name], **style)
        if np.isfinite(shown).any():
            axes.set_yscale("log")
    axes.legend(frameon=False)


def plot_run(title: str, system: System, run: Tree) -> Figure:
    times, bounds, error = run["times"], run["output_bound"], run["error_bound"]
    figure, axes = panels(1 if error is None else 2)
    values = run["outputs"] if system.outputs else run["reduced"]
    shown = system.outputs or named((), values.shape[1], "reduced")
    for index, (colour, quantity) in enumerate(zip(COLOURS, shown, strict=False)):
        axes[0].plot(times, column := values[:, index], label=quantity.label)
        if bounds is not None:
            width = np.where(np.isfinite(bounds), bounds, np.nan)[:, index]
            band = column - width, column + width
            axes[0].fill_between(times, *band, color=colour, alpha=0.25, linewidth=0)
    axes[0].set_title(title, parse_math=False)
    for text in axes[0].legend(frameon=False).texts:
        text.set_parse_math(False)
    if error is not None:
        plot_errors(axes[1], times, {"bound": error})
        axes[1].set_title("Error of the state")
    for each in axes:
        each.set_xlabel(system.time.label, parse_math=False)
    return figure


def model_figures(
    summary: Tree, record: Reader, basis: Matrix
) -> Iterator[tuple[str, str, Figure]]:
    """The title, caption and figure of each view that the model's record allows."""
    linear = summary["certificate"] in ("deterministic", "probabilistic")
    source = " The error is taken against the certificate's richer model." * linear
    if record.has("ranks"):
        figure, axes = _recorded(record.table("ranks"), "rank", marker=".")
        axes.axvline(summary["rank"], color=COLOURS[5], linestyle=":")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        caption = "The largest on the training runs, relative to how far they move."
        yield "Error against rank", f"{caption} The dotted line is this model.", figure
    if record.has("training"):
        figure, axes = _recorded(record.table("training"), "time")
        axes.set_xlabel(summary["labels"]["time"], parse_math=False)
        which = "unseen" if record.has("unseen_runs") else "training"
        caption = f"On the {'first' if linear else 'worst'} {which} run, in the model's norm."
        yield "Error against time", caption + source, figure
    figure, (axes,) = panels(size=CARD)
    entries = np.unique(np.linspace(0, len(basis) - 1, POINTS).astype(int))
    for index, mode in enumerate(basis.T[:4]):
        axes.plot(entries, mode[entries], linewidth=1.2, label=str(index + 1))
    axes.set_xlabel("entry of the state")
    figure.legend(frameon=False, loc="outside upper center", ncols=4, columnspacing=0.8)
    yield "Basis modes", "The first shapes from which the model builds a state.", figure


def _recorded(curves: Reader, against: str, **style: Any) -> tuple[Figure, Axes]:
    figure, (axes,) = panels(size=CARD)
    x = curves.array(against, "points")
    series = {name: curves.array(name, len(x)) for name in LINES if curves.has(name)}
    plot_errors(axes, x, series, **style)
    axes.set_xlabel(against)
    return figure, axes
