"""Times on device memory as an SVG, with a panel for each mode and both axes logarithmic.

It has no background, and its colours are mid tones, so that it reads on light and dark pages.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from html import escape

from .jobs import SetupError
from .results import Results, size_text
from .tables import EMULATED, mode_title

INK = "#7a828c"
PANEL_WIDTH, PANEL_HEIGHT, GAP = 340, 230, 30
LEFT, TOP, RIGHT, BOTTOM = 74, 58, 24, 66
LEGEND_STEP = 88
LABEL_WIDTH = 36

# For each size, microseconds.
Curve = dict[int, float]


@dataclass(frozen=True)
class Series:
    label: str
    benchmark: str
    # The fastest of these is drawn at each size.
    contenders: tuple[str, ...]
    # The dashes tell the lines apart without colour.
    style: str


@dataclass(frozen=True)
class Plot:
    what: str
    title: str
    time_label: str
    # The first is gpuipc's, and lies on top.
    series: tuple[Series, ...]


OURS = 'stroke="#2f81f7" stroke-width="3"'
RIVAL = 'stroke="#d9730d" stroke-width="2" stroke-dasharray="8 3"'
OTHER_RIVAL = 'stroke="#1a9e77" stroke-width="2" stroke-dasharray="8 3 2 3"'
FLOOR = f'stroke="{INK}" stroke-width="2" stroke-dasharray="2 3"'
PEERS = ("smcuda", "smcuda-tuned", "ucx", "ucc", "ucc-ucp")

# By the option of compare that draws it.
PLOTS = {
    "plot": Plot(
        "ping-pong", "Ping-pong on device memory: one-way time by message size",
        "ping-pong, one way (µs)",
        (Series("gpuipc", "pingpong", ("gpuipc",), OURS),
         Series("smcuda", "pingpong", ("smcuda", "smcuda-tuned"), RIVAL),
         Series("UCX", "pingpong", ("ucx",), OTHER_RIVAL),
         Series("raw copy", "pingpong", ("raw",), FLOOR))),
    "plot_allreduce": Plot(
        "all-reduce", "MPI_Allreduce on device memory: time by size", "all-reduce (µs)",
        (Series("gpuipc", "coll-allreduce", ("gpuipc",), OURS),
         Series("fastest peer", "coll-allreduce", PEERS, RIVAL))),
    "plot_datatypes": Plot(
        "ping-pong of rows", "Rows of 256 bytes on device memory: one-way time by message size",
        "rows of 256 B, one way (µs)",
        (Series("packed", "rows", ("gpuipc",), OURS),
         Series("by host", "rows", ("btl-only",), RIVAL),
         Series("contiguous", "pingpong", ("gpuipc",), FLOOR))),
}


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    start: float
    length: float

    def place(self, value: float) -> float:
        share = math.log(value / self.low) / math.log(self.high / self.low)
        return round(self.start + self.length * share, 1)


def _curves(results: Results, plot: Plot) -> dict[str, dict[Series, Curve]]:
    """At the sizes of the first series' benchmark."""
    cases = results.cases()
    panels: dict[str, dict[Series, Curve]] = {}
    for key in cases:
        if (key.benchmark, key.memory) == (plot.series[0].benchmark, "device") and key.size > 0:
            for series in plot.series:
                case = cases.get(key._replace(benchmark=series.benchmark))
                times = [time for name in series.contenders if case and (time := case.time(name))]
                if times:
                    panels.setdefault(key.mode, {}).setdefault(series, {})[key.size] = min(times)
    return {mode: {series: curves[series] for series in plot.series if series in curves}
            for mode, curves in panels.items()}


def _time_ticks(times: list[float]) -> list[float]:
    """Round numbers, from one below the least time to one above the greatest."""
    low, high = min(times), max(times)
    steps = (1, 2, 5) if high / low < 1000 else (1,)
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
    ticks = [step * 10.0**power for power in powers for step in steps]
    first = max(tick for tick in ticks if tick < low)
    last = min(tick for tick in ticks if tick > high)
    return [tick for tick in ticks if first <= tick <= last]


def _text(x: float, y: float, words: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}"{more}>{escape(words)}</text>'


def _rule(path: str) -> str:
    return f'<path d="{path}" stroke="{INK}" stroke-opacity=".25"/>'


def _panel(title: str, curves: dict[Series, Curve], x: Axis, y: Axis,
           ticks: list[float]) -> list[str]:
    middle, bottom = x.start + x.length / 2, TOP + PANEL_HEIGHT
    parts = [_text(middle, TOP - 10, title, more=' font-weight="bold"'),
             _text(middle, bottom + 36, "message size (bytes)")]
    parts += [_rule(f"M{x.start:g} {y.place(tick):g}h{x.length:g}") for tick in ticks]
    labelled = -math.inf
    for size in sorted({size for curve in curves.values() for size in curve}):
        parts.append(_rule(f"M{x.place(size):g} {TOP}V{bottom}"))
        if x.place(size) - labelled >= LABEL_WIDTH:
            labelled = x.place(size)
            parts.append(_text(labelled, bottom + 17, size_text(size)))
    for series in reversed(curves):
        points = [(x.place(size), y.place(time)) for size, time in sorted(curves[series].items())]
        line = " ".join(f"{across:g},{down:g}" for across, down in points)
        parts.append(f'<g {series.style} fill="none"><title>{series.label}</title>'
                     f'<polyline points="{line}"/>')
        parts += [f'<circle cx="{across:g}" cy="{down:g}" r="1.5" stroke-dasharray="none"/>'
                  for across, down in points]
        parts.append("</g>")
    return parts


def svg(results: Results, plot: Plot) -> str:
    panels = _curves(results, plot)
    if not panels:
        raise SetupError("there is nothing to plot: the results have no"
                         f" {plot.series[0].benchmark} on device memory")
    curves = [curve for panel in panels.values() for curve in panel.values()]
    sizes = [size for curve in curves for size in curve]
    ticks = _time_ticks([time for curve in curves for time in curve.values()])
    y = Axis(ticks[0], ticks[-1], TOP + PANEL_HEIGHT, -PANEL_HEIGHT)
    width = LEFT + len(panels) * (PANEL_WIDTH + GAP) - GAP + RIGHT
    height = TOP + PANEL_HEIGHT + BOTTOM
    device = ", ".join(results.reported("device"))
    caption = EMULATED if results.reported("emulated") else f"{device}. Lower is better."

    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
             f' viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13"'
             f' fill="{INK}" role="img">',
             f"<title>{plot.title}</title>",
             _text(-(TOP + PANEL_HEIGHT / 2), 15, plot.time_label, more=' transform="rotate(-90)"'),
             _text(LEFT + (width - LEFT - RIGHT) / 2, height - 8, caption)]
    parts += [_text(LEFT - 6, y.place(tick) + 4, f"{tick:g}", "end") for tick in ticks]
    drawn = [series for series in plot.series
             if any(series in panel for panel in panels.values())]
    for index, series in enumerate(drawn):
        start = LEFT + (width - LEFT - RIGHT - len(drawn) * LEGEND_STEP) / 2 + index * LEGEND_STEP
        parts += [f'<path d="M{start:g} 14h22" {series.style}/>',
                  _text(start + 27, 18, series.label, "start")]
    for index, (mode, panel) in enumerate(panels.items()):
        left = LEFT + index * (PANEL_WIDTH + GAP)
        x = Axis(min(sizes) / 1.5, max(sizes) * 1.5, left, PANEL_WIDTH)
        parts += _panel(mode_title(results, mode), panel, x, y, ticks)
    return "\n".join([*parts, "</svg>\n"])
