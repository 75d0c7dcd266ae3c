"""A task that fits a line, until the global step reaches the number in the file `last_step`."""

import json
import os
import sys
import time
from pathlib import Path

import tensorflow as tf

config = json.loads(os.environ["TF_CONFIG"])
cluster, job, index = config["cluster"], config["task"]["type"], config["task"]["index"]
server = tf.train.Server(cluster, job, index)
print("process", os.getpid())
if job == "ps":
    server.join()

optimizer, hooks = tf.train.GradientDescentOptimizer(0.05), []
if sys.argv[1] == "sync":
    optimizer = tf.train.SyncReplicasOptimizer(optimizer, len(cluster["worker"]))
    hooks.append(optimizer.make_session_run_hook(index == 0))
me = f"/job:worker/task:{index}"
with tf.device(tf.train.replica_device_setter(cluster=cluster, worker_device=me)):
    global_step, slope, shift = tf.train.create_global_step(), tf.Variable(0.0), tf.Variable(0.0)
    x = tf.random_normal([32])
    loss = tf.reduce_mean(tf.square(slope * x + shift - (2 * x - 1)))
    train = optimizer.minimize(loss, global_step)

with tf.train.MonitoredTrainingSession(
    server.target, index == 0, "checkpoints", hooks=hooks, save_checkpoint_steps=20
) as session:
    step = 0
    while step < int(Path("last_step").read_text()) and not session.should_stop():
        _, step, *line = session.run([train, global_step, slope, shift])
        print("step", step)
        time.sleep(0.01)
print(f"ended at {step} with {line[0]:.2f} {line[1]:.2f}")
