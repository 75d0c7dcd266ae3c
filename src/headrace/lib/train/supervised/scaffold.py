"""`Scaffold`: the ops that initialize, check, summarize and save a model."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Any, Self

from headrace.base import logging
from headrace.graph import GraphKeys, Operation, Tensor, get_default_graph
from headrace.lib import variables
from headrace.lib.summary.recording import merge_all
from headrace.lib.train.saving.saver import Saver
from headrace.lib.train.supervised import resources
from headrace.ops import array, basics


def _init_op() -> Operation:
    shared = resources.initialize_resources(resources.shared_resources())
    return basics.group(variables.global_variables_initializer(), shared)


def _unready(var_list: Any, resource_list: Any) -> Tensor:
    names = [
        variables.report_uninitialized_variables(var_list),
        resources.report_uninitialized_resources(resource_list),
    ]
    return array.concat(names, 0)


class Scaffold:
    """The parts that supervised training needs. `finalize` finds or builds those not given.

    `init_fn(scaffold, session)` is called after `init_op`, and like it only when there is no
    checkpoint to restore. Parts that are None are taken from `copy_from_scaffold`.
    """

    init_op = property(attrgetter("_init_op"))
    init_feed_dict = property(attrgetter("_init_feed_dict"))
    ready_op = property(attrgetter("_ready_op"))
    ready_for_local_init_op = property(attrgetter("_ready_for_local_init_op"))
    local_init_op = property(attrgetter("_local_init_op"))
    summary_op = property(attrgetter("_summary_op"))
    saver = property(attrgetter("_saver"))

    def __init__(
        self,
        init_op: Any = None,
        init_feed_dict: Any = None,
        init_fn: Callable[[Scaffold, Any], Any] | None = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        local_init_op: Any = None,
        summary_op: Any = None,
        saver: Any = None,
        copy_from_scaffold: Scaffold | None = None,
    ) -> None:
        if not isinstance(copy_from_scaffold, Scaffold | None):
            raise TypeError("copy_from_scaffold is not a Scaffold instance.")
        given = {
            "_init_op": init_op,
            "_init_feed_dict": init_feed_dict,
            "_user_init_fn": init_fn,
            "_ready_op": ready_op,
            "_ready_for_local_init_op": ready_for_local_init_op,
            "_local_init_op": local_init_op,
            "_summary_op": summary_op,
            "_saver": saver,
        }
        for field, part in given.items():
            setattr(self, field, getattr(copy_from_scaffold, field, None) if part is None else part)

    @property
    def init_fn(self) -> Callable[[Any], Any] | None:
        """The given function, as one of the session alone."""
        function = vars(self)["_user_init_fn"]
        return function and (lambda session: function(self, session))

    def finalize(self) -> Self:
        """Complete the parts, and make the default graph read-only."""
        defaults: list[tuple[str, str, Callable[[], Any]]] = [
            ("init_op", GraphKeys.INIT_OP, _init_op),
            ("ready_op", GraphKeys.READY_OP, lambda: _unready(None, None)),
            (
                "ready_for_local_init_op",
                GraphKeys.READY_FOR_LOCAL_INIT_OP,
                lambda: _unready(variables.global_variables(), resources.shared_resources()),
            ),
            ("local_init_op", GraphKeys.LOCAL_INIT_OP, Scaffold.default_local_init_op),
            ("summary_op", GraphKeys.SUMMARY_OP, merge_all),
            ("saver", GraphKeys.SAVERS, lambda: Saver(sharded=True, allow_empty=True)),
        ]
        for name, key, build in defaults:
            if getattr(self, name) is None:
                setattr(self, f"_{name}", Scaffold.get_or_default(name, key, build))
        self.saver.build()
        get_default_graph().finalize()
        logging.info("Graph was finalized.")
        return self

    @staticmethod
    def get_or_default(
        arg_name: str, collection_key: str, default_constructor: Callable[[], Any]
    ) -> Any:
        """The one item of a collection. An empty one is given what the constructor makes."""
        graph = get_default_graph()
        items = graph.get_collection(collection_key)
        if len(items) > 1:
            raise RuntimeError(
                f"More than one item in collection {collection_key}. Say which to use, with "
                f"tf.train.Scaffold({arg_name}=...)."
            )
        if items:
            return items[0]
        item = default_constructor()
        if item is not None:
            graph.add_to_collection(collection_key, item)
        return item

    @staticmethod
    def default_local_init_op() -> Operation:
        """An op that initializes the local variables, the tables and the local resources."""
        return basics.group(
            variables.local_variables_initializer(),
            variables.tables_initializer(),
            resources.initialize_resources(resources.local_resources()),
        )
