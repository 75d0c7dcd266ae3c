"""Monitored sessions, hooks, scaffolds, supervisors and session managers."""

import contextlib
import glob
import json
import logging
import os
import re
import tempfile
import time

from oracle import freeform


def outcome(call, words=3):
    """What `call` gives, or the class and opening words of its error."""
    try:
        return call()
    except Exception as error:
        text = getattr(error, "message", str(error))
        return [type(error).__name__, *re.findall(r"\w+", text)[:words]]


def counter(tf):
    """The global step, and an op that adds one to it."""
    step = tf.train.get_or_create_global_step()
    return step, tf.assign_add(step, 1)


@contextlib.contextmanager
def temporary_folder(tf):
    with tempfile.TemporaryDirectory() as folder:
        yield folder
        tf.summary.FileWriterCache.clear()


def saved_steps(tf, folder):
    state = tf.train.get_checkpoint_state(folder)
    return state and [os.path.basename(path) for path in state.all_model_checkpoint_paths]


def events(tf, folder):
    tf.summary.FileWriterCache.clear()
    found = []
    for path in sorted(glob.glob(os.path.join(folder, "events.*"))):
        for event in tf.train.summary_iterator(path):
            detail = [value.tag for value in event.summary.value] or event.session_log.status
            found.append(f"{event.WhichOneof('what')} {event.step} {detail}")
    return found


@contextlib.contextmanager
def logged(tf):
    lines, handler, logger = [], logging.Handler(), tf.get_logger()
    handler.emit = lambda record: lines.append(record.getMessage())
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield lines
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def recorder(tf, calls, request=None, fail=None):
    """A hook that notes its calls. `fail` maps the number of a run to what it raises first."""

    class Recorder(tf.train.SessionRunHook):
        runs = 0

        def begin(self):
            calls.append(f"begin {tf.get_default_graph().finalized}")

        def after_create_session(self, session, coord):
            calls.append(f"created {session.graph.finalized} {coord.should_stop()}")

        def before_run(self, context):
            self.runs += 1
            if self.runs in (fail or {}):
                raise fail[self.runs](None, None, "as planned")
            calls.append("before")
            return request

        def after_run(self, context, values):
            calls.append(f"after {values.results} {values.options.timeout_in_ms}")

        def end(self, session):
            calls.append("end")

    return Recorder()


@freeform("hooks/calls_fetches_feeds_and_options")
def _(tf):
    x, y, calls = tf.placeholder(tf.int32, []), tf.placeholder(tf.int32, []), []
    request = tf.train.SessionRunArgs(x + y, {y: 2}, tf.RunOptions(timeout_in_ms=9000))
    hooks = [recorder(tf, calls, request), recorder(tf, calls)]
    product = x * y
    with tf.train.MonitoredSession(hooks=hooks) as session:
        first = session.run({"p": [product]}, {x: 5}, tf.RunOptions(timeout_in_ms=7000))
        twice = outcome(lambda: session.run(product, {x: 1, y: 1}), 7)
        stopped = session.should_stop()
    after = [session.should_stop(), session.graph, tf.get_default_graph().finalized]
    return list(calls), first, twice, stopped, after, outcome(session.close)


@freeform("hooks/two_feed_one_tensor")
def _(tf):
    x = tf.placeholder(tf.int32, [])
    hooks = [tf.train.FeedFnHook(lambda: {x: 1}), tf.train.FeedFnHook(lambda: {x: 2})]
    with tf.train.MonitoredSession(hooks=hooks) as session:
        return outcome(lambda: session.run(x), 7)


for name in ["OutOfRangeError", "InternalError"]:

    @freeform("session/leaving_by_" + name)
    def _(tf, name=name):
        calls, one = [], tf.constant(1)

        def train():
            hook = recorder(tf, calls, fail={2: getattr(tf.errors, name)})
            with tf.train.MonitoredSession(hooks=[hook]) as session:
                while True:
                    session.run(one)

        return outcome(train), calls


for name in ["AbortedError", "UnavailableError"]:

    @freeform("session/recovers_from_" + name)
    def _(tf, name=name):
        (step, advance), calls = counter(tf), []
        hook = recorder(tf, calls, fail={3: getattr(tf.errors, name)})
        saver = tf.train.Saver()
        with temporary_folder(tf) as folder:
            creator = tf.train.ChiefSessionCreator(checkpoint_dir=folder)
            with tf.train.MonitoredSession(creator, [hook]) as session:
                steps = [session.run(advance)]
                saver.save(session._sess._sess._sess._sess, folder + "/model", step)
                steps += [session.run(advance) for _ in range(3)]
        hook = recorder(tf, [], fail={1: getattr(tf.errors, name)})
        with tf.train.SingularMonitoredSession([hook]) as session:
            singular = outcome(lambda: session.run(advance)), session.raw_session().run(step)
        return steps, calls, singular


@freeform("session/step_functions")
def _(tf):
    (_, advance), calls, entries = counter(tf), [], []

    def step_fn(step_context):
        entries.append(step_context.session.run(advance))
        if len(entries) == 4:
            step_context.request_stop()
        return step_context.run_with_hooks(advance)

    results = []
    hook = recorder(tf, calls)
    with tf.train.MonitoredSession(hooks=[hook]) as session:
        results.append(outcome(lambda: session.run_step_fn(lambda context: 0), 4))
        while not session.should_stop():
            results.append(session.run_step_fn(step_fn))
    return results, entries, calls


@freeform("session/error_of_a_queue_runner")
def _(tf):
    queue = tf.FIFOQueue(1, tf.float32)
    tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue(tf.placeholder("float"))]))
    element = queue.dequeue()

    def train():
        with tf.train.MonitoredSession() as session:
            session.run(element)

    return outcome(train, 0)


@freeform("session/input_runs_out")
def _(tf):
    number, seen = tf.train.range_input_producer(3, num_epochs=2, shuffle=False).dequeue(), []
    with tf.train.MonitoredTrainingSession() as session:
        while True:
            seen.append(session.run(number))
    return seen


@freeform("scaffold/parts")
def _(tf):
    fed = tf.placeholder(tf.int32, [])
    shared, calls = tf.Variable(fed), []
    local = tf.Variable(1, collections=[tf.GraphKeys.LOCAL_VARIABLES])
    first = tf.train.Scaffold(init_fn=lambda scaffold, s: calls.append(s.run(shared)))
    scaffold = tf.train.Scaffold(init_feed_dict={fed: 4}, copy_from_scaffold=first)
    before = [scaffold.init_op, scaffold.saver]
    with tf.train.MonitoredTrainingSession(scaffold=scaffold) as session:
        values = session.run([shared, local, scaffold.ready_op])
        refusal = outcome(lambda: tf.constant(0))
    keys = sorted(key for key in tf.get_default_graph().collections if isinstance(key, str))
    tf.add_to_collection(tf.GraphKeys.SAVERS, tf.train.Saver())
    return before, values, calls, refusal, keys, outcome(tf.train.Scaffold().finalize, 7)


@freeform("training/what_the_chief_writes")
def _(tf):
    step = tf.train.get_or_create_global_step()
    tf.summary.scalar("one", 1)
    # TensorFlow's hooks race with the update, unless it waits for their reading of the step.
    tf.train.StopAtStepHook(1).begin()
    with tf.control_dependencies(tf.get_collection("global_step_read_op_cache")):
        advance = tf.assign_add(step, 1)
    found = []
    with temporary_folder(tf) as folder:
        for hook in [tf.train.StopAtStepHook(last_step=7), tf.train.StopAtStepHook(num_steps=2)]:
            with tf.train.MonitoredTrainingSession(
                checkpoint_dir=folder,
                hooks=[hook],
                save_checkpoint_steps=3,
                save_summaries_steps=4,
                log_step_count_steps=5,
            ) as session:
                while not session.should_stop():
                    session.run(advance)
                found.append(outcome(lambda: session.run(advance)))
            found.append(saved_steps(tf, folder))
        return found, events(tf, folder), os.path.exists(folder + "/graph.pbtxt")


@freeform("training/nothing_is_written_on_request")
def _(tf):
    _, advance = counter(tf)
    with temporary_folder(tf) as folder:
        off = {"save_checkpoint_secs": 0, "save_summaries_steps": None, "log_step_count_steps": 0}
        with tf.train.MonitoredTrainingSession(checkpoint_dir=folder, **off) as session:
            session.run(advance)
        return os.listdir(folder)


@freeform("hooks/listeners")
def _(tf):
    step, calls = tf.train.get_or_create_global_step(), []
    tf.train.StopAtStepHook(1).begin()
    with tf.control_dependencies(tf.get_collection("global_step_read_op_cache")):
        advance = tf.assign_add(step, 1)

    class Listener(tf.train.CheckpointSaverListener):
        def begin(self):
            calls.append("begin")

        def before_save(self, session, step):
            calls.append(f"before {step}")

        def after_save(self, session, step):
            calls.append(f"after {step}")
            return step == 4

        def end(self, session, step):
            calls.append(f"end {step}")

    with temporary_folder(tf) as folder:
        saving = tf.train.CheckpointSaverHook(folder, None, 2, None, "m", listeners=[Listener()])
        profiling = tf.train.ProfilerHook(save_steps=2, output_dir=folder)
        with tf.train.MonitoredSession(hooks=[saving, profiling]) as session:
            while not session.should_stop():
                session.run(advance)
        with open(folder + "/timeline-4.json") as file:
            bars = [event["args"] for event in json.load(file)["traceEvents"] if event["ph"] == "X"]
        traces = sorted(name for name in os.listdir(folder) if name.startswith("timeline"))
        return calls, saved_steps(tf, folder), traces, "AssignAdd" in str(bars)


@freeform("hooks/logging")
def _(tf):
    _, advance = counter(tf)
    small = tf.constant([1e-9, 2.5], name="small")
    hooks = [
        tf.train.LoggingTensorHook({"z": advance, "a": "small"}, every_n_iter=2),
        tf.train.LoggingTensorHook([small.name], at_end=True),
        tf.train.LoggingTensorHook({"n": advance}, 3, formatter=lambda v: f"n = {v['n']}!"),
    ]
    with logged(tf) as lines, tf.train.MonitoredSession(hooks=hooks) as session:
        for _ in range(4):
            session.run(advance)
    return [re.sub(r"[\d.]+ sec", "T sec", line) for line in lines if " = " in line]


@freeform("hooks/nan_and_final_ops")
def _(tf):
    loss = tf.placeholder(tf.float32, [])
    final = tf.train.FinalOpsHook({"twice": 2 * loss}, {loss: 4})
    with tf.train.MonitoredSession(hooks=[tf.train.NanTensorHook(loss, False), final]) as session:
        stops = [session.run([], {loss: x}) or session.should_stop() for x in (1, float("nan"))]
    with tf.train.MonitoredSession(hooks=[tf.train.NanTensorHook(loss)]) as session:
        error = outcome(lambda: session.run([], {loss: float("nan")}), 4)
    return stops, final.final_ops_values, error


@freeform("hooks/refusals")
def _(tf):
    train, x = tf.train, tf.constant(1)
    calls = [
        train.StopAtStepHook,
        lambda: train.StopAtStepHook(1, 1),
        train.StopAtStepHook(1).begin,
        train.GlobalStepWaiterHook(1).begin,
        train.SecondOrStepTimer,
        lambda: train.SecondOrStepTimer(1, 1),
        lambda: train.LoggingTensorHook([x]),
        lambda: train.LoggingTensorHook([x], 0),
        lambda: train.LoggingTensorHook([x], 1, 1),
        lambda: train.StepCounterHook(every_n_secs=1),
        lambda: train.SummarySaverHook(1),
        lambda: train.CheckpointSaverHook("folder"),
        lambda: train.CheckpointSaverHook("folder", 1, saver=x, scaffold=x),
        lambda: train.Scaffold(copy_from_scaffold=x),
        lambda: train.SessionManager(ready_for_local_init_op=x),
    ]
    return [outcome(call) for call in calls]


@freeform("hooks/timer")
def _(tf):
    timer, seen = tf.train.SecondOrStepTimer(every_steps=3), []
    for step in (1, 1, 3, 4, 9):
        seen.append(timer.should_trigger_for_step(step))
        if seen[-1]:
            seen.append(timer.update_last_triggered_step(step)[1])
    timer = tf.train.SecondOrStepTimer(every_secs=0)
    timer.update_last_triggered_step(1)
    return seen, [timer.should_trigger_for_step(n) for n in (1, 2)], timer.last_triggered_step()


@freeform("manager/preparing_and_recovering")
def _(tf):
    v, w = tf.Variable(1, name="v"), tf.Variable(2, name="w")
    saver, ready, change = tf.train.Saver(), tf.report_uninitialized_variables(), v.assign(7)
    manager = tf.train.SessionManager(ready_op=ready, recovery_wait_secs=0.01)
    everything = tf.global_variables_initializer()
    found = [
        outcome(lambda: manager.prepare_session(""), 4),
        outcome(lambda: manager.prepare_session("", v.initializer), 7),
        outcome(lambda: manager.wait_for_session("", max_wait_secs=0.05), 5),
    ]
    with temporary_folder(tf) as folder:
        found.append(manager.recover_session("", saver, folder, None, True, 0.05)[1])
        with manager.prepare_session("", everything, saver, folder) as s:
            s.run(change)
            prefix = saver.save(s, folder + "/model")
        session, is_ready = manager.recover_session("", saver, folder)
        found += [is_ready, session.run([v, w])]
        found.append(manager.prepare_session("", everything, saver, None, prefix).run(v))
        found.append(manager.recover_session("", tf.train.Saver([v]), folder)[1] is True)
        found.append(outcome(lambda: manager.recover_session("", saver, folder, prefix), 4))
    return found


@freeform("supervisor/services")
def _(tf):
    step, advance = counter(tf)
    summary = tf.summary.scalar("one", 1)
    with temporary_folder(tf) as folder:
        supervisor = tf.train.Supervisor(logdir=folder)
        with supervisor.managed_session() as session:
            while not tf.train.latest_checkpoint(folder):
                time.sleep(0.01)
            time.sleep(0.2)  # for the other services, which have no sign of their own
            session.run(advance)
            supervisor.summary_computed(session, session.run(summary))
            supervisor.saver.save(session, supervisor.save_path, step)
        written = sorted(events(tf, folder))
        session = supervisor.prepare_or_wait_for_session(start_standard_services=False)
        supervisor.stop()
        return written, saved_steps(tf, folder), session.run(step), supervisor.should_stop()


@freeform("supervisor/errors")
def _(tf):
    step = tf.Variable(3, name="global_step")
    refused = outcome(lambda: tf.train.Supervisor(is_chief=False), 5)
    supervisor = tf.train.Supervisor()

    def leave_by(error):
        with supervisor.managed_session():
            raise error

    def in_a_thread():
        with supervisor.managed_session():
            supervisor.loop(0.01, lambda: 1 / 0)
            supervisor.wait_for_stop()

    return [
        refused,
        supervisor.global_step.name == step.name,
        outcome(lambda: leave_by(tf.errors.OutOfRangeError(None, None, "the end"))),
        outcome(lambda: leave_by(KeyError("mine"))),
        outcome(in_a_thread),
        outcome(lambda: supervisor.summary_computed(None, b""), 5),
    ]


@freeform("supervisor/basic_train_loop")
def _(tf):
    (_, advance), seen = counter(tf), []
    supervisor = tf.train.Supervisor()

    def train_step(session, limit, fail_at):
        seen.append(session.run(advance))
        if len(seen) == fail_at:
            raise tf.errors.AbortedError(None, None, "as planned")
        if seen[-1] == limit:
            supervisor.request_stop()

    tf.train.basic_train_loop(supervisor, train_step, [3], {"fail_at": 2})
    return seen
