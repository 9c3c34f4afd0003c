"""Columns and blocks of cells, whatever they were read from: types, text, vectors and times."""
