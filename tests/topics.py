"""Texts on three topics, and small encoders that know which words mean the same."""

import json
from collections import Counter

import numpy as np

TOPICS = {
    "money": ["money", "bill", "invoice", "refund", "charge", "price", "fee", "receipt"],
    "parcel": ["parcel", "courier", "package", "delivery", "shipment", "van", "box", "post"],
    "login": ["login", "password", "account", "locked", "username", "access", "code", "key"],
    "travel": ["travel", "flight", "hotel", "train", "ticket", "trip", "seat", "visa"],
}
FILLERS = ["my", "the", "please", "help", "is", "with", "today", "now", "about", "again"]
WORDS = [word for words in TOPICS.values() for word in words] + FILLERS
TOKENS = ["[UNK]", "[CLS]", "[SEP]", "##s", ",", "!", *WORDS]
CLASSES = ["login", "money", "parcel"]


def token_vectors(seed=0):
    vectors = np.random.default_rng(seed).normal(0, 0.15, (len(TOKENS), 12))
    for axis, words in enumerate(TOPICS.values()):
        vectors[[TOKENS.index(word) for word in words], axis] += 1
    return vectors.astype(np.float32)


def rows(n, seed=0, words=slice(None), classes=CLASSES):
    """`n` different rows of each class. Each text has two of some of its topic's words."""
    rng, found = np.random.default_rng(seed), {}
    while len(found) < n * len(classes):
        label = classes[len(found) % len(classes)]
        picked = [*rng.choice(TOPICS[label][words], 2), *rng.choice(FILLERS, 3)]
        found[" ".join(rng.permutation(picked))] = label
    return {"text": list(found), "label": list(found.values())}


class Bag:
    """A user's own encoder, which counts how often it is given each text."""

    def __init__(self, seed=0):
        self.table, self.seen = token_vectors(seed), Counter()

    def encode(self, texts):
        self.seen.update(texts)
        ids = [[TOKENS.index(w) if w in TOKENS else 0 for w in text.split()] for text in texts]
        return np.array([self.table[own].sum(axis=0) for own in ids])


def write_encoder(folder, seed=0, window=16):
    """A folder with a WordPiece tokeniser, and a network that looks each token up."""
    import onnx
    from onnx import TensorProto, helper, numpy_helper

    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    shape = ["texts", "tokens"]
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        "encoder",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, shape)],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, [*shape, 12])],
        [numpy_helper.from_array(token_vectors(seed), "table")],
    )
    network = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(network, folder / "onnx" / "model.onnx")
    tokeniser = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: i for i, token in enumerate(TOKENS)},
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokeniser))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": window}))
    return folder
