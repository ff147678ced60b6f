"""Labelling in the browser: a pile of rows, the labels on disk, and a model that follows them."""
