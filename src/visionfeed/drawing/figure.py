"""A matplotlib figure that needs no pyplot."""

import io

from matplotlib.figure import Figure


class Picture(Figure):
    def _repr_png_(self) -> bytes:
        """Jupyter shows a plain Figure only once pyplot has made one."""
        self.savefig(png := io.BytesIO(), format="png")
        return png.getvalue()
