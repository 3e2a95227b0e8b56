"""The throughput benchmark's chart."""

from matplotlib.figure import Figure

PEERS = ("torchvision", "albumentations")
BARS = {
    "plain": ("step by step", "#c9ccd1"),
    "torchvision": ("torchvision v2", "#9aa0a9"),
    "albumentations": ("albumentations", "#69717d"),
    "files, finished": ("visionfeed, files", "#5aa9e6"),
    "cache, finished": ("visionfeed, cache", "#1f6fc4"),
    "cache, compact": ("visionfeed, cache, uint8", "#123f73"),
}


def draw_chart(results, path):
    figure = Figure(figsize=(2.3 * len(results) + 1.8, 2.7), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True, squeeze=False)[0]
    labels, colors = zip(*BARS.values(), strict=True)
    for axes, (name, rows) in zip(panels, results.items(), strict=True):
        rates, peer = [rows[key]["rate"] for key in BARS], max(rows[library]["rate"] for library in PEERS)
        axes.bar_label(axes.barh(labels, rates, color=colors), [f"{rate / peer:.1f}x" for rate in rates], padding=3)
        axes.set(title=name, xlabel="samples per second", xlim=(0, 1.35 * max(rates)))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(path, dpi=110)
