import gzip
import http.server
import struct
import threading

import numpy as np
import pytest

from headrace import tf
from headrace.lib.contrib.datasets import base, mnist

IMAGES = np.arange(40, dtype=np.uint8).reshape(10, 2, 2)
LABELS = np.arange(10, dtype=np.uint8)
TRAIN_IMAGES = "train-images-idx3-ubyte.gz"
PAGE = b"<!DOCTYPE html><html>Sign in</html>"


def idx_file(array):
    header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
    return gzip.compress(header + array.tobytes())


FILES = {
    TRAIN_IMAGES: idx_file(IMAGES),
    "train-labels-idx1-ubyte.gz": idx_file(LABELS),
    "t10k-images-idx3-ubyte.gz": idx_file(IMAGES[:3]),
    "t10k-labels-idx1-ubyte.gz": idx_file(LABELS[:3]),
}


@pytest.fixture
def server(monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path[1:])
            if (content := server.files.get(self.path[1:])) is None:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Length", str(len(content) + server.unsent_bytes))
            self.end_headers()
            self.wfile.write(content)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.unsent_bytes = dict(FILES), [], 0
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def read(tmp_path, server):
    def read_data_sets(validation_size=2, **options):
        return mnist.read_data_sets(
            tmp_path, validation_size=validation_size, source_url=server.url, **options
        )

    return read_data_sets


def test_only_missing_files_are_downloaded(tmp_path, server, read):
    (tmp_path / TRAIN_IMAGES).write_bytes(FILES[TRAIN_IMAGES])
    read()
    data = read()
    assert server.requests == list(FILES)[1:]
    assert [part.num_examples for part in data] == [8, 2, 3]
    expected = IMAGES[2:].reshape(8, 4).astype(np.float32) * np.float32(1 / 255)
    np.testing.assert_array_equal(data.train.images, expected, strict=True)
    np.testing.assert_array_equal(data.validation.labels, LABELS[:2], strict=True)


def test_options(read):
    data = read(one_hot=True, dtype=tf.uint8, reshape=False, validation_size=0)
    np.testing.assert_array_equal(data.train.images, IMAGES[..., None], strict=True)
    np.testing.assert_array_equal(data.train.labels, np.eye(10), strict=True)
    with pytest.raises(ValueError, match="between 0 and 10"):
        read(validation_size=11)
    with pytest.raises(TypeError, match="Invalid image dtype"):
        read(dtype=tf.float64)


@pytest.mark.parametrize(
    ("seed", "graph_seed", "recorded"),
    [
        (
            7,
            3,
            [[8, 5, 0, 2], [1, 9, 7, 3], [6, 4, 5, 2], [0, 9, 4, 8], [1, 7, 3, 6], [0, 4, 2, 6]],
        ),
        (
            None,
            3,
            [[5, 4, 1, 2], [9, 6, 7, 0], [3, 8, 2, 3], [1, 4, 8, 9], [5, 7, 0, 6], [2, 9, 0, 4]],
        ),
    ],
)
def test_batches_are_tensorflows(read, seed, graph_seed, recorded):
    tf.get_default_graph().seed = graph_seed
    train = read(validation_size=0, seed=seed, dtype=np.uint8).train
    for expected in recorded:
        images, labels = train.next_batch(4)
        assert labels.tolist() == (images[:, 0] // 4).tolist() == expected
    assert train.epochs_completed == 2


def test_fake_data_reads_no_files(server, read):
    train = read(fake_data=True, one_hot=True).train
    assert train.next_batch(2, fake_data=True) == ([[1] * 784] * 2, [[1] + [0] * 9] * 2)
    assert (train.num_examples, server.requests) == (10000, [])


@pytest.mark.parametrize(
    "name",
    [
        TRAIN_IMAGES,
        "train-images-idx3-ubyte",
        "train-images.idx3-ubyte",
        "train-images-idx3-ubyte/train-images.idx3-ubyte",
    ],
)
def test_unzipped_files_are_used(tmp_path, server, read, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(gzip.decompress(FILES[TRAIN_IMAGES]))
    assert read().train.images.shape == (8, 4)
    assert TRAIN_IMAGES not in server.requests


BAD_CONTENT = [
    (PAGE, "web page"),
    (b"", "cut short"),
    (FILES[TRAIN_IMAGES][:-9], "cut short"),
    (gzip.decompress(FILES[TRAIN_IMAGES])[:-1], "39 of its 40"),
    (idx_file(LABELS), "Invalid magic number 2049"),
]
BAD_IDS = ["page", "empty", "cut", "cut unzipped", "labels"]


@pytest.mark.parametrize(("content", "reason"), BAD_CONTENT, ids=BAD_IDS)
def test_a_bad_file_is_named_and_kept(tmp_path, read, content, reason):
    (tmp_path / TRAIN_IMAGES).write_bytes(content)
    with pytest.raises(ValueError, match=f"{TRAIN_IMAGES}.*{reason}.*delete it"):
        read()
    assert (tmp_path / TRAIN_IMAGES).read_bytes() == content


@pytest.mark.parametrize(
    ("content", "reason"), [*BAD_CONTENT, (None, "404")], ids=[*BAD_IDS, "404"]
)
def test_a_failed_download_says_what_to_put_where(tmp_path, server, read, content, reason):
    server.files[TRAIN_IMAGES] = content
    with pytest.raises(OSError, match=f"{reason}.*{tmp_path}: {', '.join(FILES)}"):
        read()
    assert list(tmp_path.iterdir()) == []


def test_a_cut_transfer_leaves_no_file(tmp_path, server):
    server.unsent_bytes = 5
    with pytest.raises(OSError, match=f"cut short.*{tmp_path}/data"):
        base.maybe_download("data", tmp_path, server.url + TRAIN_IMAGES)
    server.unsent_bytes = 0
    base.maybe_download("data", tmp_path, server.url + TRAIN_IMAGES)
    assert (tmp_path / "data").read_bytes() == FILES[TRAIN_IMAGES]
