import numpy as np
import pytest
from headrace import tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def test_tensorboard_reads_every_kind(tmp_path):
    x = tf.placeholder(tf.float32, [1, 4, 4, 1], "x")
    tf.summary.scalar("level", tf.reduce_mean(x))
    tf.summary.histogram("spread", x)
    tf.summary.image("picture", x)
    tf.summary.audio("sound", tf.reshape(x, [1, 16]), 8000)
    tf.summary.text("note", tf.constant("hello"))
    merged = tf.summary.merge_all()
    with tf.Session() as session:
        writer = tf.summary.FileWriter(tmp_path, session.graph)
        for step in range(3):
            writer.add_summary(session.run(merged, {x: np.full(x.shape, step / 4)}), step)
    found = EventAccumulator(str(tmp_path), {"histograms": 0}).Reload()  # not closed
    writer.close()
    assert [(e.step, e.value) for e in found.Scalars("level")] == [(0, 0), (1, 0.25), (2, 0.5)]
    assert [e.histogram_value.sum for e in found.Histograms("spread")] == [0, 4, 8]
    assert found.Images("picture/image/0")[0].encoded_image_string.startswith(b"\x89PNG")
    assert found.Audio("sound/audio/0")[0].length_frames == 16
    assert found.Tensors("note")[0].tensor_proto.string_val == [b"hello"]
    assert found.SummaryMetadata("note").plugin_data.plugin_name == "text"
    assert found.Graph().node[0].name == "x"


def test_a_summary_of_an_untaken_branch_is_left_out(executor):
    flag = tf.placeholder(tf.bool, [])

    def branch(name):
        tf.summary.scalar(name, tf.cast(flag, tf.float32) + 1)
        return 0

    tf.cond(flag, lambda: branch("yes"), lambda: branch("no"))
    with tf.Session() as session:
        (value,) = tf.Summary.FromString(session.run(tf.summary.merge_all(), {flag: True})).value
    assert (value.tag, value.simple_value) == ("cond/yes", 2)


def test_a_closed_writer_warns_until_it_is_reopened(tmp_path):
    writer = tf.summary.FileWriterCache.get(tmp_path)
    assert tf.summary.FileWriterCache.get(str(tmp_path)) is writer
    tf.summary.FileWriterCache.clear()
    with pytest.warns(UserWarning, match="closed FileWriter"):
        writer.add_summary(tf.Summary(), 1)
    writer.reopen()
    with writer:
        writer.add_summary(tf.Summary(), 2)
    files = sorted(tmp_path.iterdir())
    assert [[e.step for e in tf.train.summary_iterator(f)] for f in files] == [[0, 0, 0], [0, 2]]


def test_a_summary_that_was_not_run_is_explained(tmp_path):
    with tf.summary.FileWriter(tmp_path) as writer, pytest.raises(TypeError, match="Run it first"):
        writer.add_summary(tf.summary.scalar("loss", 1.0))
