"""The parts of contrib whose results TensorFlow cannot be asked for."""

import psutil

from headrace import tf
from headrace.base import logging


def test_memory_statistics_are_ordered():
    stats = tf.contrib.memory_stats
    with tf.Graph().as_default(), tf.Session() as session:
        used = session.run(stats.BytesInUse())
        peak, limit = session.run([stats.MaxBytesInUse(), stats.BytesLimit()])
    assert 2**20 < used < 2 * peak
    assert limit == psutil.virtual_memory().total


def test_deprecated_arguments_warn_once_each(monkeypatch):
    warnings = []
    monkeypatch.setattr(logging, "warning", lambda text, *args: warnings.append(text % args))

    @tf.contrib.framework.deprecated_args("2020-01-01", "Use axis.", "dim")
    def pick(axis=None, dim=None):
        return axis or dim

    assert [pick(1), pick(dim=2), pick(None, 3)] == [1, 2, 3]
    assert warnings == [
        "pick with dim is deprecated and will be removed after 2020-01-01. Use axis."
    ]
