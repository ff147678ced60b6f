import json
import random
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from deciban import DecibanError, NaiveBayes, load
from deciban.families import Categorical, Multinomial
from deciban.store import archive, read_archive, write_archive

COLUMNS = {
    "plan": Categorical(levels=["trial"], alpha={"free": 2}),
    "message": Multinomial(ngrams=2, stop_words=["the"]),
    "opened": "histogram",
}
OPTIONS = {"priors": "uniform", "costs": {("sales", "billing"): 5}, "alpha": {"channel": 0.5}}


@pytest.fixture
def model(tickets):
    fitted = NaiveBayes(columns=COLUMNS, **OPTIONS).fit(tickets, "team")
    fitted.save("m.deciban")
    return fitted


def rewritten(change):
    with zipfile.ZipFile("m.deciban") as old, zipfile.ZipFile("edited", "w") as new:
        head = json.loads(old.read("manifest.json"))
        packed = old.read("rest.json.zst"), head["unpacked"]["rest.json.zst"]
        manifest = head | json.loads(bytes(pa.decompress(*packed, "zstd")))
        change(manifest)
        rest = json.dumps(manifest).encode()
        head["unpacked"]["rest.json.zst"] = len(rest)
        new.writestr("manifest.json", json.dumps({key: manifest[key] for key in head}))
        new.writestr("rest.json.zst", pa.compress(rest, "zstd", asbytes=True))
        new.writestr("arrays.zst", old.read("arrays.zst"))
    return "edited"


def setting(path, value):
    def change(found):
        for key in path[:-1]:
            found = found[key]
        found[path[-1]] = value

    return change


def test_a_model_opens_whole(model, tickets):
    opened = load("m.deciban")
    assert opened.get_params() == model.get_params()
    assert (opened.notes_, opened.kinds_) == (model.notes_, model.kinds_)
    assert (opened.predict_proba(tickets) == model.predict_proba(tickets)).all()
    opened.save("again")
    assert Path("again").read_bytes() == Path("m.deciban").read_bytes()


def test_no_damage_changes_an_answer(tickets):
    rows = {"x": [0, 2, 4, 7], "c": list("rrgr"), "t": ["a b", "a", "b c", "c"], "y": list("AABB")}
    model = NaiveBayes(columns={"t": "text"}).fit(rows, "y")
    model.save("m.deciban")
    whole, rng, refused = Path("m.deciban").read_bytes(), random.Random(0), 0
    for trial in range(1000):
        damaged, at = bytearray(whole), rng.randrange(len(whole))
        damaged[at] ^= 1 << rng.randrange(8)
        Path("damaged").write_bytes(damaged if trial % 5 else whole[:at])
        try:
            opened = load("damaged")
        except DecibanError as error:
            assert "'damaged'" in str(error)
            refused += 1
        else:
            assert (opened.predict_proba(rows) == model.predict_proba(rows)).all()
    assert refused > 800


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["format"], 0),
        (["format"], "1"),
        (["tokeniser"], 99),
        (["estimator"], "os.system"),
        (["parameters", "colour"], 1),
        (["parameters", "priors"], {"mapping": [["billing", -1]]}),
        (["classes"], ["account", "billing", "sales"]),
        (["classes"], ["billing", "account", "sales", "technical"]),
        (["classes"], ["account", "account", "sales", "technical"]),
        (["classes", 0], None),
        (["schema", "columns", 2, "kind"], "number"),
        (["schema", "columns", 0, "kind"], "number"),
        (["views"], []),
        (["views", 1, "columns"], ["nowhere"]),
        (["views", 1, "family", "name"], "cauchy"),
        (["views", 1, "family", "options", "alpha"], -1),
        (["views", 1, "family", "options", "alpha"], float("nan")),
        (["views", 1, "family", "options", "alfa"], 1),
        (["views", 5, "family", "options", "ngrams"], [1, 3]),
        (["weights"], {"classes": [], "rows": [], "biases": []}),
        (["statistics"], []),
        (["arrays", "weights", 1], [2, 2]),
        (["arrays", "weights", 1], [10**15]),
        (["arrays", "1/table", 1], [4, 3]),
        (["arrays", "1/table", 0], "f8"),
        (["arrays", "1/table", 0], "object"),
        (["arrays", "1/table", 1], [-3, -4]),
        (["unpacked", "arrays.zst"], 10**6),
        (["unpacked", "arrays.zst"], 10),
    ],
    ids=str,
)
def test_an_edited_manifest_is_refused(path, value, model):
    assert load(rewritten(lambda manifest: None)).classes_.size == 4
    with pytest.raises(DecibanError, match="'edited' is damaged or was edited"):
        load(rewritten(setting(path, value)))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("weights", lambda weights: -weights),
        ("weights", lambda weights: weights / 2),
        ("1/table", lambda table: table * np.nan),
        ("1/words", lambda words: [words[0]] * len(words)),
        ("6/tokens", lambda tokens: tokens + 10**6),
        ("6/tokens", lambda tokens: tokens * 0),
        ("3/powers", lambda powers: powers[:8] + ["0/1"] * 4),
        ("0/keys", lambda keys: keys[::-1]),
    ],
)
def test_impossible_counts_are_refused(name, change, model):
    with read_archive("m.deciban", "model") as (manifest, saved):
        arrays = saved.as_dict()
    write_archive("edited", "model", manifest, arrays | {name: change(arrays[name])})
    with pytest.raises(DecibanError, match="is damaged or was edited"):
        load("edited")


@pytest.mark.parametrize(
    "values",
    [
        *([low, high] for low in (0, -1, -129, -(2**63)) for high in (127, 256, 2**32, 2**63 - 1)),
        *([3.0, x] for x in (0.0, -0.0, -2.0, 0.5, 70_000.0, 2.0**63, 1e300, 5e-324)),
        np.arange(600).reshape(20, 30).T,
        np.zeros((0, 3)),
        np.float64(7),
    ],
)
def test_arrays_come_back_bit_for_bit(values, tmp_path):
    array, words = np.array(values), ["", "é\0", "long" * 100]
    texts = {"list": words, "none": [], "slice": pa.array(["x", *words])[1:]}
    write_archive(tmp_path / "a", "thing", {}, texts | {"array": array})
    with read_archive(tmp_path / "a", "thing") as (_, saved):
        found = (saved.floats if array.dtype.kind == "f" else saved.integers)("array", *array.shape)
        assert [saved.strings(name) for name in texts] == [words, [], words]
    assert found.tobytes() == array.tobytes()


def test_a_newer_format_is_refused_by_name(model):
    with pytest.raises(DecibanError, match=r"format 99, which is newer.*Upgrade deciban"):
        load(rewritten(setting(["format"], 99)))


def test_a_model_that_unpacks_past_the_limit_is_refused(tickets, monkeypatch):
    write_archive("large", "model", {}, {"zeros": np.zeros(1_000_000)})
    monkeypatch.setattr(archive, "MAX_MODEL_BYTES", 1_000_000)
    assert Path("large").stat().st_size < 100_000
    with pytest.raises(DecibanError, match=r"'large' unpacks to .* the limit is"):
        load("large")


def test_other_files_are_told_from_models(tickets):
    with pytest.raises(DecibanError, match=r"'tickets.csv' is not a deciban model"):
        load("tickets.csv")
    with pytest.raises(FileNotFoundError, match="Cannot open the model 'nowhere'"):
        load("nowhere")
    write_archive("other", "attributor", {}, {})
    with pytest.raises(DecibanError, match="holds a deciban 'attributor'"):
        load("other")


@pytest.mark.parametrize("name", ["~/m.deciban", "~$m.deciban"])
def test_a_path_with_a_tilde_loads_as_it_saves(name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    NaiveBayes().fit({"x": [0, 2, 4, 6]}, list("AABB")).save(name)
    assert load(name).class_count_.tolist() == [2, 2]


def test_metadata_is_saved_and_outlasts_updates(tmp_path):
    model = NaiveBayes().fit({"x": [1, 2, 4, 7]}, list("aabb"))
    model.metadata_ = {"position": 7}
    model.save(tmp_path / "m")
    load(tmp_path / "m").partial_fit({"x": [3]}, ["a"]).save(tmp_path / "m")
    model.metadata_ = {1, 2}
    with pytest.raises(DecibanError, match="metadata_ cannot be saved"):
        model.save(tmp_path / "m")
    assert load(tmp_path / "m").metadata_ == {"position": 7}


def test_a_lack_of_memory_is_not_called_damage(model, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(pa, "decompress", fail)
    with pytest.raises(MemoryError):
        load("m.deciban")
