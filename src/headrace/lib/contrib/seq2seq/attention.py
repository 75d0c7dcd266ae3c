"""Attention mechanisms: how well a query fits each step of a memory.

Programs subclass these and read their underscored attributes, so those keep TensorFlow's names.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Tensor, control_dependencies, convert_to_tensor, name_scope
from headrace.lib.contrib.seq2seq.weighting import monotonic_attention
from headrace.lib.layers import Dense
from headrace.lib.recurrence.sizes import zeros_of_sizes
from headrace.lib.variables import get_variable, variable_scope
from headrace.lib.variables.initializers import Constant, Ones, Zeros
from headrace.ops import array, debugging, math, nn, random


class AttentionMechanism:
    """`alignments, next_state = mechanism(query, state)`."""

    @property
    def alignments_size(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define alignments_size.")

    @property
    def state_size(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define state_size.")


class BaseAttentionMechanism(AttentionMechanism):
    """Holds a memory, `[batch, time, depth]`, whose padding is zeroed and never attended to."""

    def __init__(
        self,
        query_layer: Any,
        memory: Any,
        probability_fn: Callable[[Tensor, Any], Tensor],
        memory_sequence_length: Any = None,
        memory_layer: Any = None,
        check_inner_dims_defined: bool = True,
        score_mask_value: Any = None,
        custom_key_value_fn: Any = None,
        name: str | None = None,
    ) -> None:
        if not callable(probability_fn):
            raise TypeError(f"probability_fn must be callable, saw type: {type(probability_fn)}")
        self._query_layer, self._memory_layer, self._name = query_layer, memory_layer, name
        self._weigh, self._score_mask_value = probability_fn, score_mask_value
        with name_scope(name, "BaseAttentionMechanismInit", [memory]):
            values = convert_to_tensor(memory, name="memory")
            if check_inner_dims_defined and not values.shape[2:].is_fully_defined():
                raise ValueError(
                    f"Expected memory {values.name} to have fully defined inner dims, but saw "
                    f"shape: {values.shape}"
                )
            self.dtype = values.dtype.base_dtype
            self._batch_size = array.size_along(values, 0)
            self._alignments_size = array.size_along(values, 1)
            self._mask = None
            if (lengths := memory_sequence_length) is not None:
                message = "All values in memory_sequence_length must be greater than zero."
                with control_dependencies([debugging.assert_positive(lengths, message=message)]):
                    self._mask = array.sequence_mask(lengths, self._alignments_size)
                spread = (..., *[None] * (len(values.shape) - 2))
                values *= math.cast(self._mask, self.dtype)[spread]
            self._keys, self._values = memory_layer(values) if memory_layer else values, values
            if custom_key_value_fn is not None:
                self._keys, self._values = custom_key_value_fn(self._keys, self._values)

    memory_layer = property(lambda self: self._memory_layer)
    query_layer = property(lambda self: self._query_layer)
    keys = property(lambda self: self._keys)
    values = property(lambda self: self._values)
    batch_size = property(lambda self: self._batch_size)

    @property
    def alignments_size(self) -> Any:
        return self._alignments_size

    @property
    def state_size(self) -> Any:
        return self._alignments_size

    def _probability_fn(self, score: Tensor, state: Any) -> Tensor:
        if self._mask is not None:
            padding = -np.inf if self._score_mask_value is None else self._score_mask_value
            score = array.where_v2(self._mask, score, convert_to_tensor(padding, score.dtype))
        return self._weigh(score, state)

    def initial_alignments(self, batch_size: Any, dtype: Any) -> Tensor:
        return zeros_of_sizes(self._alignments_size, batch_size, dtype)

    def initial_state(self, batch_size: Any, dtype: Any) -> Tensor:
        return self.initial_alignments(batch_size, dtype)


class BaseMonotonicAttentionMechanism(BaseAttentionMechanism):
    """Attention that starts at the first step of the memory, and never moves back."""

    _score_bias_init = 0.0

    def initial_alignments(self, batch_size: Any, dtype: Any) -> Tensor:
        first = array.zeros([batch_size], dtypes.int32)
        return array.one_hot(first, self._alignments_size, dtype=dtype)

    def _aligned(self, score: Tensor, state: Any) -> tuple[Tensor, Tensor]:
        bias = get_variable(
            "attention_score_bias", (), score.dtype, Constant(self._score_bias_init)
        )
        alignments = self._probability_fn(score + bias, state)
        return alignments, alignments


def luong_score(query: Tensor, keys: Tensor, scale: Any) -> Tensor:
    """The dot product of the query with each key."""
    if not query.shape[-1].is_compatible_with(keys.shape[-1]):
        raise ValueError(
            "Incompatible or unknown inner dimensions between query and keys. Query has shape "
            f"{query.shape} and keys {keys.shape}: set num_units to the cell's output size."
        )
    score = math.matvec(keys, query)
    return score if scale is None else scale * score


def bahdanau_score(
    processed_query: Tensor,
    keys: Tensor,
    attention_v: Any,
    attention_g: Any = None,
    attention_b: Any = None,
) -> Tensor:
    """`v . tanh(key + query)`, with weight normalization if `g` and `b` are given."""
    total, vector = keys + array.expand_dims(processed_query, 1), attention_v
    if attention_g is not None and attention_b is not None:
        total += attention_b
        vector = attention_g * vector * math.rsqrt(math.reduce_sum(math.square(vector)))
    return math.reduce_sum(vector * math.tanh(total), 2)


def _multiplicative(mechanism: Any, query: Tensor) -> Tensor:
    scale = get_variable("attention_g", (), query.dtype, Ones()) if mechanism._scale else None
    return luong_score(query, mechanism.keys, scale)


def _additive(mechanism: Any, query: Tensor) -> Tensor:
    query = mechanism.query_layer(query) if mechanism.query_layer else query
    units, dtype = mechanism._num_units, query.dtype
    weights = [get_variable("attention_v", [units], dtype)]
    if mechanism._normalize:
        weights.append(get_variable("attention_g", (), dtype, Constant(units**-0.5)))
        weights.append(get_variable("attention_b", [units], dtype, Zeros()))
    return bahdanau_score(query, mechanism.keys, *weights)


def _projection(name: str, units: int, dtype: Any) -> Dense:
    return Dense(units, use_bias=False, name=name, dtype=dtype)


def _stateless(probability_fn: Any) -> Callable[[Tensor, Any], Tensor]:
    return lambda score, _: (probability_fn or nn.softmax)(score)


def _monotonic(noise: float, seed: Any, mode: str) -> Callable[[Tensor, Any], Tensor]:
    def weigh(score: Tensor, previous: Any) -> Tensor:
        if noise > 0:
            score += noise * random.random_normal(array.shape(score), dtype=score.dtype, seed=seed)
        stops = math.cast(score > 0, score.dtype) if mode == "hard" else math.sigmoid(score)
        return monotonic_attention(stops, previous, mode)

    return weigh


class LuongAttention(BaseAttentionMechanism):
    """Multiplicative attention (Luong et al., 2015). The query must have `num_units` features."""

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        scale: bool = False,
        probability_fn: Any = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Any = None,
        name: str = "LuongAttention",
    ) -> None:
        super().__init__(
            None,
            memory,
            _stateless(probability_fn),
            memory_sequence_length,
            _projection("memory_layer", num_units, dtype),
            score_mask_value=score_mask_value,
            custom_key_value_fn=custom_key_value_fn,
            name=name,
        )
        self._num_units, self._scale = num_units, scale

    def __call__(self, query: Any, state: Any) -> tuple[Tensor, Tensor]:
        with variable_scope(None, "luong_attention", [query]):
            alignments = self._probability_fn(_multiplicative(self, query), state)
        return alignments, alignments


class BahdanauAttention(BaseAttentionMechanism):
    """Additive attention (Bahdanau et al., 2015)."""

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        normalize: bool = False,
        probability_fn: Any = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Any = None,
        name: str = "BahdanauAttention",
    ) -> None:
        super().__init__(
            _projection("query_layer", num_units, dtype),
            memory,
            _stateless(probability_fn),
            memory_sequence_length,
            _projection("memory_layer", num_units, dtype),
            score_mask_value=score_mask_value,
            custom_key_value_fn=custom_key_value_fn,
            name=name,
        )
        self._num_units, self._normalize = num_units, normalize

    def __call__(self, query: Any, state: Any) -> tuple[Tensor, Tensor]:
        with variable_scope(None, "bahdanau_attention", [query]):
            alignments = self._probability_fn(_additive(self, query), state)
        return alignments, alignments


class LuongMonotonicAttention(BaseMonotonicAttentionMechanism):
    """Monotonic attention with multiplicative scores."""

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        scale: bool = False,
        score_mask_value: Any = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: Any = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: Any = None,
        name: str = "LuongMonotonicAttention",
    ) -> None:
        super().__init__(
            None,
            memory,
            _monotonic(sigmoid_noise, sigmoid_noise_seed, mode),
            memory_sequence_length,
            _projection("memory_layer", num_units, dtype),
            score_mask_value=score_mask_value,
            name=name,
        )
        self._num_units, self._scale, self._score_bias_init = num_units, scale, score_bias_init

    def __call__(self, query: Any, state: Any) -> tuple[Tensor, Tensor]:
        with variable_scope(None, "luong_monotonic_attention", [query]):
            return self._aligned(_multiplicative(self, query), state)


class BahdanauMonotonicAttention(BaseMonotonicAttentionMechanism):
    """Monotonic attention with additive scores."""

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        normalize: bool = False,
        score_mask_value: Any = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: Any = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: Any = None,
        name: str = "BahdanauMonotonicAttention",
    ) -> None:
        super().__init__(
            _projection("query_layer", num_units, dtype),
            memory,
            _monotonic(sigmoid_noise, sigmoid_noise_seed, mode),
            memory_sequence_length,
            _projection("memory_layer", num_units, dtype),
            score_mask_value=score_mask_value,
            name=name,
        )
        self._num_units, self._normalize = num_units, normalize
        self._score_bias_init = score_bias_init

    def __call__(self, query: Any, state: Any) -> tuple[Tensor, Tensor]:
        with variable_scope(None, "bahdanau_monotonic_attention", [query]):
            return self._aligned(_additive(self, query), state)
