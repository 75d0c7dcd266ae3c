"""How a run was carried out, as `RunMetadata` tells it."""

from headrace import tf


def stages(session, fetches, feed_dict=None):
    """Runs once, and gives the executor ("xla", "numpy" or "host") and device of each stage."""
    metadata = tf.RunMetadata()
    options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
    session.run(fetches, feed_dict, options, metadata)
    found = [
        (node.all_start_micros, node.timeline_label, device.device.partition("device:")[2])
        for device in metadata.step_stats.dev_stats
        for node in device.node_stats
        if not device.device.endswith("/ops")
    ]
    return [(label.split(" = ")[1].partition("(")[0], where) for _, label, where in sorted(found)]


def executors(session, fetches, feed_dict=None):
    return [executor for executor, _ in stages(session, fetches, feed_dict)]
