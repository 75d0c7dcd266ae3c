import json

from typer.testing import CliRunner

from headrace import tf
from headrace.cli.commands import app


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)])


def write(path, count, kind=""):
    with tf.io.TFRecordWriter(path, kind) as writer:
        for n in range(count):
            example = tf.train.SequenceExample()
            example.context.feature["[bold]xy"].float_list.value.extend([n, -n])
            example.context.feature["words"].bytes_list.value.extend([b"abc"] * (n % 3 + 1))
            if n:
                example.feature_lists.feature_list["ids"].feature.add().int64_list.value.append(n)
            writer.write(example.SerializeToString())


def test_shards_are_counted_together(tmp_path):
    write(tmp_path / "a", 7)
    write(tmp_path / "b", 4, "GZIP")
    report = json.loads(inspect(tmp_path / "*", "--batch-size", 4, "--json").stdout)
    assert [(f["records"], f["compression"]) for f in report["files"]] == [(7, None), (4, "GZIP")]
    assert (report["records"], report["steps_per_epoch"], report["records_left_over"]) == (11, 2, 3)
    assert [(f["name"], f["shape"], f["records"], f["parse_with"]) for f in report["features"]] == [
        ("[bold]xy", [2], 11, "FixedLenFeature([2], tf.float32)"),
        ("words", [None], 11, "VarLenFeature(tf.string)"),
        ("ids", [None], 9, "FixedLenSequenceFeature([], tf.int64, allow_missing=True)"),
    ]


def test_damage_is_reported_with_what_was_sound(tmp_path):
    write(tmp_path / "a", 7)
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:-1])
    result = inspect(tmp_path / "a", "--batch-size", 4)
    assert result.exit_code == 1
    for words in ["6 records", "[bold]xy", "1 to 3 values", "1 step of 4", "truncated record at"]:
        assert words in result.output


def test_a_missing_file_is_named(tmp_path):
    result = inspect(tmp_path / "absent")
    assert result.exit_code == 1 and "No file matches" in result.output
