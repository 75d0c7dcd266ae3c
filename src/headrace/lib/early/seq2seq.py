"""The losses of `tf.nn.seq2seq`, which gave a loss function the logits, and then the labels."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from headrace.lib.contrib.legacy_seq2seq import losses


def _with_logits_first(today: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(today)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(today).bind(*args, **kwargs).arguments
        if (loss := given.get("softmax_loss_function")) is not None:
            given["softmax_loss_function"] = lambda labels, logits: loss(logits, labels)
        return today(**given)

    return call


model_with_buckets = _with_logits_first(losses.model_with_buckets)
sequence_loss = _with_logits_first(losses.sequence_loss)
sequence_loss_by_example = _with_logits_first(losses.sequence_loss_by_example)
