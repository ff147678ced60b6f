"""Models behind a URL. Everything here needs the extra `serve`."""
