"""Running a transformer in ONNX, with its tokeniser."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from deciban.encoders.files import TOKENISER, Files
from deciban.errors import DecibanError, require
from deciban.kernels.arrays import Floats, Ints

#: The tokens that are read at once, where the encoder's files do not say.
_USUAL_WINDOW = 256
#: Larger runs leave the processor's cache, and are slower.
_TOKENS_PER_RUN = 512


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
        self._files = files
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
            self._session = runtime.InferenceSession(
                str(files.network), options, providers=["CPUExecutionProvider"]
            )
            self._opening, self._closing = self._markers()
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

    def ids(self, text: str, marked: bool = False) -> list[int]:
        """The tokens of a text, with the markers if `marked`."""
        text = text.lower() if self._files.lower else text
        return list(self._tokeniser.encode(text, add_special_tokens=marked).ids)

    def _markers(self) -> tuple[list[int], list[int]]:
        """The tokens that go before and after every text, such as [CLS] and [SEP]."""
        bare, marked = self.ids("a"), self.ids("a", marked=True)
        start = marked.index(bare[0])
        return marked[:start], marked[start + len(bare) :]

    def _windows(self, text: str) -> list[list[int]]:
        """All of a text's tokens, in as few windows as hold them, of about equal length."""
        ids = self.ids(self._files.prompt + text)
        opening, ids = self._opening + ids[: self._n_prompted], ids[self._n_prompted :]
        n = math.ceil(len(ids) / self._room)
        parts = (ids[i * len(ids) // n : (i + 1) * len(ids) // n] for i in range(n))
        return [opening + part + self._closing for part in parts]

    def _run(self, windows: Sequence[list[int]]) -> Floats:
        """The vectors to be summed: (windows, tokens, width)."""
        ids = np.array(windows, np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        inputs = {wanted.name: known[wanted.name] for wanted in self._session.get_inputs()}
        found = np.asarray(self._session.run(None, inputs)[0], np.float64)
        if found.ndim == 2:
            return found[:, None]
        return found[:, :1] if self._files.first_only else found

    def _runs(self, texts: Sequence[str]) -> Iterator[tuple[Sequence[int], Sequence[list[int]]]]:
        """Windows of one length, with the position of the text that each is from."""
        by_length: dict[int, list[tuple[int, list[int]]]] = defaultdict(list)
        for position, text in enumerate(texts):
            for window in self._windows(text):
                by_length[len(window)].append((position, window))
        for length, alike in sorted(by_length.items()):
            step = 1 if self._files.is_quantised else max(_TOKENS_PER_RUN // length, 1)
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
