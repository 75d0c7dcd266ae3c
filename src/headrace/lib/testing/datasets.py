"""A base class for tests of datasets."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from headrace.base import dtypes, errors
from headrace.graph import specs
from headrace.graph.sparse import SparseTensorValue, is_sparse
from headrace.lib.data import nest
from headrace.lib.data.dataset import Dataset
from headrace.lib.testing import combinations
from headrace.lib.testing.case import TestCase
from headrace.ops import array


def default_test_combinations() -> list[combinations.Combination]:
    return combinations.combine(tf_api_version=[1, 2], mode=["eager", "graph"])


class DatasetTestBase(TestCase):
    def assert_op_cancelled(self, op: Any) -> None:
        with self.assertRaises(errors.CancelledError):
            self.evaluate(op)

    def assertValuesEqual(self, expected: Any, actual: Any) -> None:
        """Compares two dense or two sparse values."""
        if not is_sparse(expected):
            self.assertAllEqual(expected, actual)
            return
        for part in SparseTensorValue._fields:
            self.assertAllEqual(getattr(expected, part), getattr(actual, part))

    def getNext(
        self, dataset: Dataset, requires_initialization: bool = False, shared_name: Any = None
    ) -> Callable[[], Any]:
        """A function that gives the tensors of the next element."""
        if requires_initialization:
            iterator = dataset.make_initializable_iterator(shared_name)
            self.evaluate(iterator.initializer)
        else:
            iterator = dataset.make_one_shot_iterator()
        element = iterator.get_next()
        return lambda: element

    def _compareOutputToExpected(
        self, result_values: Sequence[Any], expected_values: Sequence[Any], assert_items_equal: bool
    ) -> None:
        if assert_items_equal:
            self.assertCountEqual(result_values, expected_values)
            return
        for found, wanted in zip(result_values, expected_values, strict=True):
            nest.assert_same_structure(found, wanted)
            for pair in zip(nest.flatten(wanted), nest.flatten(found), strict=True):
                self.assertValuesEqual(*pair)

    def assertDatasetProduces(
        self,
        dataset: Dataset,
        expected_output: Any = None,
        expected_shapes: Any = None,
        expected_error: Any = None,
        requires_initialization: bool = False,
        num_test_iterations: int = 1,
        assert_items_equal: bool = False,
        expected_error_iter: int = 1,
    ) -> None:
        """Checks all its elements, or `expected_error`: a class, and a pattern of the message."""
        if (expected_error is None) == (expected_output is None):
            self.fail("Give exactly one of expected_output and expected_error.")
        if expected_error:
            with self.assertRaisesWithPredicateMatch(*expected_error):
                get_next = self.getNext(dataset, requires_initialization)
                for _ in range(expected_error_iter):
                    self.evaluate(get_next())
            return
        if expected_shapes:
            self.assertEqual(expected_shapes, dataset.output_shapes)
        self.assertGreater(num_test_iterations, 0)
        for _ in range(num_test_iterations):
            get_next = self.getNext(dataset, requires_initialization)
            found = [self.evaluate(get_next()) for _ in expected_output]
            self._compareOutputToExpected(found, expected_output, assert_items_equal)
            for _ in range(2):
                with self.assertRaises(errors.OutOfRangeError):
                    self.evaluate(get_next())

    def assertDatasetsEqual(self, dataset1: Dataset, dataset2: Dataset) -> None:
        self.assertTrue(specs.are_compatible(dataset1.element_spec, dataset2.element_spec))
        self._compareOutputToExpected(self._all_of(dataset1), self._all_of(dataset2), False)

    def _all_of(self, dataset: Dataset) -> list[Any]:
        get_next, found = self.getNext(dataset), []
        try:
            while True:
                found.append(self.evaluate(get_next()))
        except errors.OutOfRangeError:
            return found

    def assertDatasetsRaiseSameError(
        self, dataset1: Dataset, dataset2: Dataset, exception_class: Any, replacements: Any = None
    ) -> None:
        """`replacements` are arguments of `str.replace`, for the first one's message."""
        with self.assertRaises(exception_class) as caught:
            self.evaluate(self.getNext(dataset1)())
        message = caught.exception.message
        for replacement in replacements or ():
            message = message.replace(*replacement)
        with self.assertRaisesRegex(exception_class, re.escape(message)):
            self.evaluate(self.getNext(dataset2)())

    def structuredElement(
        self, element_structure: Any, shape: Any = None, dtype: Any = dtypes.int64
    ) -> Any:
        """Nested tuples like `element_structure`, with zeros in place of each None."""
        if element_structure is None:
            return array.zeros(shape or [], dtype)
        return tuple(self.structuredElement(part, shape, dtype) for part in element_structure)

    def structuredDataset(
        self, dataset_structure: Any, shape: Any = None, dtype: Any = dtypes.int64
    ) -> Dataset:
        return Dataset.from_tensors(self.structuredElement(dataset_structure, shape, dtype))
