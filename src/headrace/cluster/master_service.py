"""TensorFlow's `MasterService`, so that a real TensorFlow 1.15 client can use the cluster.

Its calls carry no token, so it is off unless asked for. They hold only protocol buffers: nothing
here is unpickled, and a py_func in such a graph is an error when it is run.
"""

from __future__ import annotations

import contextlib
import itertools
import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import grpc

from headrace.base import errors
from headrace.cluster.service import refusal
from headrace.formats import protos, tensors
from headrace.graph import Graph
from headrace.ops.importing import Importer
from headrace.runtime.session.session import Session

_PREFIX = "/tensorflow.MasterService/"
_STATUS = {status.value[0]: status for status in grpc.StatusCode}
#: A stock client that dies says nothing, so its session is freed once it has been unused this long.
_IDLE_SECONDS = 3600
_KEPT_REQUEST_IDS = 100_000


class _Hosted:
    def __init__(self, target: str, config: Any) -> None:
        self.session = Session(target, Graph(), config)
        self.importer = Importer(self.session.graph)
        self.version, self.running, self.last_used = 0, 0, time.monotonic()
        self.callables: dict[int, Any] = {}

    def tensors(self, names: Iterable[str]) -> list[Any]:
        return [self.importer.element(name if ":" in name else f"{name}:0") for name in names]

    def fetches(self, wanted: Any) -> list[Any]:
        return [self.tensors(wanted.fetch), [self.importer.element(op) for op in wanted.target]]

    def run(self, wanted: Any, fed: Iterable[str], values: Any, options: Any, metadata: Any) -> Any:
        """A TensorProto for each of `wanted.fetch`."""
        fetches = self.fetches(wanted)
        feeds = dict(zip(self.tensors(fed), map(tensors.from_proto, values), strict=True))
        if handle := getattr(wanted, "partial_run_handle", ""):
            results, _ = self.session.partial_run(handle, fetches, feeds)
        else:
            results, _ = self.session.run(fetches, feeds, options, metadata)
        pairs = zip(results, fetches[0], strict=True)
        return [tensors.to_proto(result, tensor.dtype.base_dtype) for result, tensor in pairs]


class MasterService(grpc.GenericRpcHandler):
    def __init__(self, target: str, is_enabled: bool) -> None:
        self._target, self._is_enabled = target, is_enabled
        self._hosted: dict[str, _Hosted] = {}
        self._request_ids: OrderedDict[int, None] = OrderedDict()
        self._numbers, self._lock = itertools.count(), threading.Lock()
        self._methods: dict[str, Callable[[Any], Any]] = {
            "CreateSession": self._create,
            "ExtendSession": self._extend,
            "RunStep": self._run_step,
            "PartialRunSetup": self._set_up_partial_run,
            "MakeCallable": self._make_callable,
            "RunCallable": self._run_callable,
            "ReleaseCallable": self._release_callable,
            "ListDevices": self._list_devices,
            "CloseSession": self._close,
            "Reset": self._reset,
        }

    def service(self, handler_call_details: Any) -> Any:
        name = handler_call_details.method.removeprefix(_PREFIX)
        if name not in self._methods:
            return None
        if not self._is_enabled:
            return refusal(
                grpc.StatusCode.PERMISSION_DENIED,
                "This Headrace server takes only clients that have its token. For TensorFlow's "
                "own, start it with HEADRACE_STOCK_CLIENTS=1 or `headrace server --stock-clients`.",
            )

        def handle(request: Any, context: Any) -> bytes:
            try:
                with _as_op_errors():
                    reply = self._methods[name](request)
            except errors.OpError as error:
                if not getattr(request, "store_errors_in_response_body", False):
                    context.abort(_STATUS[error.error_code], _described(error)[:3000])
                reply = protos.RunStepResponse(
                    status_code=error.error_code, status_error_message=_described(error)
                )
            return b"" if reply is None else reply.SerializeToString()

        parse = getattr(protos, f"{name}Request").FromString
        return grpc.unary_unary_rpc_method_handler(handle, request_deserializer=parse)

    def close(self) -> None:
        while self._hosted:
            self._hosted.popitem()[1].session.close()

    @contextlib.contextmanager
    def _session_of(self, request: Any) -> Iterator[_Hosted]:
        request_id = getattr(request, "request_id", 0)
        with self._lock:
            hosted = self._hosted.get(request.session_handle)
            if hosted is None:
                raise errors.AbortedError.of(
                    f"Session {request.session_handle} is not found: the server has restarted, or "
                    "was reset."
                )
            if request_id in self._request_ids:  # it would update twice
                raise errors.AbortedError.of("The same request was received twice.")
            if request_id:
                self._request_ids[request_id] = None
            if len(self._request_ids) > _KEPT_REQUEST_IDS:
                self._request_ids.popitem(last=False)
            hosted.running += 1
        try:
            yield hosted
        finally:
            with self._lock:
                hosted.running, hosted.last_used = hosted.running - 1, time.monotonic()

    def _create(self, request: Any) -> Any:
        hosted = _Hosted(self._target, request.config)
        hosted.importer.add(request.graph_def)
        handle, long_ago = secrets.token_hex(16), time.monotonic() - _IDLE_SECONDS
        with self._lock:
            for name, other in list(self._hosted.items()):
                if not other.running and other.last_used < long_ago:
                    self._hosted.pop(name).session.close()
            self._hosted[handle] = hosted
        return protos.CreateSessionResponse(session_handle=handle)

    def _extend(self, request: Any) -> Any:
        with self._session_of(request) as hosted:
            if request.current_graph_version != hosted.version:
                raise errors.AbortedError.of(f"The graph's version is now {hosted.version}.")
            hosted.importer.add(request.graph_def)
            hosted.version += 1
            return protos.ExtendSessionResponse(new_graph_version=hosted.version)

    def _run_step(self, request: Any) -> Any:
        reply = protos.RunStepResponse()
        fed, values = [feed.name for feed in request.feed], [feed.tensor for feed in request.feed]
        with self._session_of(request) as hosted:
            results = hosted.run(request, fed, values, request.options, reply.metadata)
        for name, result in zip(request.fetch, results, strict=True):
            reply.tensor.add(name=name, tensor=result)
        return reply

    def _set_up_partial_run(self, request: Any) -> Any:
        with self._session_of(request) as hosted:
            fetches, feeds = hosted.fetches(request), hosted.tensors(request.feed)
            handle = hosted.session.partial_run_setup(fetches, feeds)
        return protos.PartialRunSetupResponse(partial_run_handle=handle)

    def _make_callable(self, request: Any) -> Any:
        if request.options.tensor_connection:
            raise errors.UnimplementedError.of("A callable's tensor_connection is not supported.")
        with self._session_of(request) as hosted:
            hosted.callables[handle := next(self._numbers)] = request.options
        return protos.MakeCallableResponse(handle=handle)

    def _run_callable(self, request: Any) -> Any:
        reply = protos.RunCallableResponse()
        with self._session_of(request) as hosted:
            wanted = hosted.callables[request.handle]
            options = wanted.run_options
            reply.fetch.extend(
                hosted.run(wanted, wanted.feed, request.feed, options, reply.metadata)
            )
        return reply

    def _release_callable(self, request: Any) -> None:
        with self._session_of(request) as hosted:
            hosted.callables.pop(request.handle, None)

    def _list_devices(self, request: Any) -> Any:
        if request.session_handle:
            with self._session_of(request) as hosted:
                devices = hosted.session.list_devices()
        else:
            with Session(self._target, Graph()) as session:
                devices = session.list_devices()
        return protos.ListDevicesResponse(local_device=[d.as_proto(d.name) for d in devices])

    def _close(self, request: Any) -> None:
        with self._session_of(request) as hosted:
            self._hosted.pop(request.session_handle, None)
            hosted.session.close()

    def _reset(self, request: Any) -> None:
        config = protos.ConfigProto(device_filters=request.device_filters)
        Session.reset(self._target, list(request.container), config)
        self.close()


def _described(error: errors.OpError) -> str:
    """The tag lets the client show the line that made the op."""
    return error.message + (f"\n\t [[{{{{node {error.op.name}}}}}]]" if error.op else "")


@contextlib.contextmanager
def _as_op_errors() -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        raise errors.InvalidArgumentError.of(str(error)) from None
    except RuntimeError as error:  # the session has been closed
        raise errors.CancelledError.of(str(error)) from None
