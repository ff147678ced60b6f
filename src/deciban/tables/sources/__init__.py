"""One module for each format or container. Each yields untyped Arrow tables."""
