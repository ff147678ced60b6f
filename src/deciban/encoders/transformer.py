"""Running a transformer in ONNX, with its tokeniser."""

import json
import math
import mmap
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from deciban.encoders.files import LENGTH, POOLING, TOKENISER, Files
from deciban.errors import DecibanError, require
from deciban.kernels.arrays import Floats, Ints

#: The tokens that are read at once, where the encoder's files do not say.
_USUAL_WINDOW = 256
#: Larger runs leave the processor's cache, and are slower.
_TOKENS_PER_RUN = 512
_POOLINGS = ("pooling_mode_mean_tokens", "pooling_mode_cls_token")


class Transformer:
    """A text's vector is the sum of its tokens' vectors. A long text is read in several windows.

    Windows run together only if they are equally long, so none is padded and no text's vector
    depends on its neighbours.
    """

    def __init__(self, files: Files) -> None:
        runtime, tokenizers = require("onnxruntime", "meaning"), require("tokenizers", "meaning")
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            tokeniser = tokenizers.Tokenizer.from_file(str(files.folder / TOKENISER))
            self._tokeniser = tokeniser.compile()
            self._session = runtime.InferenceSession(
                str(files.network), options, providers=["CPUExecutionProvider"]
            )
            pooling, length = (_settings(files, name) for name in (POOLING, LENGTH))
            modes = {key for key, on in pooling.items() if key.startswith("pooling_mode") and on}
            if len(modes) > 1 or not modes <= set(_POOLINGS):
                raise ValueError("its pooling is neither the mean nor the first token")
            self._first_only = _POOLINGS[1] in modes
            self._opening, self._closing = self._markers()
            usual = tokeniser.truncation.max_length if tokeniser.truncation else _USUAL_WINDOW
            window = length.get("max_seq_length") or usual
            self._room = window - len(self._opening) - len(self._closing)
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
        with (
            files.network.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            # Such a network scales by the range of all that it is given at once.
            self._runs_alone = content.find(b"DynamicQuantize") >= 0

    def _ids(self, text: str, marked: bool = False) -> list[int]:
        encoding = self._tokeniser.encode(
            text, add_special_tokens=marked, padding=None, truncation=None
        )
        return list(encoding.ids)

    def _markers(self) -> tuple[list[int], list[int]]:
        """The tokens that go before and after every text, such as [CLS] and [SEP]."""
        bare, marked = self._ids("a"), self._ids("a", marked=True)
        start = marked.index(bare[0])
        return marked[:start], marked[start + len(bare) :]

    def _windows(self, text: str) -> list[list[int]]:
        """All of a text's tokens, in as few windows as hold them, of about equal length."""
        ids = self._ids(text)
        n = math.ceil(len(ids) / self._room)
        parts = (ids[i * len(ids) // n : (i + 1) * len(ids) // n] for i in range(n))
        return [self._opening + part + self._closing for part in parts]

    def _run(self, windows: Sequence[list[int]]) -> Floats:
        """The vectors to be summed: (windows, tokens, width)."""
        ids = np.array(windows, np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        inputs = {wanted.name: known[wanted.name] for wanted in self._session.get_inputs()}
        found = np.asarray(self._session.run(None, inputs)[0], np.float64)
        return found[:, None] if found.ndim == 2 else found[:, :1] if self._first_only else found

    def _runs(self, texts: Sequence[str]) -> Iterator[tuple[Sequence[int], Sequence[list[int]]]]:
        """Windows of one length, with the position of the text that each is from."""
        by_length: dict[int, list[tuple[int, list[int]]]] = defaultdict(list)
        for position, text in enumerate(texts):
            for window in self._windows(text):
                by_length[len(window)].append((position, window))
        for length, alike in sorted(by_length.items()):
            step = 1 if self._runs_alone else max(_TOKENS_PER_RUN // length, 1)
            for start in range(0, len(alike), step):
                positions, windows = zip(*alike[start : start + step], strict=True)
                yield positions, windows

    def encode(self, texts: Sequence[str]) -> Floats:
        """(texts, width), with zeros for a text that has no token."""
        sums = np.zeros((len(texts), self.width))
        for positions, windows in self._runs(texts):
            np.add.at(sums, list(positions), self._run(windows).sum(axis=1))
        return sums

    def by_word(self, text: str, split: Callable[[str], list[str]]) -> tuple[list[str], Floats]:
        """The words that `split` finds, and each one's part of the text's unit vector.

        What is left of that vector belongs to the markers, and to tokens that are in no word.
        """
        runs = [self._run([window])[0] for window in self._windows(text)]
        if not runs:
            return [], np.zeros((0, self.width))
        tokens = np.concatenate([r[len(self._opening) : len(r) - len(self._closing)] for r in runs])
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
        ends = np.cumsum([len(self._ids(gap * (i > 0) + x)) for i, x in enumerate(pieces)])
        cuts: Ints = np.round(ends[:-1] * len(tokens) / max(ends[-1], 1)).astype(np.intp)
        return np.split(tokens, cuts)


def _settings(files: Files, name: str) -> dict[str, Any]:
    path = files.folder / name
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}
