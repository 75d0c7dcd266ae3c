"""The cell that attends to memories at each step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from headrace.base import dtypes, nest
from headrace.base.shapes import TensorShape
from headrace.graph import Tensor, control_dependencies, name_scope
from headrace.lib.contrib.seq2seq.attention import AttentionMechanism
from headrace.lib.layers import Dense
from headrace.lib.layers.recurrent import RNNCell, assert_like_rnncell
from headrace.lib.recurrence.sizes import zeros_of_sizes
from headrace.ops import array, debugging, math
from headrace.ops.basics import identity
from headrace.ops.control import TensorArray


class AttentionWrapperState(NamedTuple):
    """The last three fields are tuples if the wrapper was given a list of mechanisms."""

    cell_state: Any
    attention: Any
    time: Any
    alignments: Any
    alignment_history: Any
    attention_state: Any

    def clone(self, **kwargs: Any) -> AttentionWrapperState:
        """A copy with some fields replaced."""
        state = self._replace(**kwargs)
        for old, new in zip(nest.flatten(self), nest.flatten(state), strict=False):
            if isinstance(old, Tensor) and isinstance(new, Tensor):
                new.set_shape(old.shape)
        return state


def compute_attention(
    attention_mechanism: Any, cell_output: Any, attention_state: Any, attention_layer: Any
) -> tuple[Tensor, Tensor, Any]:
    """The attention vector, the alignments and the mechanism's next state."""
    alignments, state = attention_mechanism(cell_output, state=attention_state)
    context = math.matvec(attention_mechanism.values, alignments, transpose_a=True)
    if attention_layer is not None:
        context = attention_layer(array.concat([cell_output, context], 1))
    return context, alignments, state


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


class AttentionWrapper(RNNCell):
    """Queries memories with a cell's output, and gives the result to the cell at the next step."""

    def __init__(
        self,
        cell: Any,
        attention_mechanism: Any,
        attention_layer_size: Any = None,
        alignment_history: bool = False,
        cell_input_fn: Callable[[Any, Any], Any] | None = None,
        output_attention: bool = True,
        initial_cell_state: Any = None,
        name: str | None = None,
        attention_layer: Any = None,
        attention_fn: Callable[..., Any] | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        assert_like_rnncell("cell", cell)
        self._cell, self._initial_cell_state = cell, initial_cell_state
        self._is_multi = isinstance(attention_mechanism, list | tuple)
        self._attention_mechanisms = _listed(attention_mechanism)
        if not all(isinstance(each, AttentionMechanism) for each in self._attention_mechanisms):
            raise TypeError(
                "attention_mechanism must be an AttentionMechanism or list of multiple "
                f"AttentionMechanism instances, saw: {attention_mechanism}"
            )
        self._attention_layers = self._layers_from(attention_layer_size, attention_layer)
        self._attention_layer_size = sum(map(self._width, range(len(self._attention_mechanisms))))
        self._cell_input_fn = cell_input_fn or (lambda *both: array.concat(list(both), -1))
        self._attention_fn = attention_fn or compute_attention
        self._alignment_history, self._output_attention = alignment_history, output_attention

    def _layers_from(self, sizes: Any, layers: Any) -> list[Any] | None:
        if sizes is not None:
            if layers is not None:
                raise ValueError(
                    "Only one of attention_layer_size and attention_layer should be set"
                )
            layers = [Dense(n, use_bias=False, name="attention_layer") for n in _listed(sizes)]
        if layers is not None and len(_listed(layers)) != len(self._attention_mechanisms):
            raise ValueError(
                "If provided, attention_layer_size or attention_layer must contain exactly one "
                f"item for each of the {len(self._attention_mechanisms)} attention mechanisms."
            )
        return None if layers is None else _listed(layers)

    def _width(self, index: int) -> int:
        depth = self._attention_mechanisms[index].values.shape[-1].value
        if not self._attention_layers:
            return depth
        joined = TensorShape([None, self._cell.output_size + depth])
        return self._attention_layers[index].compute_output_shape(joined)[-1].value

    def _item_or_tuple(self, items: Any) -> Any:
        items = tuple(items)
        return items if self._is_multi else items[0]

    def _same_batch(self, batch_size: Any) -> Any:
        message = (
            f"AttentionWrapper {self.name}: Non-matching batch sizes between the memory (encoder "
            "output) and the query (decoder output). For a BeamSearchDecoder, repeat the memory, "
            "its lengths and the state with tf.contrib.seq2seq.tile_batch."
        )
        sizes = [getattr(each, "batch_size", batch_size) for each in self._attention_mechanisms]
        return control_dependencies(
            [debugging.assert_equal(batch_size, size, message=message) for size in sizes]
        )

    @property
    def output_size(self) -> Any:
        return self._attention_layer_size if self._output_attention else self._cell.output_size

    @property
    def state_size(self) -> Any:
        sizes = [each.alignments_size for each in self._attention_mechanisms]
        return AttentionWrapperState(
            self._cell.state_size,
            self._attention_layer_size,
            TensorShape([]),
            self._item_or_tuple(sizes),
            self._item_or_tuple(size if self._alignment_history else () for size in sizes),
            self._item_or_tuple(each.state_size for each in self._attention_mechanisms),
        )

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        def history(first: Tensor) -> Any:
            if not self._alignment_history:
                return ()
            return TensorArray(dtype, 0, dynamic_size=True, element_shape=first.shape)

        with name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            if (cell_state := self._initial_cell_state) is None:
                cell_state = self._cell.zero_state(batch_size, dtype)
            with self._same_batch(batch_size):
                cell_state = nest.map_structure(identity, cell_state)
            mechanisms = self._attention_mechanisms
            alignments = [each.initial_alignments(batch_size, dtype) for each in mechanisms]
            return AttentionWrapperState(
                cell_state,
                zeros_of_sizes(self._attention_layer_size, batch_size, dtype),
                array.zeros([], dtypes.int32),
                self._item_or_tuple(alignments),
                self._item_or_tuple(map(history, alignments)),
                self._item_or_tuple(each.initial_state(batch_size, dtype) for each in mechanisms),
            )

    def call(self, inputs: Any, state: Any) -> Any:  # type: ignore[override]
        if not isinstance(state, AttentionWrapperState):
            raise TypeError(
                f"Expected state to be instance of AttentionWrapperState. Received {type(state)}. "
                "To start from an encoder's state: cell.zero_state(...).clone(cell_state=state)."
            )
        output, cell_state = self._cell(
            self._cell_input_fn(inputs, state.attention), state.cell_state
        )
        with self._same_batch(array.size_along(output, 0)):
            output = identity(output, name="checked_cell_output")
        mechanisms = self._attention_mechanisms
        states, histories = (
            field if self._is_multi else [field]
            for field in (state.attention_state, state.alignment_history)
        )
        layers = self._attention_layers or [None] * len(mechanisms)
        results = [
            self._attention_fn(mechanism, output, before, layer)
            for mechanism, before, layer in zip(mechanisms, states, layers, strict=True)
        ]
        vectors, alignments, states = zip(*results, strict=True)
        if self._alignment_history:
            histories = [h.write(state.time, a) for h, a in zip(histories, alignments, strict=True)]
        attention = array.concat(list(vectors), 1)
        fields = map(self._item_or_tuple, (alignments, histories, states))
        following = AttentionWrapperState(cell_state, attention, state.time + 1, *fields)
        return attention if self._output_attention else output, following
