"""One module for each input format. `reader` is their interface; `arrays` serves NumPy's types."""
