import json
import pickle
import re
import shutil

import numpy as np
import pytest

from deciban import DecibanError, TunedNaiveBayes, load
from deciban.encoders import Encoder
from deciban.encoders import encoder as memory
from deciban.progress import listening

from ..topics import TOKENS, Bag, rows, token_vectors, write_encoder


@pytest.fixture
def folder(tmp_path):
    return write_encoder(tmp_path / "encoder")


def summed(tokens):
    return token_vectors()[[TOKENS.index(token) for token in tokens.split()]].sum(axis=0)


def unit(tokens):
    return summed(tokens) / np.linalg.norm(summed(tokens))


def test_a_vector_is_the_mean_of_the_tokens_at_unit_length(folder):
    found = Encoder.of(folder).vectors(["My bills!", "van"])
    expected = [unit("[CLS] my bill ##s ! [SEP]"), unit("[CLS] van [SEP]")]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_long_text_is_read_to_its_end(folder):
    text = "the " * 39 + "parcel"
    found = Encoder.of(folder).vectors([text])[0]
    np.testing.assert_allclose(found, unit(text + " [CLS] [SEP]" * 3), atol=1e-6)


@pytest.mark.parametrize("before", ["", "the " * 30])
def test_each_word_gets_its_own_tokens(folder, before):
    text, split = before + "Bills, vans  help!", re.compile(r"\w+|\S").findall
    words, parts = Encoder.of(folder).by_word(text, split)
    own = ["bill ##s", ",", "van ##s", "help", "!"]
    length = np.linalg.norm(summed(before + " ".join(own) + " [CLS] [SEP]" * (3 if before else 1)))
    assert words[-5:] == ["Bills", ",", "vans", "help", "!"]
    np.testing.assert_allclose(parts[-5:] * length, list(map(summed, own)), atol=1e-5)


def test_pooling_follows_the_encoders_settings(folder):
    settings = folder / "1_Pooling" / "config.json"
    settings.parent.mkdir()
    settings.write_text(json.dumps({"pooling_mode_cls_token": True}))
    encoder = Encoder.of(folder)
    np.testing.assert_allclose(encoder.vectors(["my van"])[0], unit("[CLS]"), atol=1e-6)
    assert not encoder.has_words
    settings.write_text(json.dumps({"pooling_mode_max_tokens": True}))
    with pytest.raises(DecibanError, match="its pooling is neither"):
        Encoder.of(folder)


def test_a_folder_that_is_no_encoder_is_refused(folder):
    (folder / "onnx" / "model.onnx").write_text("version https://git-lfs")
    with pytest.raises(DecibanError, match="cannot be run"):
        Encoder.of(folder)
    (folder / "tokenizer.json").unlink()
    with pytest.raises(DecibanError, match=r"lacks tokenizer\.json"):
        Encoder.of(folder)


def test_no_network_is_a_clear_error(monkeypatch, tmp_path):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(DecibanError, match=r"all-MiniLM-L6-v2.*could not be downloaded.*folder"):
        Encoder.of(True)


def test_a_saved_model_checks_its_encoder_and_can_follow_it(folder, tmp_path):
    table, path = rows(6), tmp_path / "model.deciban"
    model = TunedNaiveBayes(meaning=folder).fit(table, "label")
    model.save(path)
    expected = model.predict_proba(table)
    for copy in load(path), pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(copy.predict_proba(table), expected, atol=1e-12)
    moved = shutil.move(folder, tmp_path / "moved")
    with pytest.raises(DecibanError, match=r"is missing.*meaning=folder"):
        load(path).predict(table)
    write_encoder(folder, seed=1)
    with pytest.raises(DecibanError, match="The encoder has changed"):
        load(path).predict(table)
    with pytest.raises(DecibanError, match="The encoder has changed"):
        load(path, meaning=folder)
    load(path, meaning=moved).save(path)
    np.testing.assert_allclose(load(path).predict_proba(table), expected, atol=1e-12)


def test_an_object_is_not_saved_but_is_recognised(tmp_path):
    table, path = rows(6), tmp_path / "model.deciban"
    model = TunedNaiveBayes(meaning=Bag()).fit(table, "label")
    model.save(path)
    with pytest.raises(DecibanError, match=r"class Bag.*meaning=encoder"):
        load(path).predict(table)
    with pytest.raises(DecibanError, match=r"class Bag.*meaning=encoder"):
        load(path).fit(table, "label")
    with pytest.raises(DecibanError, match="The encoder has changed"):
        load(path, meaning=Bag(seed=1))
    for copy in load(path, meaning=Bag()), pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(copy.predict_proba(table), model.predict_proba(table))


def test_a_table_of_vectors_will_do_as_an_encoder():
    table = rows(6)
    known = dict(zip(table["text"], Bag().encode(table["text"]), strict=True))

    class Table:
        def encode(self, texts):
            return [known[text] for text in texts]

    assert TunedNaiveBayes(meaning=Table()).fit(table, "label").score(table, "label") == 1


@pytest.mark.parametrize("given", [[1.0, 2.0], [[np.nan, 1.0]], "text", [[1.0], [2.0]], None])
def test_an_object_must_give_a_vector_for_each_text(given):
    class Broken:
        def encode(self, texts):
            return given

    with pytest.raises(DecibanError, match=r"Broken\.encode must give one vector"):
        Encoder.of(Broken())


@pytest.mark.parametrize("meaning", [3, Bag, b"name"])
def test_anything_else_is_refused(meaning):
    with pytest.raises(TypeError, match="meaning is"):
        Encoder.of(meaning)


def test_vectors_are_kept_only_while_they_are_held(monkeypatch):
    monkeypatch.setattr(memory, "RESTING_BYTES", 0)
    encoder = Encoder.of(bag := Bag())
    with encoder.holding():
        encoder.vectors(["van", "van", "fee"])
        encoder.vectors(["van"])
    assert bag.seen["van"] == 1
    encoder.vectors(["van"])
    assert bag.seen["van"] == 2


def test_progress_is_announced():
    heard = []
    with listening(lambda stage, done: heard.append((stage, done))):
        Encoder.of(Bag()).vectors(rows(1000)["text"])
    stages, shares = zip(*heard, strict=True)
    assert set(stages) == {"Encoding"} and shares[0] < shares[1] < shares[2] < 1


@pytest.mark.engines
def test_the_default_encoder(tmp_path):
    descriptions = {"billing": "payments and refunds", "shipping": "parcels and deliveries"}
    texts = ["I was charged twice", "the courier never came", "ok " * 300 + "courier " * 200]
    model = TunedNaiveBayes(meaning=True, descriptions=descriptions).fit(texts, [None] * 3)
    model.save(tmp_path / "model.deciban")
    model = load(tmp_path / "model.deciban")
    assert model.predict(texts).tolist() == ["billing", "shipping", "shipping"]
    found = model.explain(texts[1])
    assert found.evidence[0].value == "courier"
    assert found.prior + sum(e.decibans for e in found.evidence) == pytest.approx(found.total)
    network, alike = Encoder.of(True)._memory.source, rows(20)["text"]
    singly = np.vstack([network.encode([text]) for text in alike])
    np.testing.assert_allclose(network.encode(alike), singly, atol=1e-4)
