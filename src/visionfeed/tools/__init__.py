"""Commands for getting to know a dataset and a machine."""
