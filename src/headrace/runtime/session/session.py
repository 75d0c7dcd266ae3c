"""`Session`: runs parts of a graph, and holds its variables."""

from __future__ import annotations

import contextlib
import itertools
import weakref
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Self

from headrace.base import allocator, errors, stopwatch
from headrace.base.compat import as_bytes, as_text
from headrace.graph import Graph, Operation, Tensor, defaults
from headrace.graph.evaluation import out_of_memory
from headrace.runtime.planning.prune import prune
from headrace.runtime.session import config as configs
from headrace.runtime.session import engines, metadata
from headrace.runtime.session.engines import Plan
from headrace.runtime.session.feeds import Feeds
from headrace.runtime.session.fetches import Fetches, cache_key
from headrace.runtime.session.partial_run import PartialRun
from headrace.runtime.state.devices import Device
from headrace.runtime.state.run import Run

_KEPT_PLANS = 1024
_NO_FEEDS: dict[Any, Any] = {}


class _Request(NamedTuple):
    """All that is worked out once for one combination of fetches and feeds."""

    feeds: Feeds
    fetches: Fetches
    plan: Plan


def _cached(cache: OrderedDict[Any, Any], key: Any, make: Callable[[], Any]) -> Any:
    value = cache.pop(key, None) or make()
    cache[key] = value
    if len(cache) > _KEPT_PLANS:
        cache.popitem(last=False)
    return value


def _abandon(engine: engines.Engine) -> None:
    engine.runtime.closed = True
    engine.close()


class Session:
    """Runs operations and evaluates tensors. Each session has its own values of the variables."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        if not isinstance(target, str | bytes | None):
            raise TypeError(
                f"target must be a string, but got {type(target)}. Pass a graph as `graph=` and "
                "options as `config=`."
            )
        if not isinstance(graph, Graph | None):
            raise TypeError(f"graph must be a tf.Graph, but got {type(graph)}")
        if config is not None:
            configs.check(config)
        self._target = as_bytes(target or "")
        self._graph = graph or defaults.get_default_graph()
        self._config = config
        self._timeout_in_ms = config.operation_timeout_in_ms if config else 0
        self._engine = engines.connect(as_text(self._target), config)
        self._runtime = self._engine.runtime
        weakref.finalize(self, _abandon, self._engine).atexit = False
        self._edits = self._graph.edits
        self._requests: OrderedDict[Any, _Request] = OrderedDict()
        self._plans: OrderedDict[Any, Plan] = OrderedDict()
        self._partial_runs: dict[str, PartialRun] = {}
        self._handles = itertools.count()
        self._scopes: contextlib.ExitStack | None = None

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def graph_def(self) -> Any:
        config = self._config
        return self._graph.as_graph_def(
            add_shapes=bool(config and config.graph_options.infer_shapes)
        )

    @property
    def sess_str(self) -> bytes:
        return self._target

    @property
    def _closed(self) -> bool:
        return self._runtime.closed

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        """Compute `fetches`, a tensor, an op or any nest of them, and give results in that form."""
        if feed_dict is None:
            feed_dict = _NO_FEEDS
        elif not hasattr(feed_dict, "values"):
            raise TypeError(
                f"feed_dict must be a dict from tensors to values, not {type(feed_dict).__name__}."
                " To fetch several things, put them in one list: sess.run([a, b])."
            )
        key = (cache_key(fetches), *feed_dict)
        request = self._requests.get(key)
        if request is None or self._edits != self._graph.edits:
            request = self._prepare(key, fetches, feed_dict)
        elif 2 * len(self._requests) > _KEPT_PLANS:  # until then, their order cannot matter
            with contextlib.suppress(KeyError):  # another thread may have evicted it
                self._requests.move_to_end(key)
        return self._execute(request, feed_dict.values(), options, run_metadata)

    @stopwatch.timed(stopwatch.SESSION)
    def _execute(self, request: _Request, fed: Any, options: Any, run_metadata: Any) -> Any:
        feeds, fetches, plan = request
        run = Run(self._runtime, (options and options.timeout_in_ms) or self._timeout_in_ms)
        if run_metadata is not None and options and options.trace_level:
            run.events = []
        try:
            results = fetches.build(run.execute(plan, feeds.convert(fed)))
        except errors.OpError as error:
            # The frames of the executors would only bury the line of the user's that matters.
            raise error.with_traceback(None) from error.__cause__
        except MemoryError as error:
            raise out_of_memory(error) from None
        if run_metadata is not None:
            run_metadata.Clear()
            if run.events is not None:
                metadata.add_step_stats(run_metadata, run.events, self._runtime.placer.devices)
            if options and options.output_partition_graphs:
                ops = prune(fetches.tensors, fetches.targets, feeds.tensors)
                metadata.add_partition_graph(run_metadata, ops)
        return results

    def _check_open(self) -> None:
        if self._runtime.closed:
            raise RuntimeError(
                "Attempted to use a closed Session. Leaving a `with tf.Session()` block closes it."
            )

    @stopwatch.timed(stopwatch.PLANNING)
    @allocator.collection_paused()
    def _prepare(self, key: Any, fetches: Any, feed_keys: Any) -> _Request:
        self._check_open()
        if not self._graph.version:
            raise RuntimeError(
                "The Session graph is empty. Add operations to the graph before calling run()."
            )
        if self._edits != self._graph.edits:
            self._edits = self._graph.edits
            self._requests.clear()
            self._plans.clear()

        def make() -> _Request:
            feeds, wanted = Feeds(self._graph, feed_keys), Fetches(self._graph, fetches)
            return _Request(
                feeds, wanted, self._plan(wanted.tensors, [*wanted.targets], feeds.tensors)
            )

        return _cached(self._requests, key, make)

    def _plan(self, fetches: list[Tensor], targets: list[Operation], fed: list[Tensor]) -> Plan:
        key = (tuple(fetches), frozenset(targets), tuple(fed))
        return _cached(
            self._plans, key, lambda: self._engine.plan(self._graph, fetches, targets, fed)
        )

    def make_callable(
        self, fetches: Any, feed_list: Sequence[Any] | None = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        """A function that takes a value for each item of `feed_list`, and runs `fetches`."""
        if not isinstance(feed_list, list | tuple | None):
            raise TypeError("`feed_list` must be a list or tuple.")
        keys = list(feed_list or ())
        request = self._prepare((cache_key(fetches), *keys), fetches, keys)

        def with_options(*fed: Any, options: Any = None, run_metadata: Any = None) -> Any:
            self._check_open()
            if len(fed) != len(keys):
                raise TypeError(f"Expected {len(keys)} fed values, but got {len(fed)}.")
            return self._execute(request, fed, options, run_metadata)

        return with_options if accept_options else lambda *fed: with_options(*fed)

    def partial_run_setup(self, fetches: Any, feeds: Any = None) -> str:
        """Begin a run whose feeds and fetches are given bit by bit to `partial_run`."""
        self._check_open()
        keys = [] if feeds is None else list(feeds) if isinstance(feeds, list | tuple) else [feeds]
        handle = f"partial_run;{next(self._handles)}"
        self._partial_runs[handle] = PartialRun(self._graph, fetches, keys)
        return handle

    def partial_run(self, handle: str, fetches: Any, feed_dict: Any = None) -> Any:
        """Go on with a run, reusing what its earlier instalments computed."""
        self._check_open()
        if handle not in self._partial_runs:
            raise errors.InvalidArgumentError.of(
                "Must run 'setup' before performing partial runs! This handle is unknown or spent."
            )

        def execute(tensors: list[Tensor], targets: list[Operation], fed: dict[Any, Any]) -> Any:
            run = Run(self._runtime, self._timeout_in_ms)
            return self._plan(tensors, targets, list(fed))(list(fed.values()), run)

        partial = self._partial_runs[handle]
        results = partial.run(fetches, feed_dict or {}, execute)
        if partial.finished:
            del self._partial_runs[handle]
        return results

    def list_devices(self) -> list[Device]:
        """The devices on which this session can place ops."""
        self._check_open()
        return self._engine.devices(Run(self._runtime, self._timeout_in_ms))

    @staticmethod
    def reset(target: str, containers: Sequence[str] | None = None, config: Any = None) -> None:
        """Drop a cluster's variables and other state, and end its sessions.

        Only the resources of `containers` are dropped; by default, those of the default one.
        """
        with Session(target, Graph(), config) as session:
            names = [as_text(container) for container in containers or [""]]
            session._engine.reset(names, Run(session._runtime, session._timeout_in_ms))

    def as_default(self) -> AbstractContextManager[Self]:
        """Makes this the session of `Tensor.eval` and `Operation.run`. It is not closed after."""
        return defaults.pushed(defaults.STACKS.sessions, self)

    def close(self) -> None:
        """Free the variables, and cancel any run that is still going."""
        self._runtime.closed = True
        self._requests.clear()
        self._plans.clear()
        self._partial_runs.clear()
        self._engine.close()

    def __enter__(self) -> Self:
        if self._scopes is not None:
            raise RuntimeError(
                "Session context managers are not re-entrant. Use `Session.as_default()` if you "
                "want to enter a session multiple times."
            )
        self._scopes = contextlib.ExitStack()
        self._scopes.callback(self.close)
        self._scopes.enter_context(self._graph.as_default())
        return self._scopes.enter_context(self.as_default())

    def __exit__(self, *exception: object) -> None:
        scopes, self._scopes = self._scopes, None
        assert scopes is not None
        scopes.close()


class InteractiveSession(Session):
    """A session that is the default one from when it is made until it is closed."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        super().__init__(target, graph, config)
        self._defaults = contextlib.ExitStack()
        self._defaults.enter_context(self.as_default())
        if graph is not None:
            self._defaults.enter_context(graph.as_default())

    def close(self) -> None:
        super().close()
        self._defaults.close()
