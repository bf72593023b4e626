"""The page that every plot is drawn on: a path in 3D on the left, panels against time on the right."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d.art3d import Line3DCollection  # type: ignore[import-untyped]
from scipy.spatial.transform import Rotation

from hilctl.errors import InputError
from hilctl.files.atomic import replacing
from hilctl.trajectory import Array

INK, MUTED, FAINT, GRID = "#1f2933", "#616e7c", "#b8c1cc", "#e4e9ee"
COLOURS = ("#d6453d", "#2f9e63", "#2f6fdd", "#e39b17", "#8a55c9", "#1aa3b0", "#c9559b", "#616e7c")
"""x, y and z come first, in their usual colours."""
_POINTS = 1500
_TOOL_FRAMES = 7


class Page:
    """A picture with room for so many panels. The path's suffix chooses PNG, SVG or PDF."""

    def __init__(self, path: str | os.PathLike[str], panels: int, has_path: bool) -> None:
        self._path = Path(path).expanduser()
        self._format = self._path.suffix.lower().lstrip(".")
        if self._format not in ("png", "svg", "pdf"):
            raise InputError(f"cannot draw to {path}: its name must end in .png, .svg or .pdf")
        self._figure = Figure(figsize=(12.8, 7.2), dpi=125, facecolor="white")
        self._grid = self._figure.add_gridspec(
            panels, 1, left=0.555 if has_path else 0.075, right=0.97, top=0.845, bottom=0.085, hspace=0.42
        )
        self._panels: list[Axes] = []
        self._space: Any = None
        self._reference = np.empty((0, 3))

    def panel(self, title: str) -> Axes:
        above = self._panels[-1] if self._panels else None
        axes = self._figure.add_subplot(self._grid[len(self._panels)], sharex=above)
        if above:
            above.tick_params(labelbottom=False)
        axes.set_title(title, loc="left", fontsize=10.5, color=INK, fontweight="bold", pad=5, y=1)
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.spines["bottom"].set_color(FAINT)
        axes.tick_params(length=0, labelsize=9, labelcolor=MUTED, pad=4)
        axes.ticklabel_format(useOffset=False)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.grid(color=GRID)
        axes.margins(x=0, y=0.08)
        self._panels.append(axes)
        return axes

    def path(self, position: Array, colour_by: Array, label: str, quat_xyzw: Array | None = None) -> None:
        """Draws the path coloured by a value, with its ends, its shadow and a few tool frames."""
        space = self._axes_3d()
        seen = np.flatnonzero(~np.isnan(position).any(axis=1))
        if not len(seen):
            return
        kept = seen[_spread(len(seen), 4 * _POINTS)]
        points = position[kept]
        pieces = np.stack([points, np.vstack([points[1:], points[-1:]])], axis=1)
        line = Line3DCollection(pieces, array=colour_by[kept], cmap="viridis", lw=2.2, capstyle="round")
        space.add_collection3d(line)
        shown = np.vstack([points, self._reference])
        low, high = np.nanmin(shown, axis=0), np.nanmax(shown, axis=0)
        size = max((high - low).max(), 0.01)
        half = np.maximum(high - low, 0.45 * size) / 2 + 0.08 * size
        low, high = (low + high) / 2 - half, (low + high) / 2 + half
        space.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(low[2], high[2]))
        space.set_box_aspect(half, zoom=0.9)
        space.plot(*points[:, :2].T, low[2], color="#d9dfe6", lw=1.6, zorder=0)
        if quat_xyzw is not None:
            self._tool_frames(points, quat_xyzw[kept], 0.07 * size)
        for name, point, fill in (("start", points[0], "white"), ("end", points[-1], INK)):
            space.plot(*point, "o", color=INK, mfc=fill, ms=7, mew=1.6, label=name, zorder=9)

        bar = self._figure.colorbar(line, self._figure.add_axes((0.04, 0.085, 0.2, 0.014)), location="bottom")
        bar.outline.set_visible(False)
        bar.ax.tick_params(length=0, labelsize=9, labelcolor=MUTED)
        bar.set_label(label, fontsize=9.5, color=MUTED)

    def reference_path(self, position: Array, label: str) -> None:
        """Draws a pale path. Call it before `path`, which sets the view."""
        self._reference = position[_spread(len(position), 4 * _POINTS)]
        self._axes_3d().plot(*self._reference.T, color=FAINT, lw=5.5, alpha=0.75, label=label, zorder=1)

    def save(self, title: str, facts: Sequence[str]) -> None:
        title = "".join(c if c.isprintable() else " " for c in title[:80])
        text = self._figure.text
        text(0.04, 0.945, title, fontsize=17, fontweight="bold", color=INK, parse_math=False)
        text(0.04, 0.905, "   ·   ".join(facts), fontsize=10.5, color=MUTED, parse_math=False)
        self._panels[-1].set_xlabel("time (s)", fontsize=9.5, color=MUTED)
        style = {"frameon": False, "fontsize": 9, "labelcolor": MUTED, "ncols": 8, "columnspacing": 1.0}
        for axes in self._panels:
            if axes.get_legend_handles_labels()[0]:
                axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderpad=0, handlelength=1, **style)
        if self._space and (keys := self._space.get_legend_handles_labels())[0]:
            self._figure.legend(
                *keys, loc="center left", bbox_to_anchor=(0.26, 0.09), handlelength=1, **style
            )
        with replacing(self._path) as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self._figure.savefig(file, format=self._format)

    def _axes_3d(self) -> Any:
        if self._space is None:
            box = (0.0, 0.13, 0.5, 0.77)
            with rc_context({"grid.color": GRID}):  # 3D axes take it from nowhere else
                self._space = self._figure.add_axes(box, projection="3d", computed_zorder=False)
            self._space.view_init(elev=24, azim=-52)
            for name in "xyz":
                axis = getattr(self._space, f"{name}axis")
                axis.set_pane_color("#f7f9fb")
                axis.line.set_color(FAINT)
                axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
                axis.set_label_text(f"{name} (m)", fontsize=9.5, color=MUTED)
            self._space.tick_params(color=FAINT, labelsize=8.5, labelcolor=MUTED, pad=1)
        return self._space

    def _tool_frames(self, points: Array, quats: Array, length: float) -> None:
        along = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
        for i in np.searchsorted(along, np.linspace(0, along[-1], _TOOL_FRAMES)):
            if not np.isnan(quats[i]).any():
                for axis, colour in zip(Rotation.from_quat(quats[i]).as_matrix().T, COLOURS, strict=False):
                    ends = np.column_stack([points[i], points[i] + length * axis])
                    self._space.plot(*ends, color=colour, lw=1.3, zorder=5)


def draw(axes: Axes, t: Array, values: Array, labels: Sequence[str] = (), **style: Any) -> None:
    """A line for each column. A long one is thinned to its lows and highs, so no peak is lost."""
    values = values.reshape(len(t), -1)
    if len(t) > 4 * _POINTS:
        starts = _spread(len(t), _POINTS)
        extremes = np.stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)], axis=1)
        t, values = np.repeat(t[starts], 2), extremes.reshape(2 * len(starts), -1)
    for i, column in enumerate(values.T):
        colour = COLOURS[i % len(COLOURS)] if values.shape[1] > 1 else INK
        usual: dict[str, Any] = {"color": colour, "lw": 1.4}
        axes.plot(t, column, label=labels[i] if labels else None, **usual | style)


def _spread(count: int, most: int) -> Any:
    return np.linspace(0, count - 1, min(count, most)).astype(int)
