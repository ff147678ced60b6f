"""Finding an encoder's files, in a folder or on the Hugging Face hub."""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from deciban.errors import DecibanError, require
from deciban.progress import announce

#: all-MiniLM-L6-v2 in ONNX, at a fixed revision so that the same rows give the same model.
DEFAULT = "Xenova/all-MiniLM-L6-v2"
_DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"

TOKENISER = "tokenizer.json"
POOLING, LENGTH = "1_Pooling/config.json", "sentence_bert_config.json"
_NETWORKS = ("onnx/model.onnx", "model.onnx")
_WANTED = [TOKENISER, POOLING, LENGTH, *_NETWORKS, *(f"{name}_data" for name in _NETWORKS)]


@dataclass(frozen=True)
class Files:
    """An encoder on this machine. Only one from the hub has a `revision`."""

    name: str
    revision: str
    folder: Path
    network: Path
    #: A SHA-256 of every file that decides the vectors.
    fingerprint: str


def find(name: str, revision: str = "") -> Files:
    """The files of a folder or, where there is none of that name, of a model on the hub."""
    folder = Path(name).expanduser()
    if not revision and folder.is_dir():
        folder = folder.resolve()
        name = str(folder)
    elif re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        folder = _downloaded(name, revision or (_DEFAULT_REVISION if name == DEFAULT else ""))
        revision = folder.name
    else:
        raise DecibanError(
            f"The encoder {name!r} is missing: it is neither a folder nor a name on the hub such "
            f"as {DEFAULT!r}. Check the path. For a saved model whose encoder has moved, call "
            "deciban.load(path, meaning=folder)."
        )
    network = _network(folder)
    if network is None:
        raise DecibanError(
            f"The encoder {name!r} lacks {TOKENISER} or an ONNX file, {' or '.join(_NETWORKS)}. "
            "Name one that has both or, in Python, pass an object with an encode method, such as "
            "a SentenceTransformer."
        )
    paths = [network, Path(f"{network}_data"), *(folder / n for n in (TOKENISER, POOLING, LENGTH))]
    digests = (_digest(p, p.stat().st_size, p.stat().st_ctime_ns) for p in paths if p.is_file())
    return Files(name, revision, folder, network, hashlib.sha256(b"".join(digests)).hexdigest())


def _network(folder: Path) -> Path | None:
    """The ONNX file of a folder that has a tokeniser: by its usual name, or the only one."""
    usual = [folder / name for name in _NETWORKS if (folder / name).is_file()]
    found = usual[:1] or [*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")]
    return found[0] if len(found) == 1 and (folder / TOKENISER).is_file() else None


@lru_cache(maxsize=32)
def _digest(path: Path, size: int, changed: int) -> bytes:
    """`size` and `changed` are there so that a file which has changed is read again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _downloaded(name: str, revision: str) -> Path:
    """The folder in the hub client's cache. A known revision that is there needs no network."""
    hub = require("huggingface_hub", "meaning")
    cached = revision and hub.try_to_load_from_cache(name, TOKENISER, revision=revision)
    if revision and isinstance(cached, str) and _network(Path(cached).parent):
        return Path(cached).parent
    announce("Downloading the encoder")
    try:
        return Path(hub.snapshot_download(name, revision=revision or None, allow_patterns=_WANTED))
    except Exception as error:
        # The client raises its own errors, its HTTP library's and the system's.
        raise DecibanError(
            f"The encoder {name!r} is not on this machine, and could not be downloaded from "
            f"huggingface.co ({type(error).__name__}). Check the name and the network, or copy its "
            "files to a folder and name that: meaning=folder in Python, or --encoder."
        ) from error
