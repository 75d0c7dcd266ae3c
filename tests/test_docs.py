"""The manual's examples run, its links lead somewhere, and its errors are the real ones."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from headrace import tf

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
#: What the examples take a reader's program to have.
A_PROGRAM = """
import headrace, jax, numpy as np, tensorflow as tf
images = tf.placeholder_with_default(tf.ones([2, 3]), [None, 3])
labels = tf.placeholder_with_default([0, 1], [None])
logits = tf.layers.dense(images, 2)
loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
validation_loss = tf.round(loss * 10)
train, saver = tf.train.GradientDescentOptimizer(0.1).minimize(loss), tf.train.Saver()
session = tf.Session()
session.run(tf.global_variables_initializer())
batches, steps_per_epoch = [(np.ones((2, 3), "float32"), np.array([0, 1], "int32"))], 2
feeds = dict(zip([images, labels], batches[0]))
"""


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text())], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join([A_PROGRAM, *EXAMPLE.findall(page.read_text())]))
    command = [sys.executable, "-m", "headrace", "run", "page.py"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_links_lead_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, anchor)


def run(fetches, feeds=None):
    return tf.Session().run(fetches, feeds)


def restore_another_name():
    session, variable = tf.Session(), tf.Variable(1.0)
    session.run(variable.initializer)
    tf.train.Saver({"new": variable}).restore(session, tf.train.Saver().save(session, "./model"))


def on_a_missing_gpu():
    with tf.device("/gpu:63"):
        run(tf.random_normal([]))


def unknown(value):
    return tf.placeholder_with_default(value, None)


MISTAKES = [
    lambda: run(tf.placeholder(tf.float32) + 1),
    lambda: run(x := tf.placeholder(tf.float32, [2]), {x: [1]}),
    lambda: run(tf.Variable(1.0) + 1),
    lambda: run(tf.contrib.lookup.index_table_from_tensor(["a"]).lookup(tf.constant("a"))),
    lambda: [tf.get_variable("w", []) for _ in "12"],
    lambda: tf.train.AdamOptimizer().minimize(tf.to_float(tf.argmax(tf.Variable([1.0])))),
    lambda: run([tf.constant(1), tf.summary.merge_all()]),
    lambda: run(unknown([1, 2]) + unknown([1, 2, 3])),
    lambda: run(tf.gather([1.0], unknown(3))),
    restore_another_name,
    lambda: run(tf.data.make_one_shot_iterator(tf.data.Dataset.range(0)).get_next()),
    on_a_missing_gpu,
    lambda: run(tf.fill(unknown([2**24, 2**24]), 1.0)),
    lambda: tf.vectorized_map,
]
OPENINGS = re.findall(r"^\| `(.*?)` \|", (ROOT / "docs/errors.md").read_text(), re.MULTILINE)


@pytest.mark.parametrize(("words", "mistake"), list(zip(OPENINGS, MISTAKES, strict=True)))
def test_each_common_error_has_the_words_that_the_manual_gives(
    words, mistake, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Exception, match=re.escape(words)):
        mistake()
