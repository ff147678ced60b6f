"""Sentence encoders, which turn a text into a vector. Their libraries are the extra `meaning`."""

from deciban.encoders.encoder import Encoder

__all__ = ["Encoder"]
