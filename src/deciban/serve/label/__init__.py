"""The labelling page: rows are labelled while a model learns and chooses the next."""
