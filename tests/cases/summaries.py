import glob
import struct
import tempfile
import zlib

import numpy as np
from oracle import floats, freeform


def values_of(tf, summary):
    with tf.Session() as session:
        return tf.Summary.FromString(session.run(summary)).value


def text_of(tf, summary):
    return [value.SerializeToString() for value in values_of(tf, summary)]


def pixels_of(png):
    """Decodes an 8-bit PNG, since compressors differ and TensorFlow's Python may lack Pillow."""
    width, height, _, color = struct.unpack(">IIBB", png[16:26])
    step = {0: 1, 2: 3, 6: 4}[color]
    start = png.index(b"IDAT")
    rows = np.frombuffer(zlib.decompressobj().decompress(png[start + 4 :]), np.uint8)
    pixels = np.zeros((height + 1, (width + 1) * step), np.int32)
    for y, (kind, *row) in enumerate(rows.reshape(height, -1).tolist(), 1):
        for x, delta in enumerate(row, step):
            left, up, corner = pixels[y, x - step], pixels[y - 1, x], pixels[y - 1, x - step]
            paeth = min([left, up, corner], key=lambda v: abs(left + up - corner - v))
            pixels[y, x] = (delta + [0, left, up, (left + up) // 2, paeth][kind]) % 256
    return pixels[1:, step:]


@freeform("names_and_tags")
def _(tf):
    one = tf.constant(1.5)
    with tf.name_scope("outer"):
        made = [tf.summary.scalar(name, one) for name in ("a", "a", "b c:0", "/d")]
        made.append(tf.summary.scalar("e", tf.constant(7, tf.int64), family="fam"))
        made.append(tf.summary.scalar("f", 2.0, collections=["mine"]))
    merged = [tf.summary.merge_all(), tf.summary.merge_all("mine", name="m n")]
    merged.append(tf.summary.merge_all(scope="outer/a"))
    return (
        [summary.name for summary in made + merged],
        [text_of(tf, summary) for summary in merged],
        tf.summary.merge_all("nothing"),
    )


for name, data in {
    "spread": floats(200) * 50,
    "integers": np.array([[0, 1, 1], [-3, 2**40, 0]]),
    "extremes": np.array([-1e30, 1e-20, 1e-12, 1e30]),
    "empty": np.zeros(0, np.float32),
}.items():

    @freeform(f"histogram/{name}", data)
    def _(tf, data):
        (value,) = values_of(tf, tf.summary.histogram("h", data))
        h = value.histo
        totals = np.array([h.min, h.max, h.num, h.sum, h.sum_squares])
        return value.tag, totals, np.array(h.bucket_limit), np.array(h.bucket)


for name, (batch, most) in {
    "signed": (floats(2, 3, 4, 3), 3),
    "positive": (abs(floats(4, 3, 2, 1)).astype(np.float64), 1),
    "bytes": ((abs(floats(3, 2, 2, 4)) * 90).astype(np.uint8), 2),
    "not_finite": (np.array([[[[1, np.nan, 0], [0.5, 0.25, 0], [9, 9, np.inf]]]], np.float32), 3),
    "blank": (np.zeros((1, 2, 2, 1), np.float16), 3),
}.items():

    @freeform(f"image/{name}", batch)
    def _(tf, batch, most=most):
        images = [(v.tag, v.image) for v in values_of(tf, tf.summary.image("i", batch, most))]
        return [
            (
                tag,
                image.height,
                image.width,
                image.colorspace,
                pixels_of(image.encoded_image_string),
            )
            for tag, image in images
        ]


@freeform("audio", floats(2, 9), floats(3, 5, 2))
def _(tf, mono, stereo):
    tf.summary.audio("mono", mono, 8000)
    tf.summary.audio("stereo", stereo, tf.constant(44100.0), max_outputs=1)
    return text_of(tf, tf.summary.merge_all())


@freeform("text_and_tensors", floats(2, 2))
def _(tf, matrix):
    tf.summary.text("text", tf.constant([["é", ""]]))
    tf.summary.tensor_summary("matrix", matrix, "what it is", display_name="shown", family="f")
    metadata = tf.SummaryMetadata(plugin_data={"plugin_name": "p"}, display_name="old")
    tf.summary.tensor_summary("number", 3, summary_metadata=metadata, display_name="new")
    return text_of(tf, tf.summary.merge_all())


for name, (build, words) in {
    "vector_as_scalar": (lambda tf: tf.summary.scalar("s", [1.0, 2.0]), "not the same shape"),
    "bool_as_scalar": (lambda tf: tf.summary.scalar("s", tf.constant(True)), True),
    "nan": (lambda tf: tf.summary.histogram("h", [np.nan]), "Nan in summary histogram for: h"),
    "infinity": (lambda tf: tf.summary.histogram("h", [np.inf]), "Infinity in summary histogram"),
    "channels": (lambda tf: tf.summary.image("i", tf.zeros([1, 2, 2, 2])), "must be 4-D"),
    "number_as_text": (lambda tf: tf.summary.text("t", tf.constant(1)), "dtype string"),
    "same_tag": (lambda tf: tf.summary.merge([tf.summary.scalar("s", 1)] * 2), "Duplicate tag s"),
    "no_inputs": (lambda tf: tf.summary.merge([]), True),
    "not_a_summary": (lambda tf: tf.summary.merge([tf.constant("text")]), "Could not parse"),
}.items():
    freeform(f"faults/{name}", lambda tf, build=build: text_of(tf, build(tf)), raises=words)


@freeform("file_writer")
def _(tf):
    note = tf.summary.text("note", tf.constant("hello"))
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        with tf.summary.FileWriter(folder, session.graph, filename_suffix=".mine") as writer:
            writer.add_summary(session.run(note), 1)
            writer.add_summary(session.run(note), np.float32(2))
            writer.add_summary(tf.Summary(value=[tf.Summary.Value(tag="x", simple_value=1)]))
            writer.add_session_log(tf.SessionLog(status=tf.SessionLog.START), 3)
            writer.add_run_metadata(tf.RunMetadata(), "trace", 4)
            writer.add_event(tf.Event(step=5, log_message={"message": "m"}))
        (path,) = glob.glob(folder + "/events.out.tfevents.*.mine")
        events = list(tf.train.summary_iterator(path))
    nodes = tf.GraphDef.FromString(events[1].graph_def).node
    kinds = [event.WhichOneof("what") for event in events]
    for event in events:
        event.ClearField("wall_time")
    return kinds, [node.name for node in nodes], [event.SerializeToString() for event in events[3:]]
