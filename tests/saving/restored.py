"""A model whose variables show whether a restore was whole."""

from headrace import tf

SAVED, OLD = 1, 2


class Model:
    """Variables of each kind and a table, on two devices."""

    def __init__(self, folder, devices=("/cpu:0", "/cpu:1"), target="", size=4, **options):
        self.level, self.variables = tf.placeholder(tf.int32, []), []
        for number, device in enumerate(devices):
            with tf.device(device):
                value = tf.fill([size], self.level)
                self.variables.append(tf.Variable(value, use_resource=bool(number)))
                self.variables.append(tf.Variable(value[:2], validate_shape=False))
        with tf.device(devices[0]):
            table = tf.contrib.lookup.MutableHashTable(tf.int64, tf.int32, 0)
        key = tf.constant([7], tf.int64)
        self._setting = tf.global_variables_initializer(), table.insert(key, [self.level])
        self._ends = [variable[-1] for variable in self.variables] + [table.lookup(key)[0]]
        self.saver = tf.train.Saver(**options)
        config = tf.ConfigProto(device_count={"CPU": 2}, isolate_session_state=True)
        self.session = tf.Session(target, config=config)
        self.set(SAVED)
        self.path = self.saver.save(self.session, f"{folder}/m", write_meta_graph=False)
        self.restore()
        self.set(OLD)

    def set(self, level):
        self.session.run(self._setting, {self.level: level})

    def restore(self):
        self.saver.restore(self.session, self.path)

    def found(self):
        (level,) = set(self.session.run(self._ends))
        return level
