"""`tf.test.TestCase` under a test runner. Its assertions are among the recorded cases."""

import os
import unittest

import numpy as np
import pytest

from headrace import tf


def run(*bodies):
    """Runs each function as a test, and gives the reports of those that failed."""
    methods = {f"test_{number}": body for number, body in enumerate(bodies)}
    case = type("Case", (tf.test.TestCase,), methods)
    result = unittest.TestSuite(map(case, methods)).run(unittest.TestResult())
    assert result.testsRun == len(bodies)
    return [report for _, report in result.errors + result.failures]


def test_each_test_starts_afresh():
    seen = []

    def body(self):
        noise = tf.random_uniform([], name="noise")
        seen.append((noise.name, self.evaluate(noise), np.random.rand()))
        assert os.path.isdir(self.get_temp_dir())

    assert run(body, body) == []
    assert seen[0] == seen[1]


def test_a_cached_session_keeps_its_variables_and_a_new_one_does_not():
    def body(self):
        variable = tf.Variable(3)
        with self.cached_session():
            variable.initializer.run()
        with self.cached_session():
            self.assertAllEqual(3, variable)
        with self.session(), self.assertRaisesOpError("uninitialized"):
            variable.eval()

    assert run(body) == []


def test_an_op_error_must_be_raised_and_match():
    def absent(self):
        with self.assertRaisesOpError("feed"):
            self.evaluate(tf.constant(1))

    def different(self):
        with self.assertRaisesOpError("other words"):
            self.evaluate(tf.placeholder(tf.int32))

    assert len(run(absent, different)) == 2


def test_a_checked_thread_fails_its_test():
    def fails(self):
        thread = self.checkedThread(self.assertEqual, (1, 2))
        thread.start()
        thread.join()

    (report,) = run(fails)
    assert "1 != 2" in report


def test_graphs_are_compared_whatever_their_order():
    def graph_def(**constants):
        with tf.Graph().as_default() as graph:
            for name, value in constants.items():
                tf.constant(value, name=name)
        return graph.as_graph_def()

    tf.test.assert_equal_graph_def(graph_def(a=1, b=2), graph_def(b=2, a=1))
    with pytest.raises(AssertionError, match="int_val: 3"):
        tf.test.assert_equal_graph_def(graph_def(a=1, b=2), graph_def(a=1, b=3))
