import pytest

from headrace import tf


def test_every_form_gives_the_same_spec():
    jobs = {"ps": ["a:1", "b:2"], "worker": {2: "c:3"}}
    spec = tf.train.ClusterSpec(jobs)
    assert spec == tf.train.ClusterSpec(spec) == tf.train.ClusterSpec(spec.as_cluster_def())
    assert spec.as_dict() == jobs and spec.job_tasks("worker") == [None, None, "c:3"]
    assert (spec.num_tasks("worker"), spec.task_indices("worker")) == (1, [2])
    assert not tf.train.ClusterSpec({})


def test_mistakes_are_named():
    with pytest.raises(TypeError, match=r"\.split"):
        tf.train.ClusterSpec({"ps": "a:1,b:2"})
    with pytest.raises(ValueError, match="explicit `task_index`"):
        tf.train.Server({"ps": ["localhost:0"] * 2})
    with pytest.raises(tf.errors.InvalidArgumentError, match="No task with index 3"):
        tf.train.Server({"ps": ["localhost:0"]}, "ps", 3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="a host and a port"):
        tf.train.Server({"ps": ["localhost"]})
    with pytest.raises(tf.errors.NotFoundError, match="grpc://host"):
        tf.Session("localhost:2222")
