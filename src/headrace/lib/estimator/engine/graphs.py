"""The graph, devices, input and folder of one call of an Estimator."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator
from typing import Any

from headrace.base import files, logging
from headrace.formats import protos
from headrace.graph import Graph, get_default_graph
from headrace.lib.data.dataset import Dataset
from headrace.lib.data.iterator import make_initializable_iterator
from headrace.lib.train.device_setter import replica_device_setter
from headrace.lib.train.hooks import SessionRunHook
from headrace.lib.train.step_counter import create_global_step

_ENDING_OPS = ("Iterator", "Queue", "PyFunc", "CountUpTo")


def resolve_model_dir(config: Any, model_dir: files.AnyPath | None) -> Any:
    """`config` with a model_dir: its own, the one given, or else a temporary one."""
    model_dir = None if model_dir is None else files.as_path(model_dir)
    if config.model_dir is not None:
        if model_dir not in (None, config.model_dir):
            raise ValueError(
                "model_dir are set both in constructor and RunConfig, but with different values. "
                f"In constructor: '{model_dir}', in RunConfig: '{config.model_dir}'"
            )
        return config
    if not model_dir:
        model_dir = tempfile.mkdtemp()
        logging.warning("Using temporary folder as model directory: %s", model_dir)
    return config.replace(model_dir=model_dir)


def session_config_of(config: Any) -> Any:
    if config.session_config is not None:
        return config.session_config
    default = protos.ConfigProto(allow_soft_placement=True)
    if hasattr(
        config, "tf_config"
    ):  # the session's settings that tf.contrib.learn takes one by one
        default.MergeFrom(config.tf_config)
    return default


def device_setter(config: Any) -> Any:
    """What puts variables and mutable tables on the parameter servers, if there are any."""
    worker = f"/job:{config.task_type}/task:{config.task_id}" if config.task_type else "/job:worker"
    return replica_device_setter(config.num_ps_replicas, worker_device=worker)


@contextlib.contextmanager
def new_graph(config: Any, device_fn: Any = None) -> Iterator[Graph]:
    """A new default graph, seeded, with its global step."""
    graph = Graph()
    with graph.as_default(), graph.device(device_fn):
        graph.seed = config.tf_random_seed
        create_global_step(graph)
        yield graph


class IteratorInitializerHook(SessionRunHook):
    """Starts a dataset in each session, once the tables that it may use are ready."""

    def __init__(self, iterator: Any) -> None:
        self._initializer = iterator.initializer

    def after_create_session(self, session: Any, coord: Any) -> None:
        session.run(self._initializer)


def warn_if_endless(consequence: str) -> None:
    """Say so if nothing in the default graph can signal the end of the input."""
    graph = get_default_graph()
    if not any(part in op.type for op in graph.get_operations() for part in _ENDING_OPS):
        logging.warning(
            "Input graph does not use tf.data.Dataset or contain a QueueRunner. That means %s",
            consequence,
        )


def read_input(result: Any) -> tuple[Any, Any, list[SessionRunHook]]:
    """The features and labels in what an input function gave, and the hooks that they need."""
    hooks: list[SessionRunHook] = []
    if isinstance(result, Dataset):
        iterator = make_initializable_iterator(result)
        hooks.append(IteratorInitializerHook(iterator))
        result = iterator.get_next()
    if callable(result):
        raise TypeError(
            f"input_fn returned a function, {result!r}, and not its tensors. Pass that function "
            "itself as input_fn, without a lambda around it."
        )
    if not isinstance(result, list | tuple):
        return result, None, hooks
    if len(result) != 2:
        raise ValueError(
            "input_fn should return (features, labels) as a len 2 tuple, but it gave "
            f"{len(result)} items. Put several features in a dict."
        )
    return result[0], result[1], hooks
