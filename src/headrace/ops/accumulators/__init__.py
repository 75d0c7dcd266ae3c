"""Accumulators, which average the gradients of several runs and drop the stale ones."""

from headrace.ops.accumulators.api import (
    ConditionalAccumulator,
    ConditionalAccumulatorBase,
    SparseConditionalAccumulator,
)

__all__ = ["ConditionalAccumulator", "ConditionalAccumulatorBase", "SparseConditionalAccumulator"]
