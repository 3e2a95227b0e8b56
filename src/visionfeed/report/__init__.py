"""One static page on where a model goes wrong. Each task's `report.py` makes the `Findings` that it shows."""
