"""The DataModule, and what it has to know of a Trainer."""
