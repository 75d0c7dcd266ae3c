import copy
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, text_format
from headrace.base import dtypes
from headrace.formats import protos
from headrace.formats.tensors import from_proto, to_proto

LEFT_OUT = {
    *("DebuggedSourceFile", "DebuggedSourceFiles", "WatchdogConfig", "WorkerHealth"),
    *("WorkerHeartbeatRequest", "WorkerHeartbeatResponse", "WorkerShutdownMode"),
}


def describe(descriptor):
    if hasattr(descriptor, "values"):
        return {value.name: value.number for value in descriptor.values}
    fields = {
        field.name: (
            field.number,
            field.type,
            field.has_presence,
            field.is_packed,
            field.is_repeated,
            getattr(field.message_type or field.enum_type, "full_name", None),
            getattr(field.containing_oneof, "name", None),
        )
        for field in descriptor.fields
    }
    nested = [*descriptor.nested_types, *descriptor.enum_types]
    is_map = descriptor.GetOptions().map_entry
    return fields, {inner.full_name: describe(inner) for inner in nested}, is_map


def test_every_field_is_tensorflows(from_tensorflow):
    schemas = descriptor_pb2.FileDescriptorSet.FromString(
        (from_tensorflow / "schemas.pb").read_bytes()
    )
    waiting = {schema.name: schema for schema in schemas.file}
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(any_pb2.DESCRIPTOR.serialized_pb)
    compared = set()
    while waiting:
        schema = next(one for one in waiting.values() if waiting.keys().isdisjoint(one.dependency))
        theirs = pool.AddSerializedFile(waiting.pop(schema.name).SerializeToString())
        for name, expected in {**theirs.message_types_by_name, **theirs.enum_types_by_name}.items():
            if name not in LEFT_OUT:
                ours = getattr(protos, name).DESCRIPTOR
                assert (ours.full_name, describe(ours)) == (expected.full_name, describe(expected))
                compared.add(name)
    assert {"GraphDef", "ConfigProto", "Example", "DataType", "CheckpointState"} <= compared


def test_messages_pickle_into_a_new_process():
    value = protos.Summary.Value(tag="loss", simple_value=0.5)
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer)[0].tag)"
    pickled = pickle.dumps([value, protos.ConfigProto])
    assert subprocess.check_output([sys.executable, "-c", program], input=pickled) == b"loss\n"
    assert pickle.loads(pickled) == [value, protos.ConfigProto]
    assert copy.deepcopy(value) == value


def test_messages_work_as_generated_ones_do():
    config = text_format.Parse("gpu_options { allow_growth: true }", protos.ConfigProto())
    config.device_count["GPU"] = 0
    config.graph_options.optimizer_options.global_jit_level = protos.OptimizerOptions.ON_1
    assert protos.ConfigProto.FromString(config.SerializeToString()) == config
    assert protos.DataType.Name(protos.DT_INT64) == "DT_INT64"
    assert not hasattr(protos, "NoSuchMessage")


def test_the_default_pool_is_left_to_a_real_tensorflow():
    assert protos.GraphDef.DESCRIPTOR.file.pool is not descriptor_pool.Default()


def test_tensor_protos_are_tensorflows(from_tensorflow, tensors):
    recorded = json.loads((from_tensorflow / "tensor_protos.json").read_text())
    assert recorded.keys() == tensors.keys()
    for name, expected in tensors.items():
        theirs = protos.TensorProto.FromString(bytes.fromhex(recorded[name]))
        assert to_proto(expected) == theirs, name
        np.testing.assert_array_equal(from_proto(theirs), expected, strict=True)


@pytest.mark.parametrize("name", ["uint32", "uint64", "float16", "qint16", "bool", "complex128"])
@pytest.mark.parametrize("shape", [(), (0,), (1,), (3, 2)])
def test_tensor_round_trip(name, shape):
    array = np.ones(shape, dtypes.as_dtype(name).numpy).T
    result = from_proto(to_proto(array, name))
    np.testing.assert_array_equal(result, array, strict=True)
    assert result.flags.writeable


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dtype: DT_FLOAT float_val: [1, 2]", [1, 2, 2]),
        ("dtype: DT_INT32", [0, 0, 0]),
        ("dtype: DT_STRING", [b"", b"", b""]),
        ('dtype: DT_STRING string_val: "a\\000"', [b"a\0"] * 3),
        ('dtype: DT_STRING tensor_content: "\\001\\000\\002abc"', [b"a", b"", b"bc"]),
    ],
)
def test_abbreviated_tensors(text, expected):
    proto = text_format.Parse(text + " tensor_shape { dim { size: 3 } }", protos.TensorProto())
    assert from_proto(proto).tolist() == expected


def test_content_of_the_wrong_size_is_refused():
    with pytest.raises(ValueError, match=r"needs 4 bytes .* has 3"):
        from_proto(protos.TensorProto(dtype=protos.DT_FLOAT, tensor_content=b"abc"))
