"""examples/word2vec.py, on a text whose words fall into known topics."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from headrace import tf

EXAMPLE = Path(__file__).parents[2] / "examples" / "word2vec.py"
TOPICS = [
    ["cat", "dog", "horse", "sheep", "goat", "mouse", "wolf"],
    ["red", "green", "blue", "yellow", "black", "white", "grey"],
    ["bread", "cheese", "soup", "rice", "cake", "café", "honey"],
]


@pytest.fixture
def word2vec(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", tf)
    return SimpleNamespace(**runpy.run_path(str(EXAMPLE)))


@pytest.fixture
def corpus(tmp_path):
    rng = np.random.RandomState(0)
    lines = [" ".join(rng.choice(TOPICS[line % 3], 20)) for line in range(150)]
    path = tmp_path / "topics.txt"
    path.write_text(".\n".join(lines), "utf-8")
    return str(path)


def test_nearest_words_share_a_topic(word2vec, corpus, capsys):
    word2vec.main([corpus, "--blocks", "2", "--words", "cat,Red,café"])
    shown = dict(line.split(": ") for line in capsys.readouterr().out.splitlines()[-3:])
    found = [sorted([word, *neighbours.split(", ")]) for word, neighbours in shown.items()]
    assert found == [sorted(topic) for topic in TOPICS]


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (mark, encoding)
        for encoding in ["utf-8", "utf-16-le", "utf-16-be"]
        for mark in ["", "\ufeff"]
    ]
    + [("\ufeff", "utf-32-le"), ("\ufeff", "utf-32-be")],
)
def test_text_reads_alike_however_it_was_saved(word2vec, tmp_path, mark, encoding):
    path = tmp_path / "saved.txt"
    text = "The cafe\u0301 isn\u2019t\r\n'open',\u00a0हिंदी 42 times.\r\n"
    path.write_bytes((mark + text).encode(encoding))
    assert word2vec.read_words(path) == ["the", "café", "isn't", "open", "हिंदी", "times"]


def test_another_encoding_must_be_named(word2vec, tmp_path):
    path = tmp_path / "old.txt"
    path.write_bytes("un café noir".encode("cp1252"))
    with pytest.raises(SystemExit, match=r"not utf-8 text: see byte 6.*--encoding"):
        word2vec.main([str(path)])
    assert word2vec.read_words(path, "cp1252") == ["un", "café", "noir"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--min_count", "9999"], "lower --min_count"), (["--words", "cat,zebra"], "learnt: zebra")],
)
def test_what_cannot_be_learnt_is_refused_before_training(word2vec, corpus, arguments, message):
    with pytest.raises(SystemExit, match=message):
        word2vec.main([corpus, *arguments])
