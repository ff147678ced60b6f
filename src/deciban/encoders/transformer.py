"""A transformer in ONNX: finding its files, in a folder or on the hub, and running it."""

import hashlib
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from deciban.errors import DecibanError, require
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.threads import job_threads
from deciban.progress import announce

#: all-MiniLM-L6-v2 in ONNX, at a fixed revision so that the same rows give the same model.
DEFAULT = "Xenova/all-MiniLM-L6-v2"
_DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

TOKENISER = "tokenizer.json"
_POOLING, _READING, _MODULES = "1_Pooling/config.json", "sentence_bert_config.json", "modules.json"
_GENERAL, _LENGTHS = "config_sentence_transformers.json", ("tokenizer_config.json", "config.json")
_NETWORKS = ("onnx/model.onnx", "model.onnx")
_WANTED = [TOKENISER, _POOLING, _READING, _MODULES, _GENERAL, *_LENGTHS, *_NETWORKS]
_WANTED += [f"{network}?data*" for network in _NETWORKS]
_MEANS = {"mean", "mean_tokens", "mean_sqrt_len_tokens"}
_FIRSTS = {"cls", "cls_token"}
_OTHERWISE = "or, in Python, pass the SentenceTransformer itself as meaning="
#: The tokens that are read at once, where the encoder's files do not say.
_USUAL_WINDOW = 256
#: Larger runs leave the processor's cache, and are slower.
_TOKENS_PER_RUN = 512


@dataclass(frozen=True)
class Files:
    """An encoder on this machine. Only one from the hub has a `revision`."""

    name: str
    revision: str
    folder: Path
    network: Path
    #: A SHA-256 of all that decides the vectors.
    fingerprint: str
    #: Whether the network scales by the range of all that it is given at once.
    is_quantised: bool
    #: Whether a text's vector is that of its first token, and not the mean of all.
    first_only: bool
    window: int | None
    prompt: str = ""
    lower: bool = False


def find(name: str, revision: str = "", recorded: str = "") -> Files:
    """The files of a folder or, where there is none of that name, of a model on the hub.

    `recorded` is the fingerprint that a model has of them.
    """
    folder = Path(name).expanduser()
    if not revision and folder.is_dir():
        return _read(str(folder.resolve()), "", folder.resolve(), recorded)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise DecibanError(
            f"The encoder {name!r} is missing: it is neither a folder nor a name on the hub such "
            f"as {DEFAULT!r}. Check the path. For a saved model whose encoder has moved, call "
            "deciban.load(path, meaning=folder)."
        )
    hub = require("huggingface_hub", "meaning")
    revision = revision or (_DEFAULT_REVISION if name == DEFAULT else "")
    cached = revision and hub.try_to_load_from_cache(name, TOKENISER, revision=revision)
    if revision and isinstance(cached, str):
        # The cache may hold half a download, or other files that another program fetched.
        with suppress(DecibanError):
            files = _read(name, revision, folder := Path(cached).parent, recorded)
            is_usual = files.network == folder / _NETWORKS[0]
            if files.fingerprint == recorded or (is_usual and not recorded):
                return files
    announce("Downloading the encoder")
    try:
        fetched = hub.snapshot_download(name, revision=revision or None, allow_patterns=_WANTED)
    except Exception as error:
        # The client raises its own errors, its HTTP library's and the system's.
        raise DecibanError(
            f"The encoder {name!r} is not whole on this machine, and could not be downloaded from "
            f"huggingface.co: {' '.join(str(error).split())[:500].rstrip('.')}. Mend that, or copy "
            "its files to a folder and name that: meaning=folder in Python, or --encoder."
        ) from error
    return _read(name, Path(fetched).name, Path(fetched), recorded, any_network=False)


def _read(name: str, revision: str, folder: Path, recorded: str, any_network: bool = True) -> Files:
    """A folder in the layout of sentence-transformers, old or new, or with fewer files."""
    usual = [folder / network for network in _NETWORKS if (folder / network).is_file()]
    found = usual[:1] or [*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")] * any_network
    if len(found) != 1 or not (folder / TOKENISER).is_file():
        raise DecibanError(
            f"The encoder {name!r} lacks {TOKENISER} or an ONNX file, {' or '.join(_NETWORKS)}. "
            "Make one with torch.onnx.export, as the manual's page on few labels shows, "
            f"{_OTHERWISE}."
        )
    network, pooling, reading = found[0], _settings(folder / _POOLING), _settings(folder / _READING)
    modes = _pooling_modes(pooling)
    paths = [network, Path(f"{network}_data")]
    paths += [folder / file for file in (TOKENISER, _POOLING, _READING)]
    weights, is_quantised = _scan(network, _stamp(network))
    first_only, window = bool(_FIRSTS.intersection(modes)), reading.get("max_seq_length")
    digest = _fingerprint(paths)
    files = Files(name, revision, folder, network, digest, is_quantised, first_only, window)
    if digest == recorded:  # The model was trained on no more than this.
        return files

    general, modules = _settings(folder / _GENERAL), _settings(folder / _MODULES, list)
    prompt = general.get("prompts", {}).get(general.get("default_prompt_name")) or ""
    if unapplied := _unapplied(modules, pooling, reading | general, prompt):
        raise DecibanError(
            f"The encoder {name!r} has {' and '.join(unapplied)}, which deciban does not apply. "
            f"Name another {_OTHERWISE}."
        )
    further: dict[str, Any] = {"prompt": prompt, "lower": reading.get("do_lower_case")}
    if not window and (modules or pooling):
        tokeniser, shape = (_settings(folder / file) for file in _LENGTHS)
        lengths = tokeniser.get("model_max_length"), shape.get("max_position_embeddings")
        # A tokeniser without a limit gives a huge one.
        further["window"] = min((n for n in lengths if n and 0 < n < 1e6), default=None)
    further = {key: value for key, value in further.items() if value}
    paths += [path for file in weights if (path := network.parent / file) not in paths]
    return replace(files, fingerprint=_fingerprint(paths, further), **further)


def _settings(path: Path, sort: type = dict) -> Any:
    try:
        return sort(json.loads(path.read_bytes())) if path.is_file() else sort()
    except (ValueError, TypeError) as error:
        raise DecibanError(f"Cannot read {path}: {error}. Copy it again.") from error


def _pooling_modes(pooling: dict[str, Any]) -> list[str]:
    """Old folders have a switch for each mode, and new ones name one or several."""
    switched = [key[13:] for key, on in pooling.items() if key.startswith("pooling_mode_") and on]
    named = pooling.get("pooling_mode", switched)
    return [named] if isinstance(named, str) else list(named)


def _unapplied(modules: Any, pooling: Any, settings: Any, prompt: str) -> list[str]:
    """What sentence-transformers would do to a text or a vector, and `Transformer` would not."""
    sorts = [m["type"].rpartition(".")[2] for m in modules if m["path"] != "1_Pooling"]
    found = [f"a {sort} module" for sort in sorts if sort not in ("Transformer", "Normalize")]
    if len(modes := _pooling_modes(pooling)) > 1 or not set(modes) <= _MEANS | _FIRSTS:
        found.append(f"pooling by {' and '.join(modes)}")
    if prompt and not pooling.get("include_prompt", True):
        found.append("pooling that leaves out its prompt")
    if (task := settings.get("transformer_task")) not in (None, "feature-extraction"):
        found.append(f"the task {task}")
    others = "truncate_dim", "processing_kwargs"
    return found + [f"the setting {key}" for key in others if settings.get(key)]


def _fingerprint(paths: list[Path], settings: dict[str, Any] | None = None) -> str:
    digests = b"".join(_digest(path, _stamp(path)) for path in paths if path.is_file())
    return hashlib.sha256(digests + (repr(settings).encode() if settings else b"")).hexdigest()


def _stamp(path: Path) -> tuple[int, int]:
    """What tells a cache that a file has changed."""
    return path.stat().st_size, path.stat().st_ctime_ns


@lru_cache(maxsize=32)
def _digest(path: Path, stamp: tuple[int, int]) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@lru_cache(maxsize=8)
def _scan(network: Path, stamp: tuple[int, int]) -> tuple[list[str], bool]:
    """The files in which a network keeps its weights, and whether it quantises its input."""
    content = network.read_bytes()
    # In ONNX's encoding, the key "location" is followed by the length of a file's name.
    entries = re.finditer(rb"\n\x08location\x12([\x01-\x7f])", content)
    names = {content[at.end() : at.end() + ord(at[1])].decode(errors="replace") for at in entries}
    return sorted(names), b"DynamicQuantize" in content


class Transformer:
    """A text's vector is the sum of its tokens' vectors. A long text is read in several windows.

    Windows run together only if they are equally long, so none is padded and no text's vector
    depends on its neighbours.
    """

    def __init__(self, files: Files) -> None:
        self._runtime, tokenizers = (require(x, "meaning") for x in ("onnxruntime", "tokenizers"))
        self._files, self._stamp, self._sessions = files, _stamp(files.network), dict[int, Any]()
        try:
            tokeniser = tokenizers.Tokenizer.from_file(str(files.folder / TOKENISER))
            # sentence-transformers needs tokenizers 0.x, and version 1 is called otherwise.
            if hasattr(tokeniser, "compile"):
                usual = tokeniser.truncation and tokeniser.truncation.max_length
                tokeniser.truncation = tokeniser.padding = None
                tokeniser = tokeniser.compile()
            else:
                usual = tokeniser.truncation and tokeniser.truncation["max_length"]
                tokeniser.no_truncation()
                tokeniser.no_padding()
            self._tokeniser = tokeniser
            # The markers go before and after every text, as [CLS] and [SEP] do.
            bare, marked = self.ids("a"), self.ids("a", marked=True)
            start = marked.index(bare[0])
            self._opening, self._closing = marked[:start], marked[start + len(bare) :]
            self._n_prompted = len(self.ids(files.prompt.rstrip()))
            n_fixed = len(self._opening) + self._n_prompted + len(self._closing)
            self._room = (files.window or usual or _USUAL_WINDOW) - n_fixed
            trial = self._run(self._windows("a b"))
        except Exception as error:
            # Neither library has errors of its own that could be named here.
            raise DecibanError(
                f"The encoder {files.name!r} cannot be run: {str(error)[:200].rstrip('. ')}. "
                "Copy its files again, or name another."
            ) from error
        self.width: int = trial.shape[2]
        #: Whether a vector is a sum over all the tokens, and so splits among the words.
        self.has_words = trial.shape[1] > 1

    def _session(self) -> Any:
        """A session's threads are fixed, so each `n_jobs` has one, while the file is the same."""
        threads, network = job_threads(), self._files.network
        if threads not in self._sessions and network.is_file() and _stamp(network) == self._stamp:
            options = self._runtime.SessionOptions()
            options.log_severity_level, options.intra_op_num_threads = 4, threads
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            self._sessions[threads] = self._runtime.InferenceSession(
                str(network), options, providers=["CPUExecutionProvider"]
            )
        return self._sessions.get(threads) or self._sessions[min(self._sessions)]

    def ids(self, text: str, marked: bool = False) -> list[int]:
        """The tokens of a text, with the markers if `marked`."""
        text = text.lower() if self._files.lower else text
        return list(self._tokeniser.encode(text, add_special_tokens=marked).ids)

    def _windows(self, text: str) -> list[list[int]]:
        """All of a text's tokens, in as few windows as hold them, of about equal length."""
        ids = self.ids(self._files.prompt + text)
        opening, ids = self._opening + ids[: self._n_prompted], ids[self._n_prompted :]
        n = math.ceil(len(ids) / self._room)
        parts = (ids[i * len(ids) // n : (i + 1) * len(ids) // n] for i in range(n))
        return [opening + part + self._closing for part in parts]

    def _run(self, windows: Sequence[list[int]]) -> Floats:
        """The vectors to be summed: (windows, tokens, width)."""
        ids, session = np.array(windows, np.int64), self._session()
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        inputs = {wanted.name: known[wanted.name] for wanted in session.get_inputs()}
        found = np.asarray(session.run(None, inputs)[0], np.float64)
        if found.ndim == 2:
            return found[:, None]
        return found[:, :1] if self._files.first_only else found

    def encode(self, texts: Sequence[str]) -> Floats:
        """(texts, width), with zeros for a text that has no token."""
        sums, by_length = np.zeros((len(texts), self.width)), defaultdict(list)
        for position, text in enumerate(texts):
            for window in self._windows(text):
                by_length[len(window)].append((position, window))
        for length, alike in sorted(by_length.items()):
            step = 1 if self._files.is_quantised else max(_TOKENS_PER_RUN // length, 1)
            for start in range(0, len(alike), step):
                positions, windows = zip(*alike[start : start + step], strict=True)
                np.add.at(sums, list(positions), self._run(windows).sum(axis=1))
        return sums

    def by_word(self, text: str, split: Callable[[str], list[str]]) -> tuple[list[str], Floats]:
        """The words that `split` finds, and each one's part of the text's unit vector.

        What is left of that vector belongs to the markers, and to tokens that are in no word.
        """
        runs = [self._run([window])[0] for window in self._windows(text)]
        if not runs:
            return [], np.zeros((0, self.width))
        first = len(self._opening) + self._n_prompted
        tokens = np.concatenate([run[first : len(run) - len(self._closing)] for run in runs])
        tokens /= np.linalg.norm(np.concatenate(runs).sum(axis=0)) or 1.0
        # Tokenisers give no offsets. But no token spans a space, so counting finds the places.
        chunks, words, parts = text.split(), [], [tokens[:0]]
        for chunk, own in zip(chunks, self._shared(tokens, chunks, " "), strict=True):
            words += (found := split(chunk))
            parts += [part.sum(axis=0, keepdims=True) for part in self._shared(own, found, "")]
        return words, np.concatenate(parts)

    def _shared(self, tokens: Floats, pieces: list[str], gap: str) -> list[Floats]:
        """The tokens, dealt out in order by the number that each piece of the text has alone."""
        if len(pieces) < 2:
            return [tokens] * len(pieces)
        ends = np.cumsum([len(self.ids(gap * (i > 0) + x)) for i, x in enumerate(pieces)])
        cuts: Ints = np.round(ends[:-1] * len(tokens) / max(ends[-1], 1)).astype(np.intp)
        return np.split(tokens, cuts)
