"""Parsers for the files and folder layouts that more than one task reads."""
