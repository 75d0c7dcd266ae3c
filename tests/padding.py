"""Makes an accelerator's segments run padded from their first step, with rubbish as the padding."""

import jax
import numpy as np

from headrace.runtime.execution.accelerated import DeviceSegment
from headrace.runtime.xla import transfers
from headrace.runtime.xla.padding import sizing


def _with_rubbish(array, room):
    rubbish = np.nan if jax.dtypes.issubdtype(array.dtype, np.inexact) else 77
    padded = np.full(room, rubbish).astype(array.dtype)
    padded[(*map(slice, array.shape), ...)] = array
    return padded


def use_rubbish(monkeypatch):
    monkeypatch.setattr(transfers, "padded", _with_rubbish)


def force(monkeypatch, axes):
    """Sizes along those axes of the inputs count as varying. Gives what happens to each segment:
    "padded", or else why it is not.
    """
    outcomes = []

    def choose(segment, signature, arguments):
        stage = segment._stage
        sample = sizing.sample_of(stage, arguments, (signature[0], signature[-1]))
        arrays = jax.tree.leaves([x for i, x in enumerate(arguments) if i not in stage.by_value])
        varying = {size for x in arrays for axis, size in enumerate(x.shape) if axis in axes}
        parts = []
        for index, argument in enumerate(arguments):
            if (elements := sizing.deciding(stage, index, argument)) is not None:
                parts += elements.ravel().tolist()
            elif index not in stage.by_value:
                shapes = (leaf.shape for leaf in jax.tree.leaves(argument))
                parts += [size + (size in varying) for shape in shapes for size in shape]
        if max(varying, default=0) > 1 and stage.replicas == 1:
            samples = [sample._replace(numbers=tuple(parts)), sample]
            segment._pad(signature, arguments, samples, sample.rounded(lambda size: size + 3))
            choice = segment._padded.choice(signature, sample)
            outcomes.append("padded" if choice else segment._obstacle)
            if choice:
                return choice._replace(wastes=[])
        return segment._exact(signature, arguments)

    use_rubbish(monkeypatch)
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    monkeypatch.setattr(DeviceSegment, "_choose", choose)
    return outcomes
