"""A small model, and what must be true of its folder however a save of it was stopped."""

import numpy as np
import pytest
from headrace import tf

V1, V2 = tf.train.SaverDef.V1, tf.train.SaverDef.V2
OLD, NEW, LATER = 1, 2, 3
each_format = pytest.mark.parametrize(
    ("version", "sharded"),
    [(V2, False), (V2, True), (V1, False), (V1, True)],
    ids=["v2", "v2-sharded", "v1", "v1-sharded"],
)
over_or_beside = pytest.mark.parametrize("step", [1, 2], ids=["over", "beside"])


class Model:
    """Two variables on two devices. Its saver keeps one checkpoint."""

    def __init__(self, version, sharded):
        self.level, self.variables = tf.placeholder(tf.int32, []), []
        for number, name in enumerate("ab"):
            with tf.device(f"/cpu:{number}"):
                self.variables.append(tf.Variable(tf.fill([2], self.level), name=name))
        self.saver = tf.train.Saver(sharded=sharded, write_version=version, max_to_keep=1)
        self.session = tf.Session(config=tf.ConfigProto(device_count={"CPU": 2}))

    def set(self, level):
        self.session.run([variable.initializer for variable in self.variables], {self.level: level})

    def start(self, folder):
        """Save the old values as step 1, and take on the new."""
        self.folder = str(folder)
        self.saver.set_last_checkpoints([])
        self.set(OLD)
        self.save(1)
        self.set(NEW)

    def save(self, step, write_meta_graph=False):
        prefix = f"{self.folder}/m"
        return self.saver.save(self.session, prefix, step, write_meta_graph=write_meta_graph)

    def restored(self):
        self.set(0)
        self.saver.restore(self.session, tf.train.latest_checkpoint(self.folder))
        (level,) = np.unique(self.session.run(self.variables))
        return level


def stored(folder):
    """The one level of the folder's newest checkpoint."""
    reader = tf.train.load_checkpoint(folder)
    (level,) = np.unique([reader.get_tensor(name) for name in "ab"])
    return level
