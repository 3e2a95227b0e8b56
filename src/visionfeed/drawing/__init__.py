"""The parts of a picture that all tasks share. matplotlib is imported only when one is drawn."""
