import json
import pickle
import re
import shutil

import numpy as np
import pytest

from deciban import DecibanError, DecibanWarning, TunedNaiveBayes, load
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


POOLING, READING = "1_Pooling/config.json", "sentence_bert_config.json"
GENERAL, PROMPTED = "config_sentence_transformers.json", {"prompts": {"query": "please help "}}


def configured(folder, files):
    for name, settings in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(settings))
    return folder


@pytest.mark.parametrize(
    ("files", "tokens"),
    [
        ({POOLING: {"pooling_mode_cls_token": True, "pooling_mode_max_tokens": False}}, "[CLS]"),
        ({POOLING: {"pooling_mode": "cls"}}, "[CLS]"),
        ({POOLING: {"pooling_mode": ["mean"]}}, "[CLS] my van [SEP]"),
        ({GENERAL: PROMPTED}, "[CLS] my van [SEP]"),
        ({GENERAL: PROMPTED | {"default_prompt_name": "query"}}, "[CLS] please help my van [SEP]"),
        (
            {
                POOLING: {"pooling_mode": "mean"},
                READING: {},
                "tokenizer_config.json": {"model_max_length": 3},
            },
            "[CLS] my [SEP] [CLS] van [SEP]",
        ),
    ],
)
def test_the_layouts_of_sentence_transformers(folder, files, tokens):
    encoder = Encoder.of(configured(folder, files))
    np.testing.assert_allclose(encoder.vectors(["my van"])[0], unit(tokens), atol=1e-6)
    assert encoder.has_words == (tokens != "[CLS]")
    if encoder.has_words:
        parts = encoder.by_word("my van", str.split)[1] * np.linalg.norm(summed(tokens))
        np.testing.assert_allclose(parts, [summed("my"), summed("van")], atol=1e-5)


@pytest.mark.parametrize(("lower", "token"), [(True, "van"), (False, "[UNK]")])
def test_lower_case_is_applied_where_it_is_asked_for(folder, lower, token):
    cased = json.loads((folder / "tokenizer.json").read_text()) | {"normalizer": None}
    configured(folder, {"tokenizer.json": cased, READING: {"do_lower_case": lower}})
    found = Encoder.of(folder).vectors(["VAN"])[0]
    np.testing.assert_allclose(found, unit(f"[CLS] {token} [SEP]"), atol=1e-6)


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({POOLING: {"pooling_mode_max_tokens": True}}, "pooling by max_tokens"),
        ({POOLING: {"pooling_mode": ["cls", "mean"]}}, "pooling by cls and mean"),
        ({"modules.json": [{"path": "2_Dense", "type": "models.Dense"}]}, "a Dense module"),
        ({GENERAL: {"truncate_dim": 4}}, "the setting truncate_dim"),
        (
            {
                POOLING: {"include_prompt": False},
                GENERAL: PROMPTED | {"default_prompt_name": "query"},
            },
            "pooling that leaves out its prompt",
        ),
    ],
)
def test_what_is_not_applied_is_refused_by_name(folder, files, named):
    with pytest.raises(DecibanError, match=f"has {named}, which deciban does not apply"):
        Encoder.of(configured(folder, files))


def test_a_model_from_before_prompts_were_applied_keeps_its_vectors(folder):
    record = Encoder(str(folder), "", Encoder.of(folder).fingerprint)
    configured(folder, {GENERAL: PROMPTED | {"default_prompt_name": "query"}})
    assert Encoder.of(folder) != record
    for encoder in record, record.found_in(Encoder.of(folder)):
        np.testing.assert_allclose(encoder.vectors(["van"])[0], unit("[CLS] van [SEP]"), atol=1e-6)


@pytest.mark.parametrize("name", ["model.onnx.data", "model.onnx_data", "weights"])
def test_weights_in_a_file_of_their_own_are_fingerprinted(folder, name):
    import onnx

    path = folder / "onnx" / "model.onnx"
    onnx.save(onnx.load(path), path, save_as_external_data=True, location=name)
    before = Encoder.of(folder)
    np.testing.assert_allclose(before.vectors(["van"])[0], unit("[CLS] van [SEP]"), atol=1e-6)
    path.with_name(name).write_bytes(token_vectors(seed=1).tobytes())
    with pytest.raises(DecibanError, match="The encoder has changed"):
        pickle.loads(pickle.dumps(before)).vectors(["van"])


@pytest.mark.parametrize("lack", ["settings", "network"])
def test_a_cache_that_lacks_a_file_is_completed(folder, tmp_path, monkeypatch, lack):
    import huggingface_hub as hub

    def download(name, **_):
        return shutil.copytree(folder, cached, dirs_exist_ok=True)

    cached = tmp_path / "cache" / "revision"
    monkeypatch.setattr(hub, "snapshot_download", download)
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda _, file, **__: str(cached / file))
    whole = Encoder.of("some/encoder")
    if lack == "settings":
        (cached / READING).unlink()
        found = pickle.loads(pickle.dumps(whole))
    else:
        write_encoder(cached, seed=1)
        (cached / "onnx/model.onnx").rename(cached / "onnx/model_quantized.onnx")
        found = Encoder.of(True)
    np.testing.assert_allclose(found.vectors(["van"])[0], unit("[CLS] van [SEP]"), atol=1e-6)


def test_a_gated_model_gives_the_hubs_reason(monkeypatch):
    def refuse(*_, **__):
        raise OSError("403 Client Error.\n\nAccess to model some/encoder is restricted.")

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)
    with pytest.raises(DecibanError, match=r"Error\. Access to model some/encoder is restricted"):
        Encoder.of("some/encoder")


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
    with pytest.raises(
        DecibanError, match=r"all-MiniLM-L6-v2.*could not be downloaded.*(?i:offline).*folder"
    ):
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


def test_n_jobs_bounds_the_threads_of_the_network(folder, monkeypatch):
    import onnxruntime

    used, run = set(), onnxruntime.InferenceSession.run

    def watched(session, *arguments):
        used.add(session.get_session_options().intra_op_num_threads)
        return run(session, *arguments)

    Encoder.of(folder)
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", watched)
    model = TunedNaiveBayes(meaning=folder, n_jobs=3).fit(rows(6), "label")
    model.predict({"text": ["my van help", "please help my van"] * 20})
    assert used == {3}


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


@pytest.mark.engines
def test_the_default_encoder_tells_which_texts_it_suits():
    encoder = Encoder.of(True)
    for text in "my card is lost", "kubectl fails with CrashLoopBackOff", "123":
        assert encoder.unsuited([text]) is None
    for text in "لم يصل الطرد بعد", "我的卡丢了", "Ich kann mich seit gestern nicht anmelden":
        assert "paraphrase-multilingual" in encoder.unsuited([text])


@pytest.mark.engines
def test_the_default_encoder_costs_arabic_nothing():
    table = {"text": ["لم يصل الطرد بعد", "أين طردي", "تم خصم المبلغ مرتين", "أريد استرداد المبلغ"]}
    labels = ["parcel", "parcel", "money", "money"]
    with pytest.warns(DecibanWarning, match="paraphrase-multilingual"):
        model = TunedNaiveBayes(meaning=True, columns="text").fit(table, labels)
    expected = TunedNaiveBayes(columns="text").fit(table, labels).predict_proba(table)
    np.testing.assert_allclose(model.predict_proba(table), expected)
