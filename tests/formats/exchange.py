"""Exchanges files with TensorFlow 1.15.5. Run it with that interpreter (Python 3.7):

    TENSORFLOW_PYTHON tests/formats/exchange.py write tests/formats/from_tensorflow
    TENSORFLOW_PYTHON tests/formats/exchange.py check FOLDER

`write` makes the files that the tests read. `check` reads the files that test_exchange.py wrote
with Headrace. The tests import the sample values from here.
"""

import json
import os
import shutil
import sys
import tempfile

import numpy as np

NUMBER_TYPES = [
    *("float16", "float32", "float64", "bfloat16", "complex64", "complex128", "bool"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16"),
    *("qint8", "quint8", "qint32"),
]
RECORDS = [b"", b"one", bytes(range(256)) * 3]
TABLE = np.arange(400, dtype=np.float32).reshape(200, 2)  # saved in two parts, by rows
GRID = np.arange(12, dtype=np.int64).reshape(2, 6)  # saved in three parts, by columns
SCHEMA_MODULES = """
    example.example example.feature framework.allocation_description framework.attr_value
    framework.cost_graph framework.device_attributes framework.function framework.graph
    framework.node_def framework.op_def framework.resource_handle framework.step_stats
    framework.summary framework.tensor framework.tensor_description framework.tensor_shape
    framework.tensor_slice framework.types framework.variable framework.versions
    lib.core.error_codes protobuf.cluster protobuf.config protobuf.control_flow protobuf.debug
    protobuf.meta_graph protobuf.queue_runner protobuf.rewriter_config protobuf.saved_model
    protobuf.saved_object_graph protobuf.saver protobuf.struct protobuf.tensor_bundle
    protobuf.tensorflow_server protobuf.trackable_object_graph protobuf.verifier_config
    util.event util.saved_tensor_slice
"""


def samples(numpy_type):
    """A tensor of each type. `numpy_type` gives the NumPy type for the name of one."""
    values = np.array([[0, 1, 2], [3, 100, 127]])
    tensors = {name: values.astype(numpy_type(name)) for name in NUMBER_TYPES}
    tensors["complex64"] *= 1 - 2j
    tensors["int64"] *= -(2**40)
    tensors["scalar"] = np.array(2.5, np.float32)
    tensors["empty"] = np.zeros((0, 3), np.float32)
    tensors["strings"] = np.array([[b"", b"a\0"], ["é".encode(), b"x" * 200]], object)
    tensors["one/string"] = np.array(b"text", object)
    return tensors


def tensorflow_samples(tf):
    return samples(lambda name: tf.as_dtype(name).as_numpy_dtype)


def write_checkpoints(tf):
    tensors = sorted(tensorflow_samples(tf).items())
    names = [name for name, _ in tensors]
    values = [tf.constant(value) for _, value in tensors]
    whole = [""] * len(names)
    save = tf.raw_ops.SaveV2(
        prefix="./types", tensor_names=names, shape_and_slices=whole, tensors=values
    )
    # A dash stands for a whole axis, and is stored differently from its full length.
    save_dashed = tf.raw_ops.SaveV2(
        prefix="./dashed",
        tensor_names=["grid", "grid"],
        shape_and_slices=["2 6 -:0,2", "2 6 -:2,4"],
        tensors=[GRID[:, :2], GRID[:, 2:]],
    )
    with tf.device(lambda op: "/cpu:1" if "part_1" in op.name else "/cpu:0"):
        partitioned_variables(tf)
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
        session.run([save, save_dashed, tf.global_variables_initializer()])
        saver = tf.train.Saver(sharded=True)
        for step in (1, 2):
            saver.save(session, "./sharded", step, write_meta_graph=False)


def partitioned_variables(tf, parts=(2, 3)):
    return [
        tf.get_variable(
            name,
            initializer=tf.constant(value),
            partitioner=tf.fixed_size_partitioner(parts[axis], axis),
        )
        for axis, (name, value) in enumerate([("table", TABLE), ("grid", GRID)])
    ]


def write_schemas():
    import importlib

    from google.protobuf import descriptor_pb2

    modules = [f"tensorflow.core.{name}_pb2" for name in SCHEMA_MODULES.split()]
    schemas = descriptor_pb2.FileDescriptorSet()
    for module in [*modules, "tensorflow.python.training.checkpoint_state_pb2"]:
        importlib.import_module(module).DESCRIPTOR.CopyToProto(schemas.file.add())
    for schema in schemas.file:
        schema.ClearField("options")
    with open("schemas.pb", "wb") as stream:
        stream.write(schemas.SerializeToString())


def write(tf):
    write_checkpoints(tf)
    write_schemas()
    with tf.io.TFRecordWriter("records.tfrecord") as writer:
        for record in RECORDS:
            writer.write(record)
    with tempfile.TemporaryDirectory() as folder:
        with tf.summary.FileWriter(folder) as writer:
            writer.add_summary(tf.Summary(value=[{"tag": "loss", "simple_value": 0.25}]), 7)
        shutil.copy(os.path.join(folder, os.listdir(folder)[0]), "events")
    protos = {
        name: tf.make_tensor_proto(value).SerializeToString().hex()
        for name, value in tensorflow_samples(tf).items()
    }
    with open("tensor_protos.json", "w") as stream:
        stream.write(json.dumps(protos, indent=1) + "\n")


def check(tf):
    prefix = tf.train.latest_checkpoint(".")
    with tf.Session() as session:
        for name, expected in tensorflow_samples(tf).items():
            dtype = tf.as_dtype(expected.dtype)
            restore = tf.raw_ops.RestoreV2(
                prefix=prefix, tensor_names=[name], shape_and_slices=[""], dtypes=[dtype]
            )
            value = np.asarray(session.run(restore[0]), expected.dtype)
            assert value.tolist() == expected.tolist(), name
        table, grid = partitioned_variables(tf, parts=(3, 2))
        tf.train.Saver().restore(session, prefix)
        np.testing.assert_array_equal(session.run(table.as_tensor()), TABLE)
        np.testing.assert_array_equal(session.run(grid.as_tensor()), GRID)
    many = tf.train.load_checkpoint("./many")
    assert len(many.get_variable_to_shape_map()) == 3000
    for index in range(3000):
        assert many.get_tensor(f"{index}/" + "w" * 200) == index
    assert list(tf.io.tf_record_iterator("records.tfrecord")) == RECORDS
    first, second = tf.train.summary_iterator(tf.io.gfile.glob("events.out.*")[0])
    assert first.file_version == "brain.Event:2"
    assert (second.step, second.summary.value[0].simple_value) == (7, 0.25)


if __name__ == "__main__":
    import tensorflow

    action, folder = sys.argv[1:]
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    {"write": write, "check": check}[action](tensorflow)
