"""Writing summaries to event files for TensorBoard, and reading them back."""

from __future__ import annotations

import threading
import time
import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, Self

from headrace.base import files
from headrace.base.files import AnyPath
from headrace.formats import events, protos
from headrace.graph import Graph, Tensor, get_default_graph
from headrace.ops import exporting


class FileWriter:
    """Appends events to a new file in `logdir`, starting with `graph` if it is given.

    No event is queued, so `max_queue` is always met. On a disk each is written at once; a store
    has it after `flush`, or within `flush_secs` or ten seconds, whichever is less.
    """

    def __init__(
        self,
        logdir: AnyPath,
        graph: Any = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: str | None = None,
        session: Any = None,
    ) -> None:
        if session is not None:
            raise NotImplementedError(
                "The `session` argument shares a file with tf.contrib.summary, which is not "
                "supported. Leave it out."
            )
        self._logdir, self._suffix = files.as_path(logdir), filename_suffix or ""
        self._flush_secs = flush_secs
        self._described_tags: set[str] = set()
        self._run_tags: set[str] = set()
        self._file: events.EventFileWriter | None = None
        nodes = None if graph is None and graph_def is None else _graph_def(graph, graph_def)
        self.reopen()
        if nodes is not None:
            self.add_graph(nodes)
            owner = graph if isinstance(graph, Graph) else get_default_graph()
            self.add_meta_graph(exporting.meta_graph_def(owner, nodes))
            self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def get_logdir(self) -> str:
        return self._logdir

    def add_event(self, event: Any) -> None:
        if (file := self._file) is None:
            warnings.warn(
                "Attempting to use a closed FileWriter. The event is dropped; call reopen() first.",
                stacklevel=2,
            )
        else:
            file.write(event)

    def _add(self, step: Any, **content: Any) -> None:
        step = None if step is None else int(step)
        self.add_event(protos.Event(wall_time=time.time(), step=step, **content))

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        """Write a `Summary`, or the bytes that running a summary op gave."""
        if hasattr(summary, "SerializeToString"):
            summary = summary.SerializeToString()
        if not isinstance(summary, bytes):
            fix = " Run it first: sess.run(summary)." if isinstance(summary, Tensor) else ""
            raise TypeError(f"add_summary takes a tf.Summary or its bytes, not {summary!r}.{fix}")
        summary = protos.Summary.FromString(summary)
        for value in summary.value:
            # Readers take a tag's metadata from its first value.
            if value.tag in self._described_tags:
                value.ClearField("metadata")
            elif value.HasField("metadata"):
                self._described_tags.add(value.tag)
        self._add(global_step, summary=summary)

    def add_session_log(self, session_log: Any, global_step: Any = None) -> None:
        self._add(global_step, session_log=session_log)

    def add_graph(self, graph: Any, global_step: Any = None, graph_def: Any = None) -> None:
        """Write a `Graph` or a `GraphDef`."""
        self._add(global_step, graph_def=_graph_def(graph, graph_def).SerializeToString())

    def add_meta_graph(self, meta_graph_def: Any, global_step: Any = None) -> None:
        if not isinstance(meta_graph_def, protos.MetaGraphDef):
            raise TypeError(f"meta_graph_def must be type MetaGraphDef: {type(meta_graph_def)}")
        self._add(global_step, meta_graph_def=meta_graph_def.SerializeToString())

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: Any = None) -> None:
        """Write the trace of one run, under a tag of its own."""
        if tag in self._run_tags:
            raise ValueError(f"The provided tag was already used for this event type: {tag}")
        self._run_tags.add(tag)
        tagged = {"tag": tag, "run_metadata": run_metadata.SerializeToString()}
        self._add(global_step, tagged_run_metadata=tagged)

    def flush(self) -> None:
        """Let readers see every event so far."""
        if (file := self._file) is not None:
            file.flush()

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()

    def reopen(self) -> None:
        """Go on after `close`, in a new file."""
        if self._file is None:
            self._file = events.EventFileWriter(
                self._logdir, self._suffix, flush_secs=self._flush_secs
            )
            self._described_tags.clear()


def _graph_def(graph: Any, graph_def: Any) -> protos.GraphDef:
    if graph is not None and graph_def is not None:
        raise ValueError("Please pass only graph, or graph_def (deprecated), but not both.")
    given = graph_def if graph is None else graph
    if isinstance(given, Graph):
        return given.as_graph_def(add_shapes=True)
    if not isinstance(given, protos.GraphDef):
        raise TypeError(f"The passed graph must be a tf.Graph or a GraphDef, not {given!r}.")
    return given


class FileWriterCache:
    """One shared `FileWriter` for each folder."""

    _cache: ClassVar[dict[str, FileWriter]] = {}
    _lock = threading.RLock()

    @classmethod
    def get(cls, logdir: AnyPath) -> FileWriter:
        """The folder's writer. A new one starts with the default graph."""
        folder = files.as_path(logdir)
        with cls._lock:
            if folder not in cls._cache:
                cls._cache[folder] = FileWriter(folder, get_default_graph())
            return cls._cache[folder]

    @classmethod
    def clear(cls) -> None:
        """Close and forget the writers."""
        with cls._lock:
            while cls._cache:
                cls._cache.popitem()[1].close()


def summary_iterator(path: AnyPath) -> Iterator[protos.Event]:
    """The events of a file."""
    return events.read_events(path)
