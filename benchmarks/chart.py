"""The throughput benchmark's chart."""

import math

from matplotlib.figure import Figure

COLUMNS = 3
PEER_COLOR = "#8a919b"
LEFT_OUT = "decoding alone", "files, compact"
BARS = {  # any other contender is a peer, and keeps its name
    "plain": ("step by step", "#c9ccd1"),
    "files, finished": ("visionfeed, files", "#5aa9e6"),
    "cache, finished": ("visionfeed, cache", "#1f6fc4"),
    "cache, compact": ("visionfeed, cache, uint8", "#123f73"),
}


def draw_chart(results, path):
    columns = min(len(results), COLUMNS)
    rows = math.ceil(len(results) / columns)
    figure = Figure(figsize=(4.2 * columns, 2.3 * rows), layout="constrained")
    for number, (name, contenders) in enumerate(results.items(), start=1):
        draw_panel(figure.add_subplot(rows, columns, number), name, contenders)
    figure.savefig(path, dpi=110)


def draw_panel(axes, name, contenders):
    for contender, result in contenders.items():
        if contender not in LEFT_OUT:
            label, color = BARS.get(contender, (contender, PEER_COLOR))
            bar = axes.barh(label, result["rate"], color=color)
            axes.bar_label(bar, [f"{result['ratio']:.1f}x" if result["ratio"] else ""], padding=3)
    axes.margins(x=0.25)
    axes.set(title=name, xlabel="samples per second")
    axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
