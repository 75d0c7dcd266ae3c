import os
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest

from headrace import tf
from headrace.formats import protos


@pytest.fixture
def cluster(make_cluster, monkeypatch):
    monkeypatch.setenv("HEADRACE_STOCK_CLIENTS", "1")
    cluster = make_cluster(ps=1, worker=1)
    cluster.serve("ps"), cluster.serve("worker")
    return cluster


@pytest.mark.skipif(not os.environ.get("TF1_PYTHON"), reason="set TF1_PYTHON to TensorFlow 1.15.5")
def test_tensorflow_trains_a_dense_network(cluster, tmp_path):
    command = [os.environ["TF1_PYTHON"], Path(__file__).with_name("stock_client.py")]
    finished = subprocess.run(
        [*command, cluster.target("worker"), tmp_path], capture_output=True, text=True, timeout=200
    )
    assert finished.stdout == "trained\n", finished.stderr


def test_the_calls_that_it_makes(cluster):
    with tf.device("/job:ps"):
        total = tf.Variable(1.0, name="total")
    tf.assign_add(total, tf.placeholder(tf.float32, [], "x"), name="add")
    tf.py_func(int, [], tf.int64, name="python")
    with grpc.insecure_channel(cluster.jobs["worker"][0], [("grpc.enable_http_proxy", 0)]) as line:

        def call(name, **fields):
            request = getattr(protos, f"{name}Request")(**fields).SerializeToString()
            reply = line.unary_unary(f"/tensorflow.MasterService/{name}")(request)
            return getattr(protos, f"{name}Response").FromString(reply)

        created = call("CreateSession", graph_def=tf.get_default_graph().as_graph_def())
        step = {"session_handle": created.session_handle, "store_errors_in_response_body": True}
        call("RunStep", target=["total/Assign"], **step)
        feed = [{"name": "x:0", "tensor": tf.make_tensor_proto(np.float32(2))}]
        replies = [call("RunStep", feed=feed, fetch=["add:0"], request_id=7, **step) for _ in "12"]
        assert tf.make_ndarray(replies[0].tensor[0].tensor) == 3
        assert replies[1].status_code == tf.errors.ABORTED  # and so it is not applied twice
        refused = call("RunStep", fetch=["python:0"], **step)
        assert refused.status_code and "{{node python}}" in refused.status_error_message
        with pytest.raises(grpc.RpcError):
            line.unary_unary("/tensorflow.MasterService/RunStep")(b"\xff\xff")
        assert tf.make_ndarray(call("RunStep", fetch=["total:0"], **step).tensor[0].tensor) == 3
