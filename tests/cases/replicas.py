"""Device setters, accumulators and synchronous replicas."""

import numpy as np
from oracle import freeform

CLUSTER = {"ps": ["a:1", "b:1", "c:1"], "worker": ["d:1"]}


def error_of(call):
    try:
        call()
    except Exception as error:
        return type(error).__name__


def placed(tf, setter):
    with tf.device(setter):
        shapes = [[8, 8], [2], [4, 4], [], [50], [3]]
        made = [tf.get_variable(f"v{i}", s, use_resource=i % 2) for i, s in enumerate(shapes)]
        for device in ["/cpu:0", "/job:ps/task:2", "/job:cache", "/task:1", ""]:
            with tf.device(device):
                made += [tf.Variable(0), tf.constant(0)]
    return [item.device for item in made]


SETTERS = {
    "default": lambda tf: {"cluster": tf.train.ClusterSpec(CLUSTER)},
    "unmerged": lambda tf: {"ps_tasks": 2, "merge_devices": False},
    "devices": lambda tf: {"ps_tasks": 2, "ps_device": "/job:p/cpu:0", "worker_device": "/gpu:1"},
    "no_job": lambda tf: {"ps_tasks": 1, "ps_device": "/cpu:0", "worker_device": None},
    "no_such_job": lambda tf: {"cluster": CLUSTER, "ps_device": "/job:other"},
    "other_ops": lambda tf: {"ps_tasks": 2, "ps_ops": ["VarHandleOp"]},
    "random": lambda tf: {"ps_tasks": 3, "ps_strategy": tf.contrib.training.RandomStrategy(3, 7)},
    "greedy": lambda tf: {
        "ps_tasks": 3,
        "ps_ops": ["VariableV2"],
        "ps_strategy": tf.contrib.training.GreedyLoadBalancingStrategy(
            3, tf.contrib.training.byte_size_load_fn
        ),
    },
}
for name, options in SETTERS.items():

    @freeform("setter/" + name)
    def _(tf, options=options):
        return placed(tf, tf.train.replica_device_setter(**options(tf)))


for reduction in ["MEAN", "SUM"]:

    @freeform("accumulator/dense/" + reduction)
    def _(tf, reduction=reduction):
        held = tf.ConditionalAccumulator(tf.float32, [None], reduction_type=reduction)
        taken, count = held.take_grad(2), held.num_accumulated()
        with tf.Session() as session:
            session.run(held.set_global_step(5))
            for values, step in [([1, 2], 5), ([100, 100], 4), ([2, 4], 9), ([6, 0], 5)]:
                session.run(held.apply_grad(values, step))
            found = [session.run(count), session.run(taken), session.run(count)]
            for values, step in [([7], 5), ([1], 6), ([2], 6)]:
                session.run(held.apply_grad(values, step))
            return found, session.run(taken), taken.shape, held.name, taken.op.type

    @freeform("accumulator/sparse/" + reduction)
    def _(tf, reduction=reduction):
        found = []
        for shape in [None, (), [5, 2], [None, 2]]:
            held = tf.SparseConditionalAccumulator(tf.float32, shape, reduction_type=reduction)
            slices = tf.IndexedSlices(tf.constant([[3.0, 3], [5, 5]]), tf.constant([1, 2]))
            with tf.Session() as session:
                session.run(held.apply_grad([0, 2], [[1.0, 2], [3, 4]], [5, 2]))
                session.run(held.apply_indexed_slices_grad(slices))
                session.run(held.apply_grad([4], [[9.0, 9]], local_step=-1))
                count = session.run(held.num_accumulated())
                found.append([count, *session.run(held.take_indexed_slices_grad(1))])
        return found


@freeform("accumulator/refusals")
def _(tf):
    dense = tf.ConditionalAccumulator(tf.float32, [None, 2])
    sparse = tf.SparseConditionalAccumulator(tf.float32, [3, None])
    anything = tf.placeholder(tf.float32)
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=500)) as session:
        run = session.run
        calls = [
            lambda: tf.ConditionalAccumulator(tf.float32, reduction_type="MAX"),
            lambda: dense.apply_grad([1.0]),
            lambda: run(dense.apply_grad(anything), {anything: np.ones((1, 3))}),
            lambda: run(dense.apply_grad(np.ones((1, 2), "f"))),
            lambda: run(dense.apply_grad(np.ones((2, 2), "f"))),
            lambda: run(dense.take_grad(0)),
            lambda: run(dense.take_grad(2)),
            lambda: run(sparse.apply_grad([[0]], [[1.0]])),
            lambda: run(sparse.apply_grad([0], 1.0)),
            lambda: run(sparse.apply_grad([0, 1], [[1.0]])),
            lambda: run(sparse.apply_grad([3], [[1.0]])),
            lambda: run(sparse.apply_grad([0], [[1.0]], [4, 1])),
            lambda: run(sparse.apply_grad([0], [[1.0]])),
            lambda: run(sparse.apply_grad([0], [[1.0, 2.0]])),
        ]
        return [error_of(call) for call in calls]


@freeform("sync/one_replica")
def _(tf):
    step, table = tf.train.create_global_step(), tf.Variable(np.ones((3, 2), "f"))
    scale, unused = tf.Variable(2.0, use_resource=True), tf.Variable(0.0)
    loss = scale * tf.reduce_sum(tf.gather(table, [0, 2]))
    optimizer = tf.train.SyncReplicasOptimizer(tf.train.MomentumOptimizer(0.1, 0.5), 1)
    early = [error_of(optimizer.get_chief_queue_runner), error_of(lambda: optimizer.minimize(loss))]
    train = optimizer.minimize(loss, step)
    hook = optimizer.make_session_run_hook(True, num_tokens=0)
    state = [step, table, scale, unused, optimizer.get_slot(table, "momentum")]
    with tf.train.MonitoredTrainingSession(hooks=[hook], stop_grace_period_secs=0) as session:
        tokens = [session.run(train) for _ in range(3)]
        values = session.run(state)
    names = [v.name for v in tf.global_variables() + tf.local_variables()]
    return early, tokens, values, names, optimizer.get_slot_names(), len(optimizer.variables())


@freeform("sync/devices")
def _(tf):
    with tf.device(tf.train.replica_device_setter(2, worker_device="/job:worker/task:1")):
        step, a, b = tf.train.create_global_step(), tf.Variable(1.0), tf.Variable(1.0)
        optimizer = tf.train.SyncReplicasOptimizer(tf.train.AdamOptimizer(), 3, 2)
        train = optimizer.minimize(a * b, step)
    kinds = ("ResourceConditionalAccumulator", "FIFOQueueV2", "VariableV2", "ApplyAdam")
    ops = [op for op in tf.get_default_graph().get_operations() if op.type in kinds]
    too_few = error_of(lambda: optimizer.get_init_tokens_op(0))
    return sorted(f"{op.type} {op.device}" for op in ops), train.device, too_few
