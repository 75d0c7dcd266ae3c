import gc
import os
import signal
import subprocess
import sys
import threading
import time

import fsspec
import pytest

from headrace import tf
from headrace.base import files
from headrace.base.stores import spooling, transfers
from headrace.formats import events

gfile = tf.io.gfile
on_buckets = pytest.mark.parametrize("store", ["s3", "gcs"], indirect=True)
on_s3 = pytest.mark.parametrize("store", ["s3"], indirect=True)
on_plain = pytest.mark.parametrize("store", ["plain"], indirect=True)


def write(path, content, mode="wb"):
    with gfile.GFile(path, mode) as file:
        file.write(content)


def read(path):
    return gfile.GFile(path, "rb").read()


def tree(top):
    return [(folder.removeprefix(top), *names) for folder, *names in gfile.walk(top)]


def steps(folder):
    paths = gfile.glob(f"{folder}/*tfevents*")
    return [e.step for path in paths for e in tf.train.summary_iterator(path) if e.summary.value]


def add(writer, step, size=0):
    writer.add_summary(tf.Summary(value=[{"tag": "x" * size, "simple_value": 1.0}]), step)


def test_what_another_client_does_is_seen_at_once(store, root):
    other = fsspec.filesystem(store.scheme, skip_instance_cache=True)
    write(f"{root}/a", "old")
    assert gfile.listdir(root) == ["a"] and not gfile.exists(f"{root}/b")
    other.pipe_file(f"{root}/a", b"longer")
    other.pipe_file(f"{root}/b/c", b"")
    assert (gfile.stat(f"{root}/a").length, read(f"{root}/a")) == (6, b"longer")
    assert gfile.isdir(f"{root}/b") and gfile.glob(f"{root}/*/c") == [f"{root}/b/c"]
    other.rm_file(other._strip_protocol(f"{root}/a"))
    assert not gfile.exists(f"{root}/a")


def test_empty_folders(root):
    gfile.makedirs(f"{root}/a/b/c")
    gfile.mkdir(f"{root}/a/d/")
    write(f"{root}/a/b/file", "")
    assert gfile.stat(f"{root}/a/d").is_directory
    assert gfile.listdir(f"{root}/a/d") == [] == gfile.glob(f"{root}/a/d/*")
    gfile.rename(f"{root}/a", f"{root}/moved")
    expected = [("", ["b", "d"], []), ("/b", ["c"], ["file"]), ("/b/c", [], []), ("/d", [], [])]
    assert tree(f"{root}/moved") == expected and not gfile.exists(f"{root}/a")
    gfile.rmtree(f"{root}/moved/")
    assert gfile.listdir(root) == []


def test_mistakes_are_refused_and_lose_nothing(root):
    write(f"{root}/a/file", "a")
    write(f"{root}/b/file", "b")
    gfile.rename(f"{root}/a", f"{root}/a/", overwrite=True)
    gfile.rename(f"{root}/a/file", f"{root}/a/file", overwrite=True)
    for operation in (gfile.remove, gfile.rmtree, gfile.stat, gfile.listdir, read):
        with pytest.raises(tf.errors.NotFoundError, match=f"{root}/none"):
            operation(f"{root}/none")
    for operation in [
        gfile.remove,
        read,
        lambda path: write(path, ""),
        lambda path: gfile.rename(f"{root}/b", path, overwrite=True),
        lambda path: gfile.rename(f"{root}/b/file", path, overwrite=True),
    ]:
        with pytest.raises(tf.errors.FailedPreconditionError):
            operation(f"{root}/a")
    with pytest.raises(tf.errors.InvalidArgumentError, match="into itself"):
        gfile.rename(f"{root}/a", f"{root}/a/inner")
    assert [read(path) for path in gfile.glob(f"{root}/*/*")] == [b"a", b"b"]


@on_buckets
def test_no_bucket_is_made_and_no_name_is_cut(store, root):
    with pytest.raises(tf.errors.NotFoundError, match="bucket misspelt"):
        gfile.makedirs(f"{store.scheme}://misspelt/run")
    with pytest.raises(tf.errors.InvalidArgumentError, match="versionId"):
        gfile.remove(f"{root}/a?versionId=1")


def test_no_name_is_a_pattern(root):
    odd, bystanders = "r[1]*? é+%41::b#1", ["r1", "r1xy é+%41::b#1", "r[1]*? é+%41::b"]
    for name in [odd, *bystanders]:
        write(f"{root}/{name}/{name}", name)
    gfile.copy(f"{root}/{odd}/{odd}", f"{root}/{odd}/[c]")
    gfile.rename(f"{root}/{odd}/[c]", f"{root}/{odd}/*")
    gfile.rename(f"{root}/{odd}", f"{root}/r[1]")
    assert read(f"{root}/r[1]/*") == odd.encode()
    gfile.remove(f"{root}/r[1]/*")
    assert gfile.listdir(f"{root}/r[1]") == [odd]
    gfile.rmtree(f"{root}/r[1]")
    assert tree(root) == [("", bystanders, []), *((f"/{n}", [], [n]) for n in bystanders)]


def test_flushing_and_appending(root):
    path = f"{root}/log"
    with gfile.GFile(path, "a+") as file:
        for line in ("a\n", "b\n"):
            file.write(line)
            assert file.readline() == line
        file.write("c")
        file.flush()
        assert read(path) == b"a\nb\nc"
    write(path, "d", "a")
    assert read(path) == b"a\nb\ncd"


def test_a_failed_write_leaves_the_earlier_object(store, root):
    write(f"{root}/good", "good")
    for opened in (lambda path: gfile.GFile(path, "wb"), tf.io.TFRecordWriter, files.replacing):
        with pytest.raises(KeyboardInterrupt), opened(f"{root}/good") as file:
            file.write(b"part")
            raise KeyboardInterrupt
    dropped = files.replacing(f"{root}/good")
    dropped.__enter__().write(b"part")
    del dropped, file
    gc.collect()
    assert gfile.listdir(root) == ["good"] and read(f"{root}/good") == b"good"
    # What replaces nothing is kept, and so is a block that ends with its input.
    for name, error in [("new", ValueError()), ("good", tf.errors.OutOfRangeError(None, None, ""))]:
        with pytest.raises(type(error)), gfile.GFile(f"{root}/{name}", "w") as file:
            file.write("all")
            raise error
        assert read(f"{root}/{name}") == b"all"


@on_buckets
def test_a_large_object(store, root, monkeypatch):
    content = b"".join(b"%07d\n" % number for number in range(1000)) * 800
    kind = fsspec.get_filesystem_class(store.scheme)
    monkeypatch.setattr(kind, "default_block_size", 5 << 20)
    monkeypatch.setattr(transfers, "SMALL_BYTES", 1 << 20)
    write(f"{root}/large", content)
    with pytest.raises(ZeroDivisionError), files.replacing(f"{root}/large") as stream:
        stream.write(content[::-1])
        raise ZeroDivisionError
    assert read(f"{root}/large") == content
    file = gfile.GFile(f"{root}/large", "rb")
    file.seek(-16, os.SEEK_END)
    assert list(file) == [b"0000998\n", b"0000999\n"]
    write(f"{root}/large", content[::-1])
    file.seek(0)
    with pytest.raises(tf.errors.OpError, match="replaced while it was being read"):
        file.read()


def test_a_store_that_refuses_is_not_taken_for_an_empty_one(store, root):
    store.is_refusing = True
    for operation in (gfile.exists, gfile.isdir, tf.train.latest_checkpoint):
        with pytest.raises((tf.errors.PermissionDeniedError, tf.errors.UnknownError), match=root):
            operation(root)


@on_s3
def test_an_interrupted_request_does_not_land_after_the_next(store, root):
    def slowly(send):
        store.on_change = None
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.2)
        send()
        landed.set()

    store.on_change, landed = slowly, threading.Event()
    with pytest.raises(KeyboardInterrupt):
        write(f"{root}/file", "first")
    write(f"{root}/file", "second")
    assert landed.wait(60) and read(f"{root}/file") == b"second"


@on_plain
def test_a_folder_is_whole_in_one_place_all_through_a_move(store, root):
    names = ["saved_model.pb", "variables/variables.index", "assets/words"]
    for name in names:
        write(f"{root}/old/{name}", name)

    def look(send):
        send()
        old, new = ({n for n in names if f"{top}/{n}" in store.objects} for top in tops)
        assert 3 in (len(old), len(new)) and ("saved_model.pb" not in new or len(new) == 3)

    tops, store.on_change = [f"{root.partition('://')[2]}/{top}" for top in ("old", "new")], look
    gfile.rename(f"{root}/old", f"{root}/new")
    assert gfile.listdir(root) == ["new"]


def test_summaries_are_seen_during_the_run(root):
    first, second = tf.summary.FileWriter(root), tf.summary.FileWriter(root, flush_secs=0.01)
    add(first, 1)
    first.flush()
    assert steps(root) == [1]
    add(second, 2)
    deadline = time.monotonic() + 60
    while steps(root) != [1, 2]:
        assert time.monotonic() < deadline
    second.close()
    add(first, 3)
    del first
    assert sorted(steps(root)) == [1, 2, 3]


@on_plain
def test_flushes_do_not_send_ever_more(store, root, monkeypatch):
    monkeypatch.setattr(events, "_FULL_BYTES", 4000)
    monkeypatch.setattr(spooling, "_PROMPT_BYTES", 4000)
    monkeypatch.setattr(spooling, "_BACKGROUND_BYTES_A_SECOND", 1)
    before = store.received
    with tf.summary.FileWriter(root) as writer, gfile.GFile(f"{root}/log", "w") as log:
        for step in range(100):
            add(writer, step, size=1000)
            writer.flush()
            log.write("x" * 1000)
            log.flush()
    assert steps(root) == list(range(100)) and len(read(f"{root}/log")) == 100_000
    assert store.received - before < 1_500_000  # whole files each time would make 10 MB


UNCLOSED = """
import atexit, multiprocessing, sys
from headrace import tf

root, summary = sys.argv[1], tf.Summary(value=[{"tag": "x", "simple_value": 1.0}])

def work():
    tf.summary.FileWriterCache.get(root + "/child").add_summary(summary, 1)

@atexit.register
def save():
    with tf.Session() as session:
        session.run(tf.Variable(7, name="v").initializer)
        tf.train.Saver().save(session, root + "/model", write_meta_graph=False)

tf.summary.FileWriterCache.get(root).add_summary(summary, 2)
log = tf.gfile.GFile(root + "/log", "w")
log.write("text")
child = multiprocessing.get_context("fork").Process(target=work)
child.start()
child.join()
records = tf.io.TFRecordWriter(root + "/records", "GZIP")
records.write(b"record")
elements = tf.data.Dataset.range(10**6).cache(root + "/cache")
session = tf.Session()
session.run(elements.make_one_shot_iterator().get_next())
"""


@on_s3
def test_a_program_that_closes_nothing(store, root):
    # By name, since looking one up needs a thread pool, which Python has shut down by then.
    environment = {
        name: value.replace("//127.0.0.1", "//localhost") for name, value in os.environ.items()
    }
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", UNCLOSED, root]
    finished = subprocess.run(command, env=environment, capture_output=True, timeout=120)
    assert (finished.returncode, finished.stderr.decode()) == (0, "")
    assert (steps(f"{root}/child"), steps(root), read(f"{root}/log")) == ([1], [2], b"text")
    assert read(f"{root}/records")[-4:] == (22).to_bytes(4, "little")  # gzip's trailer
    assert tf.train.load_variable(root, "v") == 7
    assert gfile.glob(f"{root}/cache*") == []


DROPPED = """
import gc, sys
from headrace import tf

gc.disable()
for name, write in {
    "file": lambda path: tf.gfile.GFile(path + "/file", "w").write("text"),
    "log": lambda path: tf.gfile.GFile(path + "/log", "a").write("text"),
    "records": lambda path: tf.io.TFRecordWriter(path + "/records").write(b"text"),
    "events": lambda path: tf.summary.FileWriter(path).add_run_metadata(tf.RunMetadata(), "text"),
}.items():
    write(f"{sys.argv[1]}/{name}")
    (path,) = tf.gfile.Glob(f"{sys.argv[1]}/{name}/*")
    assert b"text" in tf.gfile.GFile(path, "rb").read(), name
"""


@on_buckets
def test_a_dropped_writer_does_not_wait_for_a_garbage_collection(store, root):
    subprocess.run([sys.executable, "-c", DROPPED, root], check=True, timeout=120)
