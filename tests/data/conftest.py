import pytest

from headrace import tf


@pytest.fixture
def read():
    """Gives all the elements of a dataset, with each error in its place."""

    def read_all(dataset):
        iterator = dataset.make_initializable_iterator()
        element, found = iterator.get_next(), []
        with tf.Session() as session:
            session.run([iterator.initializer, tf.tables_initializer()])
            while True:
                try:
                    found.append(session.run(element))
                except tf.errors.OutOfRangeError:
                    return found
                except tf.errors.OpError as error:
                    found.append(error)

    return read_all
