"""A new kind of composite needs only its class and its spec, and the built-in kinds go anywhere."""

import dataclasses
from typing import Any

import numpy as np
import pytest

from headrace import tf
from headrace.graph.specs import BatchableTypeSpec, Composite


@dataclasses.dataclass
class Unhashable(Composite):
    data: Any
    mask: Any

    @property
    def _type_spec(self):
        return MaskedSpec(self.data.shape, self.data.dtype)


class Masked(Unhashable):
    __hash__ = object.__hash__


class MaskedSpec(BatchableTypeSpec):
    value_type = Masked

    def __init__(self, shape, dtype=tf.float32):
        self.shape, self.dtype = tf.TensorShape(shape), dtype

    def _serialize(self):
        return self.shape, self.dtype

    @property
    def _component_specs(self):
        shape = self.shape
        return {"data": tf.TensorSpec(shape, self.dtype), "mask": tf.TensorSpec(shape, tf.bool)}

    def _to_components(self, value):
        return {"data": value.data, "mask": value.mask}

    def _from_components(self, components):
        return Masked(**components)

    def _batch(self, batch_size):
        return MaskedSpec(tf.TensorShape([batch_size]).concatenate(self.shape), self.dtype)

    def _unbatch(self):
        return MaskedSpec(self.shape[1:], self.dtype)


class Rows(Composite):
    """A vector, or with `lengths` a matrix whose rows differ in length. Its parts do not stack."""

    def __init__(self, values, lengths=None):
        self.values, self.lengths = values, lengths

    @property
    def _type_spec(self):
        return RowsSpec(1 if self.lengths is None else 2)


class RowsSpec(BatchableTypeSpec):
    value_type = Rows

    def __init__(self, rank):
        self.rank = rank

    def _serialize(self):
        return (self.rank,)

    @property
    def _component_specs(self):
        return [tf.TensorSpec([None], tf.int64)] * self.rank

    def _to_components(self, value):
        return [value.values, value.lengths][: self.rank]

    def _from_components(self, components):
        return Rows(*components)

    def _batch(self, batch_size):
        return RowsSpec(2)

    def _unbatch(self):
        return RowsSpec(1)

    def _stored_specs(self):
        return [tf.SparseTensorSpec([None] * self.rank, tf.int64)]

    def _to_stored(self, value):
        lengths = tf.size(value.values) if value.lengths is None else value.lengths
        mask = tf.sequence_mask(lengths)
        return [tf.SparseTensor(tf.where(mask), value.values, tf.shape(mask, out_type=tf.int64))]

    def _from_stored(self, stored):
        entries = next(stored)
        if self.rank == 1:
            return Rows(entries.values)
        ones, rows = tf.ones_like(entries.values), entries.indices[:, 0]
        return Rows(entries.values, tf.unsorted_segment_sum(ones, rows, entries.dense_shape[0]))


def masked(data):
    data = tf.convert_to_tensor(data, tf.float32)
    return Masked(data, data > 0)


def doubled(x):
    return Masked(x.data * 2, x.mask)


def run(fetches, feeds=None):
    return tf.nest.map_structure(np.ndarray.tolist, _arrays(tf.Session().run(fetches, feeds)))


def _arrays(results):
    return tf.nest.map_structure(np.asarray, results)


def first(dataset):
    return tf.data.make_one_shot_iterator(dataset).get_next()


@pytest.mark.usefixtures("executor")
class TestANewKind:
    def test_is_fed_and_fetched(self):
        x = Masked(tf.placeholder(tf.float32, [2]), tf.placeholder(tf.bool, [2]))
        fed = {"data": [1, 2], "mask": [False, True]}
        assert run(doubled(x), {x: fed}) == {"data": [2, 4], "mask": [False, True]}

    def test_two_that_cannot_be_hashed_are_not_mistaken_for_each_other(self):
        session, mask = tf.Session(), tf.constant(True)
        found = [session.run(Unhashable(tf.constant(n), mask))["data"] for n in range(3)]
        assert found == [0, 1, 2]

    def test_passes_through_cond_and_case(self):
        x, which = masked([1, -2]), tf.placeholder(tf.int32, [])
        either = tf.cond(which > 0, lambda: doubled(x), lambda: masked([3, 3, 3]))
        chosen = tf.switch_case(which, [lambda: x, lambda: doubled(x)])
        assert either._type_spec == MaskedSpec([None])
        assert run([either, chosen], {which: 1}) == [{"data": [2, -4], "mask": [True, False]}] * 2
        assert run([either.data, chosen.data], {which: 0}) == [[3, 3, 3], [1, -2]]
        with pytest.raises(ValueError, match="returns a Masked where the other returns a Tensor"):
            tf.cond(which > 0, lambda: x, lambda: x.data)

    def test_passes_through_a_loop_with_its_gradient(self):
        x = masked([1, -2])
        _, y = tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, doubled(x)), (0, x))
        assert run(y) == {"data": [8, -16], "mask": [True, False]}
        assert run(tf.gradients(y.data, x.data)) == [[8, 8]]

    def test_grows_in_a_loop_under_a_spec(self):
        def loop(invariants):
            return tf.while_loop(
                lambda x: tf.size(x.data) < 4,
                lambda x: [masked(tf.tile(x.data, [2]))],
                [masked([-1])],
                invariants,
            )

        assert run(loop([MaskedSpec([None])])) == [{"data": [-1] * 4, "mask": [False] * 4}]
        with pytest.raises(ValueError, match="shape_invariants"):
            loop(None)
        with pytest.raises(TypeError, match="invariant of a Masked is a TypeSpec"):
            loop([tf.TensorShape([None])])

    def test_passes_through_map_fn_and_scan(self):
        x = masked([[1, -2], [3, 4]])
        mask = [[True, False], [True, True]]
        assert run(tf.map_fn(doubled, x)) == {"data": [[2, -4], [6, 8]], "mask": mask}
        assert run(tf.map_fn(masked, x.data, MaskedSpec([2])))["mask"] == mask
        sums = tf.scan(lambda total, row: Masked(total.data + row.data, total.mask & row.mask), x)
        assert run(sums) == {"data": [[1, -2], [4, 2]], "mask": [[True, False]] * 2}

    def test_passes_through_a_function_that_is_traced_once(self):
        traced = []

        @tf.function(input_signature=[MaskedSpec([None])])
        def twice(x):
            traced.append(x._type_spec)
            return doubled(x)

        assert run([twice(masked([1])).data, twice(masked([2, 3])).data]) == [[2], [4, 6]]
        assert traced == [MaskedSpec([None])]

    def test_is_sliced_mapped_and_batched_by_a_dataset(self):
        dataset = tf.data.Dataset.from_tensor_slices((masked([[1], [-2], [3]]), [7, 8, 9]))
        dataset = dataset.map(lambda x, n: (doubled(x), n)).batch(2, drop_remainder=True)
        assert dataset.element_spec[0] == MaskedSpec([2, 1])
        assert run(first(dataset)) == ({"data": [[2], [-4]], "mask": [[True], [False]]}, [7, 8])
        assert run(first(dataset.unbatch().skip(1))) == ({"data": [-4], "mask": [False]}, 8)

    def test_whose_parts_do_not_stack_says_how_it_is_stored(self):
        dataset = tf.data.Dataset.range(4).map(lambda n: Rows(tf.range(n))).batch(4)
        assert run(first(dataset)) == [[0, 0, 1, 0, 1, 2], [0, 1, 2, 3]]
        assert run(first(dataset.unbatch().skip(2))) == [[0, 1]]

    def test_is_batched_by_a_queue(self):
        n = first(tf.data.Dataset.range(1, 100))
        x, rows = tf.train.batch([masked(tf.to_float(n)), Rows(tf.range(n))], 2)
        with tf.train.MonitoredSession() as session:
            found, (values, lengths) = session.run([x, rows])
        assert found["data"].tolist() == lengths.tolist() == [1, 2]
        assert values.tolist() == [0, 0, 1]


@pytest.mark.usefixtures("executor")
class TestTheBuiltInKinds:
    def test_a_dataset_passes_through_cond_and_a_loop(self):
        is_long = tf.placeholder(tf.bool, [])
        numbers = tf.cond(
            is_long, lambda: tf.data.Dataset.range(9), lambda: tf.data.Dataset.range(5)
        )
        _, rest = tf.while_loop(lambda i, _: i < 3, lambda i, d: (i + 1, d.skip(1)), (0, numbers))
        total = rest.reduce(np.int64(0), tf.add)
        assert [run(total, {is_long: fed}) for fed in (True, False)] == [33, 7]

    def test_a_loop_may_not_change_the_shape_of_a_datasets_elements_unsaid(self):
        with pytest.raises(ValueError, match="spec that covers both"):
            tf.while_loop(lambda d: False, lambda d: d.batch(2), [tf.data.Dataset.range(4)])

    def test_an_optional_ends_a_loop(self):
        iterator = tf.data.make_one_shot_iterator(tf.data.Dataset.range(5))
        following = tf.data.experimental.get_next_as_optional
        total, _ = tf.while_loop(
            lambda _, item: item.has_value(),
            lambda total, item: (total + item.get_value(), following(iterator)),
            (np.int64(0), following(iterator)),
        )
        assert run(total) == 10

    @pytest.mark.parametrize("options", [{"size": 3}, {"size": 0, "dynamic_size": True}])
    def test_a_tensor_array_is_the_state_of_a_reduction(self, options):
        squares = tf.data.Dataset.range(3).reduce(
            tf.TensorArray(tf.int64, element_shape=[], **options),
            lambda array, n: array.write(tf.to_int32(n), n * n),
        )
        total = tf.while_loop(
            lambda i, _: i < 3, lambda i, t: (i + 1, t + squares.read(i)), (0, np.int64(0))
        )
        assert run([squares.stack(), total[1]]) == [[0, 1, 4], 5]

    def test_a_tensor_array_is_an_element(self):
        dataset = tf.data.Dataset.range(5).map(lambda n: tf.TensorArray(tf.int64, 2).write(0, n))
        assert dataset.element_spec == tf.TensorArraySpec([], tf.int64)
        assert run(first(dataset.map(lambda array: array.write(1, 7).stack()).skip(3))) == [3, 7]
        with pytest.raises(TypeError, match="TensorArray cannot be batched"):
            dataset.batch(2)

    def test_tensor_arrays_of_two_sizes_share_a_trace(self):
        stacked = tf.function(lambda array: array.write(0, 1.0))
        assert run([stacked(tf.TensorArray(tf.float32, n)).size() for n in (1, 2)]) == [1, 2]

    def test_slices_with_indices_of_two_widths_meet_in_a_cond(self):
        def slices(dtype):
            return lambda: tf.IndexedSlices(tf.ones([1, 2]), tf.constant([1], dtype))

        either = tf.cond(tf.constant(True), slices(tf.int32), slices(tf.int64))
        assert either._type_spec == tf.IndexedSlicesSpec([None, 2], indices_shape=[1])
        assert run(either) == ([[1, 1]], [1], None)

    def test_a_dataset_cannot_be_fetched_nor_slices_of_lists(self):
        for value in tf.data.Dataset.range(1), tf.IndexedSlices(tf.ones([1]), [0]):
            with pytest.raises(TypeError, match="has invalid type"):
                run(value)
