"""A restore across tasks changes every variable or none, and no task holds its share twice."""

import os
import shutil
import sys

import pytest
from interrupting import at_each_point, interrupt
from saving.restored import OLD, SAVED, Model

from headrace import tf
from headrace.runtime.execution import restores

SERVERS = "/job:ps/task:0", "/job:ps/task:1"
each_saver = pytest.mark.parametrize("sharded", [False, True])


@each_saver
def test_an_exception_at_each_point(running_cluster, tmp_path, sharded):
    model, found = Model(tmp_path, SERVERS, running_cluster.target("worker"), sharded=sharded), []
    watched = restores.__file__, os.path.dirname(tf.__path__[0]) + "/cluster/client.py"
    with model.session:
        for _ in at_each_point(model.restore, interrupt, watched):
            found.append(model.found())
            model.set(OLD)
    assert set(found) == {OLD, SAVED}


@each_saver
def test_a_timeout_at_any_time(running_cluster, tmp_path, sharded):
    target = running_cluster.target("worker")
    model = Model(tmp_path, SERVERS, target, size=5 << 20, sharded=sharded)
    names, timeouts = model.saver.saver_def, 0
    with model.session:
        while model.found() == OLD:
            options = tf.RunOptions(timeout_in_ms=int(1.5**timeouts))
            try:
                model.session.run(
                    names.restore_op_name, {names.filename_tensor_name: model.path}, options
                )
            except tf.errors.DeadlineExceededError:
                timeouts += 1
                assert model.found() == OLD
    assert timeouts


def test_tasks_that_find_different_saves_restore_nothing(make_cluster, tmp_path, monkeypatch):
    cluster = make_cluster(ps=2)
    for index in range(2):
        (tmp_path / str(index)).mkdir()
        monkeypatch.chdir(tmp_path / str(index))
        cluster.spawn("ps", index)
    model = Model(tmp_path / "shared", SERVERS, cluster.target("ps"), sharded=True)
    for index in range(2):
        model.set(10 + index)
        model.saver.save(model.session, f"{tmp_path}/shared/m")
        shutil.copytree(tmp_path / "shared", tmp_path / str(index), dirs_exist_ok=True)
    model.set(OLD)
    with pytest.raises(tf.errors.AbortedError, match="found different saves"):
        model.saver.restore(model.session, "m")
    assert model.found() == OLD


def megabytes(pid, field):
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) >> 10 for line in status if line.startswith(field))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads peak memory from /proc")
@each_saver
def test_a_server_does_not_hold_its_variables_twice(make_cluster, tmp_path, sharded):
    cluster = make_cluster(ps=1, worker=1)
    pid, level = cluster.spawn("ps").pid, tf.placeholder(tf.float32, [])
    with tf.device(SERVERS[0]):
        variables = [tf.Variable(tf.fill([(9 << 20) + n], level)) for n in range(12)]  # 432 MB
    saver, session = tf.train.Saver(sharded=sharded), tf.Session(cluster.serve("worker").target)
    session.run(tf.global_variables_initializer(), {level: SAVED})
    path = saver.save(session, f"{tmp_path}/m", write_meta_graph=False)
    session.run(tf.global_variables_initializer(), {level: OLD})
    with open(f"/proc/{pid}/clear_refs", "w") as peak:
        peak.write("5")
    before = megabytes(pid, "VmRSS")
    saver.restore(session, path)
    assert megabytes(pid, "VmHWM") - before < 216
    assert session.run([variable[-1] for variable in variables]) == [SAVED] * 12
