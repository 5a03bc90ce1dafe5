"""Drawings of a tree and of a sphere for the course's chapters, and the data of their moving figures."""

import io
import json
import math
from collections.abc import Iterable, Sequence
from statistics import fmean

import matplotlib.pyplot as plt
import numpy as np
import torch
from IPython.display import HTML, Image
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.text import Text
from PIL.Image import fromarray
from torch import Tensor
from torch.nn.functional import normalize

from hproto.figures import PALETTE, plain

TILT = math.radians(20)
FRAMES = 40

Colour = tuple[float, float, float]


def draw_tree(paths: Iterable[tuple[str, ...]], widths: Sequence[float] | None = None) -> Axes:
    """Draw a tree from its root on the left, one leaf a line.

    Args:
        paths: The names from below the root down to each leaf.
        widths: The room for the names of each level, in any unit. By default all have the same.
    """
    leaves = sorted(paths)
    widths = widths or [1] * max(map(len, leaves))
    axes = plt.subplots(figsize=(7.5 if len(widths) > 3 else 5.2, 0.4 + 0.2 * max(len(leaves), 8)))[1]
    colours = {name: PALETTE[at % 5] for at, name in enumerate(dict.fromkeys(path[0] for path in leaves))}
    size = 11 if len(leaves) < 15 else 8.5

    def place(node: tuple[str, ...]) -> tuple[float, float]:
        lines = [line for line, path in enumerate(leaves) if path[: len(node)] == node]
        return sum(widths[: len(node) - 1]) + 0.06 * sum(widths) if node else 0, fmean(lines)

    for node in sorted({path[:level] for path in leaves for level in range(1, len(path) + 1)}):
        (x, y), (parent_x, parent_y) = place(node), place(node[:-1])
        fork = x - 0.02 * sum(widths)
        axes.plot([parent_x, fork, fork, x], [parent_y, parent_y, y, y], color=colours[node[0]])
        name = plain(node[-1].replace("_", " "))
        axes.text(x, y, name, va="center", fontsize=size, bbox={"color": "white", "pad": 1})
    axes.text(0, place(())[1], "root ", ha="right", va="center", fontsize=size)
    axes.set(xlim=(0, 1.06 * sum(widths)), ylim=(len(leaves) - 0.5, -0.5))
    axes.axis("off")
    return axes


def _project(points: Tensor, back: bool = False) -> tuple[Tensor, Tensor, Tensor]:
    """Where unit vectors in 2 or 3 dimensions fall on the page: across, up, and whether each is in view."""
    if points.shape[-1] == 2:
        return points[..., 0], points[..., 1], torch.ones(points.shape[:-1], dtype=torch.bool)
    x, y, z = points.unbind(-1)
    up, towards = z * math.cos(TILT) + y * math.sin(TILT), z * math.sin(TILT) - y * math.cos(TILT)
    return (-x, up, towards < 0) if back else (x, up, towards >= 0)


def _outline(axes: Axes, dim: int, back: bool = False) -> None:
    """An empty circle, or in 3 dimensions an empty globe."""
    if dim == 3:
        north, east = torch.meshgrid(
            torch.linspace(-90, 90, 61).deg2rad(), torch.linspace(0, 360, 121).deg2rad(), indexing="ij"
        )
        grid = torch.stack([north.cos() * east.cos(), north.cos() * east.sin(), north.sin()], dim=2)
        across, up, facing = _project(grid, back)
        across = across.masked_fill(~facing, math.nan)
        for lines in ((across[::10].T, up[::10].T), (across[:, ::10], up[:, ::10])):
            axes.plot(*lines, color="0.88", linewidth=0.6, zorder=0)
    axes.add_patch(Circle((0, 0), 1, fill=False, color="0.6"))
    axes.set(xlim=(-1.15, 1.15), ylim=(-1.15, 1.15), aspect="equal")
    axes.axis("off")


def _disc(axes: Axes, x: float, y: float, name: str, colour: Colour) -> Text:
    rim = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": colour, "linewidth": 2.2}
    return axes.text(x, y, plain(name), ha="center", va="center", fontsize=11, color="black", bbox=rim)


def draw_circle(
    prototypes: Tensor, names: Sequence[str], embedding: Tensor, axes: Axes | None = None
) -> Axes:
    """Draw K × 2 named prototypes, and one embedding as an arrow."""
    axes = axes or plt.subplots(figsize=(4, 2.9))[1]
    _outline(axes, 2)
    for (x, y), name in zip(prototypes.tolist(), names, strict=True):
        axes.plot([0, x], [0, y], ":o", color=PALETTE[0], markevery=[1], markersize=8)
        side = "center" if abs(x) < 0.1 else "left" if x > 0 else "right"
        axes.text(1.13 * x, 1.17 * y, plain(name), ha=side, va="center")
    x, y = embedding.tolist()
    axes.arrow(0, 0, x, y, width=0.025, length_includes_head=True, color=PALETTE[3], zorder=3)
    # The arrow's name goes on the side where fewer prototypes lie.
    left = normalize(torch.tensor([-y, x]), dim=0)
    aside = -0.16 * left if prototypes.mean(dim=0) @ left > 0 else 0.16 * left
    across, up = (embedding / 2 + aside).tolist()
    axes.text(across, up, "$f$", fontsize=13, ha="center", va="center")
    return axes


def _clear_view(points: Tensor) -> Tensor:
    """Of many 3 × 3 rotations and reflections, the one that best keeps points off the rim and each other."""
    turns = torch.linalg.qr(torch.randn(500, 3, 3, generator=torch.Generator().manual_seed(0))).Q
    across, up, _ = _project(points @ turns)
    places = torch.stack([across, up], dim=2)
    gaps = (torch.cdist(places, places) + torch.eye(len(points))).amin(dim=2)
    return turns[gaps.minimum(2 * (1 - places.norm(dim=2))).amin(dim=1).argmax()]


def draw_embeddings(axes: Axes, embeddings: Tensor, labels: Tensor, prototypes: Tensor, back: bool) -> None:
    """Draw one side of the sphere, with N × 3 embeddings as dots and up to ten prototypes as discs."""
    _outline(axes, 3, back)
    turn = _clear_view(prototypes)
    across, up, facing = _project(normalize(embeddings) @ turn, back)
    colours = np.array(PALETTE)[labels[facing].numpy()]
    axes.scatter(across[facing], up[facing], s=7, c=colours, linewidths=0)
    for label, (x, y, seen) in enumerate(zip(*_project(prototypes @ turn, back), strict=True)):
        if seen:
            _disc(axes, float(x), float(y), str(label), PALETTE[label])


def film(circle: Tensor, sphere: Tensor, names: Sequence[str], groups: Tensor | None = None) -> Image:
    """An animation of named points: steps × points × 2 on a circle, beside steps × points × 3 on a sphere.

    It opens on the last step, so that it also serves as a still. Points in one of ``groups`` share a colour.
    """
    figure = Figure(figsize=(6.6, 3.4))
    canvas = FigureCanvasAgg(figure)
    colours = [PALETTE[group] for group in (range(len(names)) if groups is None else groups.tolist())]
    points = []
    for axes, path in zip(figure.subplots(1, 2), (circle, sphere @ _clear_view(sphere[-1])), strict=True):
        _outline(axes, path.shape[2])
        for track, name, colour in zip(path.unbind(1), names, colours, strict=False):
            (line,) = axes.plot([], [], color=colour, linewidth=1.5, alpha=0.7)
            points.append((_project(track), line, _disc(axes, 0, 0, name, colour)))
    title = figure.suptitle("step")
    canvas.draw()
    figure.set_layout_engine("none")

    last, frames = len(circle) - 1, []
    # Most of the motion is early, so the frames are closest together there.
    for step in (last, *sorted({round(last * (frame / FRAMES) ** 2.5) for frame in range(FRAMES)})):
        title.set_text(f"step {step}")
        for (across, up, facing), line, disc in points:
            line.set_data(across[: step + 1], up[: step + 1])
            disc.set(x=float(across[step]), y=float(up[step]), zorder=4 if facing[step] else 3)
            for part in filter(None, (disc, disc.get_bbox_patch())):
                part.set_alpha(1 if facing[step] else 0.45)
        canvas.draw()
        frames.append(fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    milliseconds = [2500, 800, *[110] * (len(frames) - 2)]
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=milliseconds, loop=0)
    return Image(file.getvalue(), format="gif")


def live(name: str, **data: object) -> HTML:
    """The data with which the book's ``live.js`` makes the figure of the cell before this one move.

    Elsewhere nothing shows. Tensors are written as lists.
    """
    text = json.dumps(data, separators=(",", ":"), default=Tensor.tolist).replace("<", "\\u003c")
    return HTML(f'<script type="application/json" data-live="{name}">{text}</script>')
