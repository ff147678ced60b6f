"""A scorer written out as SQL or as an ONNX graph, from its forms alone."""
