import os

from headrace import tf
from headrace.legacy.internal_modules import find_module


def test_the_internal_writer_makes_a_file_that_reads_back(tmp_path):
    writer = find_module("tensorflow.python.pywrap_tensorflow").EventsWriter(
        bytes(tmp_path / "log")
    )
    writer.InitWithSuffix(b".x")
    writer.WriteEvent(tf.Event(step=7))
    name = os.path.basename(writer.FileName())
    writer.Close()
    assert name.startswith(b"log.out.tfevents.") and name.endswith(b".x")
    assert [event.step for event in tf.train.summary_iterator(writer.FileName())] == [0, 7]
