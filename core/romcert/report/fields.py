"""A run's field on its mesh, beside the bound on its error."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator

from romcert.arrays import Floats, Vector
from romcert.digits import with_bound
from romcert.errors import InvalidInput
from romcert.mesh import Mesh
from romcert.report.plots import drawing
from romcert.report.scene import Scene
from romcert.scratch import spans
from romcert.system import Field, System

INK = "#1b2430"
WARM = ListedColormap(colormaps["inferno"](np.linspace(0.2, 1, 256)))
"""Without its black end, on which no shape shows."""
COOL = ListedColormap(colormaps["Blues"](np.linspace(0.08, 0.8, 256)))
CHUNK_VALUES = 2**22
"""Of the states that are searched at once: 32 MB, however long the run."""


class Described(Protocol):
    @property
    def system(self) -> System: ...


class Predicted(Protocol):
    """A `Run`, which this package may not import."""

    @property
    def model(self) -> Described: ...

    @property
    def times(self) -> Vector: ...

    @property
    def steady(self) -> bool: ...

    def states(self, steps: int | slice) -> Floats: ...

    def entry_bound(self, steps: int) -> Floats | None: ...


@dataclass(frozen=True)
class View:
    """One field on its mesh. A vector is shown by its length."""

    mesh: Mesh
    field: Field
    entries: slice

    @classmethod
    def of(cls, system: System, name: str | None) -> "View":
        placed = system.placed()
        if system.mesh is None or not placed:
            raise InvalidInput("This model has no mesh to draw a field on.")
        for field, entries in placed:
            if name in (None, field.name):
                return cls(system.mesh, field, entries)
        raise InvalidInput(f"The mesh holds only: {', '.join(each.name for each, _ in placed)}.")

    @property
    def on(self) -> str:
        return self.field.on or ""

    def values(self, states: Floats) -> Floats:
        own, parts = states[..., self.entries], self.field.components
        return (
            own if parts == 1 else np.linalg.norm(own.reshape(*own.shape[:-1], -1, parts), axis=-1)
        )

    def highest_step(self, run: Predicted) -> int:
        """The last of those that look the same, since a run takes time to fill its field."""
        pieces = spans(len(run.times), CHUNK_VALUES // self.field.size)
        highest = np.concatenate([self.values(run.states(each)).max(axis=-1) for each in pieces])
        return len(highest) - 1 - int(highest[::-1].argmax())

    def draw(self, axes: Axes, scene: Scene, values: Vector, scale: ScalarMappable) -> None:
        image = scene.image(values, self.on)
        pixels, covered = np.full((*image.shape, 3), 255, np.uint8), ~np.isnan(image)
        colours = scale.to_rgba(image[covered], bytes=True)[:, :3]
        pixels[covered] = colours * scene.light[covered, None].astype(np.float32)
        axes.imshow(pixels, origin="lower")
        for ends, levels in self._lines(values):
            lines = LineCollection(
                list(scene.place(ends)), colors=scale.to_rgba(levels), linewidths=4
            )
            axes.add_collection(lines).set_clip_on(False)
        axes.set_axis_off()
        shape: dict[str, Any] = {"location": "bottom", "shrink": 0.75, "aspect": 34, "pad": 0.03}
        bar = axes.figure.colorbar(scale, ax=axes, ticks=MaxNLocator(5), **shape)
        bar.set_label(self.field.unit, parse_math=False)

    def mark_highest(self, axes: Axes, scene: Scene, values: Vector, bounds: Vector | None) -> str:
        """And say what it is."""
        site = int(values.argmax())
        x, y = scene.place(self.mesh.position(self.on, site))
        axes.plot(x, y, "o", markersize=7, color="white", markeredgecolor=INK, clip_on=False)
        where = self.field.entry(site * self.field.components).name.rpartition(" at ")[2]
        value = with_bound(
            values[site], np.inf if bounds is None else bounds[site], self.field.unit
        )
        return f"○ highest: {value}, at {where}"

    def _lines(self, values: Vector) -> Iterator[tuple[Floats, Vector]]:
        """Beams and springs, which have no face."""
        for block in (each for each in self.mesh.blocks if each.shape.startswith("line")):
            ends = block.nodes[:, :2]
            levels = values[ends].mean(axis=1) if self.on == "nodes" else values[block.cells]
            yield self.mesh.points[ends], levels


def plot_field(run: Predicted, step: int | None = None, of: str | None = None) -> Figure:
    """By default the first field on the mesh, at the step of its highest value."""
    system = run.model.system
    view, steps = View.of(system, of), len(run.times)
    if run.states(0).ndim > 1:
        raise InvalidInput("A batch cannot be plotted. Predict the one run that you want.")
    if step is not None and not -steps <= step < steps:
        raise InvalidInput(f"The run has the steps 0 to {steps - 1}.")
    step = view.highest_step(run) if step is None else step
    values, doubts = view.values(run.states(step)), run.entry_bound(step)
    bounds = view.values(doubts) if doubts is not None and np.isfinite(doubts).all() else None
    field, (scene, cut) = view.field, Scene.showing(view.mesh, view.on, int(values.argmax()))
    when = "" if run.steady else f" at {run.times[step]:g} {system.time.unit}".rstrip()
    count, (rows, columns) = 1 if bounds is None else 2, scene.shown.shape
    height = 1.5 + 5.2 * min(max(rows / columns, 0.1), 0.75)
    figure = Figure(figsize=(5.4 * count, height), layout=ConstrainedLayoutEngine(wspace=0.06))
    panels = figure.subplots(1, count, squeeze=False)[0]
    view.draw(panels[0], scene, values, ScalarMappable(Normalize(values.min(), values.max()), WARM))
    name = field.name if field.components == 1 else f"|{field.name}|"
    _heading(
        panels[0],
        name + when + ", cut open" * cut,
        view.mark_highest(panels[0], scene, values, bounds),
    )
    if bounds is not None:
        view.draw(panels[1], scene, bounds, ScalarMappable(Normalize(0, bounds.max()), COOL))
        _heading(panels[1], "Bound on its error", f"at each {view.on.removesuffix('s')}")
    return figure


def _heading(axes: Axes, title: str, detail: str) -> None:
    axes.set_title(title, parse_math=False, color=INK, pad=24, fontweight="bold")
    above: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    axes.annotate(detail, (0.5, 1), (0, 8), ha="center", color=INK, parse_math=False, **above)


def field_picture(run: Predicted, step: int | None = None, of: str | None = None) -> bytes:
    """`plot_field` as a PNG. Any thread may call it."""
    with drawing:
        plot_field(run, step, of).savefig(stream := io.BytesIO(), format="png", dpi=160)
    return stream.getvalue()
