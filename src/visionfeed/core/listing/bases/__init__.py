"""Base classes and helpers that the sources of several tasks share."""
