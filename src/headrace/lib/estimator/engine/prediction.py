"""The prediction loop."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from headrace.graph import Graph
from headrace.lib.estimator.engine.graphs import session_config_of, warn_if_endless
from headrace.lib.train.supervised import ChiefSessionCreator, MonitoredSession, Scaffold


def select(predictions: Any, keys: Any, what: str) -> Any:
    """The predictions that `keys` names, or all of them. `what` is the name of that argument."""
    if not keys:
        return predictions
    if not isinstance(predictions, dict):
        raise ValueError(f"{what} argument is not valid in case of non-dict predictions.")
    keys = [keys] if isinstance(keys, str) else keys
    if chosen := {key: value for key, value in predictions.items() if key in keys}:
        return chosen
    raise ValueError(
        f"Expected to run at least one output from {list(predictions)}, provided {keys}."
    )


def predict(
    graph: Graph,
    predictions: Any,
    scaffold: Scaffold | None,
    config: Any,
    hooks: Sequence[Any],
    checkpoint: str | None,
    single_examples: bool,
    is_one_batch: bool = False,
) -> Iterator[Any]:
    """The values of `predictions`, until the input ends.

    The graph is the default one only inside a step, never across a `yield`, so any number of
    these can be open.
    """
    with graph.as_default():
        if not is_one_batch and not hooks:
            warn_if_endless("predict yields forever: take only as many as there are examples.")
        creator = ChiefSessionCreator(
            Scaffold(copy_from_scaffold=scaffold),
            config.master,
            session_config_of(config),
            checkpoint_filename_with_path=checkpoint,
        )
        session = MonitoredSession(creator, hooks)
    with session:
        while not session.should_stop():
            with graph.as_default():
                batch = session.run(predictions)
            yield from _examples(batch) if single_examples else [batch]
            if is_one_batch:
                return


def _examples(batch: Any) -> Iterator[Any]:
    columns = batch if isinstance(batch, dict) else {"predictions": batch}
    sizes = {key: len(value) if np.ndim(value) else None for key, value in columns.items()}
    if len(set(sizes.values())) > 1 or None in sizes.values():
        raise ValueError(
            f"Batch length of predictions should be same, but the lengths are {sizes}. Give each "
            "a leading batch axis, or pass yield_single_examples=False."
        )
    if not isinstance(batch, dict):
        return iter(batch)
    return (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))
