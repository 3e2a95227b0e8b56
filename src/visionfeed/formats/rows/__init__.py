"""Datasets that are rows of pictures and labels: anything with a length and items, and Hugging Face's."""
