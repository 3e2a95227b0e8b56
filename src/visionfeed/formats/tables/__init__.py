"""Tables, lists and legends. `reader` cuts them all into cells, and the other modules say what the cells mean."""
