"""The DataModule, and what it must know of a Trainer.

It is built in three classes, each on the one before: `arguments.py` declares and checks the arguments, `sets.py` lists
the datasets that they describe, and `datamodule.py` has Lightning's hooks and the methods for users.
"""
