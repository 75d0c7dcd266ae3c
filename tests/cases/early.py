import numpy as np
from oracle import freeform


@freeform("summaries")
def _(tf):
    old = tf.contrib.deprecated
    with tf.name_scope("outer"):
        made = [
            old.scalar_summary("a b", 1.5),
            old.scalar_summary(tf.constant(["c", "d"]), [1, 2], name="pair"),
            old.histogram_summary("h", [1.0, 2.0]),
            old.image_summary("i", np.ones((3, 2, 2, 1), np.float32), max_images=2),
            old.audio_summary("s", np.zeros((1, 4), np.float32), 8000),
            old.scalar_summary("apart", 1.0, collections=["mine"]),
        ]
    merged = [old.merge_all_summaries(), old.merge_summary(made[-1:], name="m")]
    with tf.Session() as session:
        values = [tf.Summary.FromString(each).value for each in session.run(merged)]
    return (
        [summary.name for summary in made + merged],
        [[(value.tag, value.simple_value, value.histo.sum) for value in each] for each in values],
    )
