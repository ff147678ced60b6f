"""Formats that are not read, each known by its name and given the line that converts it."""

import re

from deciban.errors import DecibanError
from deciban.tables.sources.file import suffix

_PANDAS = "In Python, pandas.read_{}(PATH).to_csv('data.csv', index=False) converts it."
_NUMBER = rb"[-+]?[\d.]++(?:[eE][-+]?\d+)?"
_LIBSVM = rb"(?:#.*\n)*+%b(?:,\d+)*+(?: +qid:\d+)?(?:[ \t]+\d+:%b)++[ \t]*(?:#.*|\r)?\n" % (
    _NUMBER,
    _NUMBER,
)
# The name of each, its suffixes, how it begins, and the remedy.
_FOREIGN = [
    (
        "libsvm",
        "",
        _LIBSVM,
        "In Python, NaiveBayes().fit(*sklearn.datasets.load_svmlight_file(PATH)) learns it as "
        "counts. If they are other numbers, pass X.toarray().",
    ),
    ("SAS", ".sas7bdat .xpt", rb"HEADER RECORD\*{7}", _PANDAS.format("sas")),
    ("Feather", ".feather .arrow", rb"ARROW1\0", _PANDAS.format("feather")),
    ("HDF5", ".h5 .hdf5", rb"\x89HDF", _PANDAS.format("hdf")),
    ("R", ".rds .rdata .rda", rb"(RDX\d\n)?X\n\0", "In R, write.csv(data, 'data.csv') saves it."),
    ("NumPy", ".npy .npz", rb"\x93NUMPY", "In Python, pass numpy.load(PATH) to fit."),
    (
        "SQLite",
        ".sqlite",
        rb"SQLite format 3\0",
        "sqlite3 -csv -header PATH 'select ...' saves it.",
    ),
    ("Zstandard", ".zst", rb"\x28\xb5\x2f\xfd", "Unpack it with unzstd."),
    ("Outlook", ".msg .pst .ost", rb"!BDN", "Save the mail as .eml, or convert it with readpst."),
    ("PDF", ".pdf", rb"%PDF-", "Save its text or its table in a file of their own."),
]


def refuse_foreign(name: str, head: bytes) -> None:
    """Refuse a file that begins as one of these does, or that is named so and is no text."""
    for format, suffixes, beginning, remedy in _FOREIGN:
        if re.match(beginning, head) or (b"\0" in head and suffix(name) in suffixes.split()):
            raise DecibanError(
                f"{name} is in the {format} format, which deciban does not read. "
                + remedy.replace("PATH", repr(name))
            )
