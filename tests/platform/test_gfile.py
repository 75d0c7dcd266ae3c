import os
import pickle

import numpy as np
import pytest

from headrace import tf

gfile = tf.io.gfile


@pytest.fixture(params=["", "file://", "memory://"])
def root(request, tmp_path):
    """A folder with d/a.txt, d/.hidden, d/e/x[1].txt and an empty d/e/f."""
    root = f"{request.param}{tmp_path}"
    gfile.makedirs(f"{root}/d/e/f")
    for name in ("d/a.txt", "d/.hidden", "d/e/x[1].txt"):
        with gfile.GFile(f"{root}/{name}", "w") as stream:
            stream.write("hé\r\nb\nlast")
    return root


def test_reading(root):
    path = f"{root}/d/a.txt"
    assert tf.gfile.Open(path).read() == "hé\r\nb\nlast"
    assert list(tf.gfile.Open(path)) == ["hé\n", "b\n", "last"]
    assert tf.gfile.FastGFile(path, "rb").readlines() == ["hé\n".encode(), b"b\n", b"last"]
    with gfile.GFile(path) as stream:
        assert (stream.read(2), stream.tell(), stream.size()) == ("hé", 3, 11)
        stream.seek(-4, os.SEEK_END)
        assert stream.readline() == "last"
        stream.seek(position=0)
        assert stream.read(1) == "h"


def test_appending_and_writing_after_close(root):
    stream = gfile.GFile(f"{root}/new", "w")
    stream.write(b"a")
    stream.close()
    stream.write("b")
    assert stream.tell() == 2
    stream.close()
    with gfile.GFile(f"{root}/new", "ab") as stream:
        stream.write("c")
    assert gfile.GFile(f"{root}/new").read() == "abc"


def test_other_libraries_can_use_a_gfile(tmp_path):
    array = np.arange(100_000)
    with gfile.GFile(tmp_path / "file", "wb") as stream:
        np.save(stream, array)
        pickle.dump(array, stream, protocol=5)
    with gfile.GFile(tmp_path / "file", "rb") as stream:
        np.testing.assert_array_equal(np.load(stream), array)
        np.testing.assert_array_equal(pickle.load(stream), array)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("d/*", ["d/.hidden", "d/a.txt", "d/e"]),
        ("d/[^a]*", ["d/.hidden", "d/e"]),
        ("d/?.txt", ["d/a.txt"]),
        ("d/a.txt", ["d/a.txt"]),
        ("d/**/*.txt", ["d/e/x[1].txt"]),
        ("d/e/x[1].txt", []),
        (r"d/e/x\[1\].txt", ["d/e/x[1].txt"]),
    ],
)
def test_glob(root, pattern, expected):
    assert gfile.glob(f"{root}/{pattern}") == [f"{root}/{name}" for name in expected]


def test_glob_of_bare_names_and_lists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ab").touch()
    assert tf.gfile.Glob(["a*", b"*b"]) == ["./ab", "./ab"]


def test_walking_and_listing(root):
    expected = [
        (f"{root}/d", ["e"], [".hidden", "a.txt"]),
        (f"{root}/d/e", ["f"], ["x[1].txt"]),
        (f"{root}/d/e/f", [], []),
    ]
    assert list(tf.gfile.Walk(f"{root}/d")) == expected
    assert list(gfile.walk(f"{root}/d", topdown=False)) == expected[::-1]
    assert tf.gfile.ListDirectory(f"{root}/d") == [".hidden", "a.txt", "e"]
    failures = []
    assert list(gfile.walk(f"{root}/none", onerror=failures.append)) == []
    assert isinstance(failures[0], tf.errors.NotFoundError)


def test_changing_files(root):
    tf.gfile.Copy(f"{root}/d/a.txt", f"{root}/b")
    tf.gfile.Copy(f"{root}/b", f"{root}/b", overwrite=True)
    for move in (tf.gfile.Copy, tf.gfile.Rename):
        with pytest.raises(tf.errors.AlreadyExistsError, match="overwrite=True"):
            move(f"{root}/d/a.txt", f"{root}/b")
    tf.gfile.Rename(f"{root}/b", f"{root}/c")
    status = tf.gfile.Stat(f"{root}/c")
    assert (status.length, status.is_directory) == (11, False)
    assert status.mtime_nsec > 1e18
    tf.gfile.Remove(f"{root}/c")
    tf.gfile.MkDir(f"{root}/d")
    tf.gfile.DeleteRecursively(f"{root}/d")
    tf.gfile.MkDir(f"{root}/new")
    assert gfile.listdir(root) == ["new"]
    assert tf.gfile.IsDirectory(f"{root}/new") and not tf.gfile.Exists(f"{root}/d")


@pytest.mark.parametrize(
    "operation",
    [
        *(gfile.remove, gfile.rmtree, gfile.stat, gfile.listdir),
        lambda path: gfile.GFile(path).read(),
        lambda path: gfile.glob(f"{path}/*"),
        lambda path: gfile.copy(path, f"{path}2"),
        lambda path: gfile.rename(path, f"{path}2"),
    ],
)
def test_a_missing_path_is_named(root, operation):
    with pytest.raises(tf.errors.NotFoundError, match=f"{root}/none"):
        operation(f"{root}/none")


def test_other_errors(tmp_path):
    with pytest.raises(tf.errors.FailedPreconditionError, match="Is a directory"):
        gfile.GFile(tmp_path).read()
    with pytest.raises(tf.errors.PermissionDeniedError, match="isn't open for writing"):
        gfile.GFile(tmp_path / "a").write("x")
    with pytest.raises(tf.errors.PermissionDeniedError, match="isn't open for reading"):
        gfile.GFile(tmp_path / "a", "w").read()
    with pytest.raises(tf.errors.InvalidArgumentError, match="mode"):
        gfile.GFile(tmp_path / "a", "x")
    with pytest.raises(tf.errors.UnimplementedError, match="scheme 'nosuch' not implemented"):
        gfile.exists("nosuch://bucket/file")
    with pytest.raises(TypeError, match="got None"):
        gfile.exists(None)
