"""How a decoder picks its samples and its next inputs."""

from __future__ import annotations

import abc
from collections.abc import Callable
from functools import partial
from typing import Any

from headrace.base import dtypes, nest
from headrace.base.dtypes import DType
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.lib.recurrence.steps import transpose_batch_time
from headrace.ops import array, control, math, nn, random
from headrace.ops.control import TensorArray


def embedder(embedding: Any) -> Callable[[Tensor], Any]:
    return embedding if callable(embedding) else partial(nn.embedding_lookup, embedding)


def tokens(start_tokens: Any, end_token: Any) -> tuple[Tensor, Tensor]:
    start = convert_to_tensor(start_tokens, dtypes.int32, name="start_tokens")
    end = convert_to_tensor(end_token, dtypes.int32, name="end_token")
    if start.shape.rank != 1:
        raise ValueError(f"start_tokens must be a vector, one for each row, not {start.shape}.")
    if end.shape.rank != 0:
        raise ValueError(f"end_token must be a scalar, not of shape {end.shape}.")
    return start, end


def _draw_ids(logits: Any, seed: Any) -> Tensor:
    return random.categorical(logits, 1, dtypes.int32, seed)[:, 0]


def _probability(value: Any) -> Tensor:
    chance = convert_to_tensor(value, name="sampling_probability")
    if chance.shape.rank not in (0, 1):
        raise ValueError(
            f"sampling_probability must be either a scalar or a vector. saw shape: {chance.shape}"
        )
    return chance


class Helper(abc.ABC):
    """What a `BasicDecoder` asks for samples and inputs. Samples are int32 ids by default."""

    _batch_size: Any = None
    _sample_shape = TensorShape([])
    _sample_dtype: DType = dtypes.int32

    @property
    def batch_size(self) -> Any:
        if self._batch_size is None:
            raise ValueError("batch_size accessed before initialize was called")
        return self._batch_size

    @property
    def sample_ids_shape(self) -> TensorShape:
        return self._sample_shape

    @property
    def sample_ids_dtype(self) -> DType:
        return self._sample_dtype

    @abc.abstractmethod
    def initialize(self, name: str | None = None) -> Any:
        """`(finished, first_inputs)`."""

    @abc.abstractmethod
    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> Any:
        """The step's `sample_ids`."""

    @abc.abstractmethod
    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Any:
        """`(finished, next_inputs, next_state)`."""


class CustomHelper(Helper):
    """A helper whose three methods are given as functions."""

    def __init__(
        self,
        initialize_fn: Callable[..., Any],
        sample_fn: Callable[..., Any],
        next_inputs_fn: Callable[..., Any],
        sample_ids_shape: Any = None,
        sample_ids_dtype: Any = None,
    ) -> None:
        self._initialize_fn, self._sample_fn = initialize_fn, sample_fn
        self._next_inputs_fn = next_inputs_fn
        self._sample_shape = as_shape(sample_ids_shape or [])
        self._sample_dtype = sample_ids_dtype or dtypes.int32

    def initialize(self, name: str | None = None) -> Any:
        with name_scope(name, "CustomHelperInitialize"):
            finished, inputs = self._initialize_fn()
            self._batch_size = array.size(finished)
        return finished, inputs

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> Any:
        with name_scope(name, "CustomHelperSample"):
            return self._sample_fn(time=time, outputs=outputs, state=state)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Any:
        with name_scope(name, "CustomHelperNextInputs"):
            return self._next_inputs_fn(
                time=time, outputs=outputs, state=state, sample_ids=sample_ids
            )


def unstacked(x: Tensor) -> TensorArray:
    return TensorArray(x.dtype, array.shape(x)[0], element_shape=x.shape[1:]).unstack(x)


class TrainingHelper(Helper):
    """Feeds given inputs. Its samples are the likeliest ids."""

    def __init__(
        self, inputs: Any, sequence_length: Any, time_major: bool = False, name: str | None = None
    ) -> None:
        with name_scope(name, "TrainingHelper", [*nest.flatten(inputs), sequence_length]):
            self._inputs = inputs = nest.map_structure(convert_to_tensor, inputs)
            if not time_major:
                inputs = nest.map_structure(transpose_batch_time, inputs)
            self._sequence_length = convert_to_tensor(sequence_length, name="sequence_length")
            if (shape := self._sequence_length.shape).rank != 1:
                raise ValueError(
                    f"Expected sequence_length to be a vector, but received shape: {shape}"
                )
            self._input_tas = nest.map_structure(unstacked, inputs)
            self._zero_inputs = nest.map_structure(
                lambda x: array.zeros(array.shape(x)[1:], x.dtype), inputs
            )
            self._batch_size = array.size(self._sequence_length)

    inputs = property(lambda self: self._inputs)
    sequence_length = property(lambda self: self._sequence_length)

    def _at(self, time: Any) -> tuple[Tensor, Any]:
        finished = math.greater_equal(time, self._sequence_length)
        return finished, control.cond(
            math.reduce_all(finished),
            lambda: self._zero_inputs,
            lambda: nest.map_structure(lambda steps: steps.read(time), self._input_tas),
            strict=True,
        )

    def initialize(self, name: str | None = None) -> Any:
        with name_scope(name, "TrainingHelperInitialize"):
            return self._at(0)

    def sample(self, time: Any, outputs: Any, name: str | None = None, **_: Any) -> Any:  # type: ignore[override]
        with name_scope(name, "TrainingHelperSample"):
            return math.argmax(outputs, -1, output_type=dtypes.int32)

    def next_inputs(  # type: ignore[override]
        self, time: Any, outputs: Any, state: Any, name: str | None = None, **_: Any
    ) -> Any:
        with name_scope(name, "TrainingHelperNextInputs"):
            return *self._at(time + 1), state


class ScheduledEmbeddingTrainingHelper(TrainingHelper):
    """Now and then feeds the embedding of a drawn id. The sample is -1 where it does not."""

    def __init__(
        self,
        inputs: Any,
        sequence_length: Any,
        embedding: Any,
        sampling_probability: Any,
        time_major: bool = False,
        seed: Any = None,
        scheduling_seed: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(inputs, sequence_length, time_major, name)
        self._embedding_fn = embedder(embedding)
        self._sampling_probability = _probability(sampling_probability)
        self._seed, self._scheduling_seed = seed, scheduling_seed

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> Any:  # type: ignore[override]
        with name_scope(name, "ScheduledEmbeddingTrainingHelperSample"):
            chance, rows = self._sampling_probability, [self.batch_size]
            draws = random.random_uniform(rows, dtype=chance.dtype, seed=self._scheduling_seed)
            return array.where(draws < chance, _draw_ids(outputs, self._seed), array.fill(rows, -1))

    def next_inputs(  # type: ignore[override]
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Any:
        with name_scope(name, "ScheduledEmbeddingTrainingHelperNextInputs"):
            finished, given = self._at(time + 1)
            # Every row is embedded, so that no shape depends on the draws.
            drawn = self._embedding_fn(math.maximum(sample_ids, 0))
            return finished, array.where(sample_ids >= 0, drawn, given), state


class ScheduledOutputTrainingHelper(TrainingHelper):
    """Now and then feeds the last output. The sample is 1 where it does, and otherwise 0."""

    def __init__(
        self,
        inputs: Any,
        sequence_length: Any,
        sampling_probability: Any,
        time_major: bool = False,
        seed: Any = None,
        next_inputs_fn: Callable[[Tensor], Tensor] | None = None,
        auxiliary_inputs: Any = None,
        name: str | None = None,
    ) -> None:
        self._auxiliary_width = None
        if auxiliary_inputs is not None:
            auxiliary_inputs = convert_to_tensor(auxiliary_inputs)
            self._auxiliary_width = array.shape(auxiliary_inputs)[-1]
            inputs = array.concat([inputs, auxiliary_inputs], -1)
        super().__init__(inputs, sequence_length, time_major, name)
        self._sampling_probability = _probability(sampling_probability)
        self._seed, self._next_inputs_fn = seed, next_inputs_fn

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> Any:  # type: ignore[override]
        with name_scope(name, "ScheduledOutputTrainingHelperSample"):
            chance = self._sampling_probability
            draws = random.random_uniform([self.batch_size], dtype=chance.dtype, seed=self._seed)
            return math.cast(draws < chance, dtypes.int32)

    def next_inputs(  # type: ignore[override]
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Any:
        with name_scope(name, "ScheduledOutputTrainingHelperNextInputs"):
            finished, given = self._at(time + 1)
            own = self._next_inputs_fn(outputs) if self._next_inputs_fn else outputs
            if self._auxiliary_width is not None:
                own = array.concat([own, given[..., -self._auxiliary_width :]], -1)
            chosen = array.where(sample_ids > 0, own, given)
            chosen.set_shape(given.shape)
            return finished, chosen, state


class InferenceHelper(Helper):
    """Feeds each sample back, through `next_inputs_fn`, until `end_fn` holds for it."""

    def __init__(
        self,
        sample_fn: Callable[[Any], Any],
        sample_shape: Any,
        sample_dtype: Any,
        start_inputs: Any,
        end_fn: Callable[[Any], Any],
        next_inputs_fn: Callable[[Any], Any] | None = None,
    ) -> None:
        self._sample_fn, self._end_fn, self._next_inputs_fn = sample_fn, end_fn, next_inputs_fn
        self._sample_shape, self._sample_dtype = as_shape(sample_shape), sample_dtype
        self._start_inputs = convert_to_tensor(start_inputs, name="start_inputs")
        self._batch_size = array.shape(self._start_inputs)[0]

    def initialize(self, name: str | None = None) -> Any:
        return array.fill([self._batch_size], False, name=name), self._start_inputs

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> Any:
        with name_scope(name, "InferenceHelperSample"):
            return self._sample_fn(outputs)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Any:
        with name_scope(name, "InferenceHelperNextInputs"):
            inputs = self._next_inputs_fn(sample_ids) if self._next_inputs_fn else sample_ids
            return self._end_fn(sample_ids), inputs, state


class GreedyEmbeddingHelper(Helper):
    """Feeds the embedding of the likeliest id, until that is `end_token`."""

    def __init__(self, embedding: Any, start_tokens: Any, end_token: Any) -> None:
        self._embedding_fn = embedder(embedding)
        self._start_tokens, self._end_token = tokens(start_tokens, end_token)
        self._batch_size = array.size(self._start_tokens)
        self._start_inputs = self._embedding_fn(self._start_tokens)

    def initialize(self, name: str | None = None) -> Any:
        return array.fill([self._batch_size], False, name=name), self._start_inputs

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> Any:
        return math.argmax(outputs, -1, name=name, output_type=dtypes.int32)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Any:
        with name_scope(name, "GreedyEmbeddingHelperNextInputs"):
            return math.equal(sample_ids, self._end_token), self._embedding_fn(sample_ids), state


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Feeds the embedding of an id that is drawn from the logits."""

    def __init__(
        self,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        softmax_temperature: Any = None,
        seed: Any = None,
    ) -> None:
        super().__init__(embedding, start_tokens, end_token)
        self._softmax_temperature, self._seed = softmax_temperature, seed

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> Any:
        with name_scope(name, "SampleEmbeddingHelperSample"):
            temperature = self._softmax_temperature
            return _draw_ids(outputs if temperature is None else outputs / temperature, self._seed)
