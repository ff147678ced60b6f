"""The model file."""

from deciban.store.archive import read_archive, write_archive
from deciban.store.models import Stored, load_model, save_model

__all__ = ["Stored", "load_model", "read_archive", "save_model", "write_archive"]
