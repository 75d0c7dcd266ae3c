"""A task's gRPC service. No request is read before its token and its version are checked."""

from __future__ import annotations

import hmac
import reprlib
import secrets
import threading
import traceback
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import grpc
import numpy as np

from headrace.base import dtypes, errors
from headrace.cluster import records, security, shipping, windows, wire
from headrace.cluster.task import Task, TaskSession
from headrace.formats import protos
from headrace.graph.evaluation import out_of_memory
from headrace.runtime.execution.plan import Plan
from headrace.runtime.execution.restoring import Checked
from headrace.runtime.planning.ir import Value
from headrace.runtime.state import compile_time, dispatch
from headrace.runtime.state.run import Run

SESSION_HEADER = "headrace-session"


class Handle(NamedTuple):
    """Stands, on the client, for a queue or another resource that stays on its task."""

    number: int


class Failure(NamedTuple):
    code: int
    message: str
    #: The key of the op to blame, which the client knows more of.
    op: tuple[int, str] | None


class _Client:
    """One open session."""

    def __init__(self, task: Task, session: TaskSession) -> None:
        self._task, self.session = task, session
        self._catalogue = shipping.Catalogue(task.identity.name, session.runtime.store)
        self._registering = threading.Lock()
        self._plans: dict[int, Plan] = {}
        self._resources: dict[int, Any] = {}
        #: By the name of each line, the run that its calls are part of.
        self.callers: weakref.WeakValueDictionary[str, Run] = weakref.WeakValueDictionary()

    def answer(self, request: Any, run: Run) -> Any:
        match request:
            case "run", int(number), list(arguments), bool(is_timed) if number in self._plans:
                run.is_timed = is_timed
                return self._run(self._plans[number], arguments, run)
            case "register", int(number), list(packed), list(buffers), list(unused):
                with self._registering:
                    for old in unused:
                        self._plans.pop(old, None)
                    self._plans[number] = self.session.plan(self._catalogue.unpack(packed, buffers))
            case "abandon", list(lines):
                for caller in filter(None, map(self.callers.get, lines)):
                    caller.abandoned = True
            case "reset", list(containers):
                self._task.reset(containers)
            case "compile_time", float(seconds) | int(seconds):
                return compile_time.within(seconds)
            case _:
                raise records.Malformed(f"there is no request like {reprlib.repr(request)}")

    def _run(self, plan: Plan, arguments: list[Any], run: Run) -> list[Any]:
        if len(arguments) != len(plan.inputs):
            raise records.Malformed(f"it has {len(arguments)} inputs, not {len(plan.inputs)}")
        results = run.execute(plan, list(map(self._resolved, arguments)))
        return [
            self._handle(result, value) if value.dtype is dtypes.resource else result
            for value, result in zip(plan.outputs, results, strict=True)
        ]

    def _handle(self, resource: np.ndarray | None, value: Value) -> Handle | None:
        if resource is None:
            return None
        # What a restore has checked lasts only until the next, should it never be committed.
        number = id(value if isinstance(resource.item(), Checked) else resource.item())
        self._resources[number] = resource
        return Handle(number)

    def _resolved(self, argument: Any) -> Any:
        return self._resources[argument.number] if type(argument) is Handle else argument


class TaskService(grpc.GenericRpcHandler):
    def __init__(self, task: Task) -> None:
        self._task, self._token = task, security.token_digest().encode()
        self._clients: dict[str, _Client] = {}
        self._handlers: dict[str, Any] = {
            f"/{wire.SERVICE}/Open": grpc.unary_stream_rpc_method_handler(self._open),
            f"/{wire.SERVICE}/Calls": grpc.stream_stream_rpc_method_handler(self._calls),
        }

    def service(self, handler_call_details: Any) -> Any:
        handler = self._handlers.get(handler_call_details.method)
        headers = dict(handler_call_details.invocation_metadata)
        if handler is None:
            return None
        if not hmac.compare_digest(headers.get(security.TOKEN_HEADER, "").encode(), self._token):
            return refusal(grpc.StatusCode.UNAUTHENTICATED, "The cluster token does not match.")
        if (version := headers.get(wire.VERSION_HEADER, wire.FIRST_VERSION)) != wire.VERSION:
            # A client of any version shows the reason for this code, and does not try again.
            return refusal(grpc.StatusCode.INVALID_ARGUMENT, wire.mismatch(version, wire.VERSION))
        return handler

    def _open(self, request: bytes, context: Any) -> Iterator[bytes]:
        """The session lasts as long as this call, so that of a dead client is freed."""
        config = _decoded(request, context)
        if config is not None and type(config) is not protos.ConfigProto:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, wire.malformed("it is not a config"))
        name, ended = secrets.token_hex(16), threading.Event()
        client = self._clients[name] = _Client(self._task, self._task.open(config))
        try:
            if context.add_callback(ended.set):
                yield wire.encode([name, self._task.identity])
                ended.wait()
        finally:
            del self._clients[name]
            message = f"{self._task.identity.name} lost touch with this session. Make a new one."
            client.session.ending = client.session.ending or (errors.AbortedError, message)
            self._task.close(client.session)

    def _calls(self, requests: Iterator[bytes], context: Any) -> Iterator[bytes]:
        headers = dict(context.invocation_metadata())
        client = self._clients.get(headers.get(SESSION_HEADER, ""))
        if client is None:
            context.abort(grpc.StatusCode.ABORTED, "The session is not known.")
            return
        caller = client.callers[headers.get(wire.LINE_HEADER, "")] = Run(client.session.runtime)
        if not context.add_callback(lambda: setattr(caller, "abandoned", True)):
            return
        try:
            yield from self._replies(client, requests, caller, context)
        except grpc.RpcError as cancellation:
            # gRPC keeps it in a cycle, and its frames hold all that had come of a message.
            cancellation.__traceback__ = None

    def _replies(
        self, client: _Client, requests: Iterator[bytes], caller: Run, context: Any
    ) -> Iterator[bytes]:
        window = None
        for frame in requests:
            if frame[:1] == wire.OFFER:
                window = windows.accept(frame[1:])
                yield wire.OFFER if window else b""
                continue
            message = wire.gathered(frame, requests)
            if not message:
                return
            request = _decoded(window.take(message) if window else message, context)
            reply = windows.frames(self._answer(client, request, caller), window)
            del frame, message, request  # an idle stream must hold no tensors
            yield from reply
            del reply

    def _answer(self, client: _Client, request: Any, caller: Run) -> wire.Parts:
        run = Run(client.session.runtime)
        # The reply travels while the update runs. Whatever reads its variables waits for it.
        run.parent, run.awaits_updates = caller, False
        dispatch.note_serving()
        try:
            run.check_alive()
            return wire.parts_of(client.answer(request, run))
        except records.Malformed as error:
            failure: errors.OpError = errors.InvalidArgumentError.of(wire.malformed(error))
        except errors.OpError as error:
            failure = error
        except MemoryError as error:
            failure = out_of_memory(error)
        except Exception:
            failure = errors.InternalError.of(f"The call failed:\n{traceback.format_exc()}")
        if client.session.ending:
            failure = client.session.ending[0].of(client.session.ending[1])
        blamed = failure.op and shipping.key_of(failure.op)
        return wire.parts_of(Failure(failure.error_code, failure.message, blamed))


def _decoded(message: Any, context: Any) -> Any:
    try:
        return wire.decode(message)
    except (records.Malformed, MemoryError) as error:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, wire.malformed(error))


def refusal(code: grpc.StatusCode, reason: str) -> Any:
    """A handler that fails a call without reading its request."""
    return grpc.stream_stream_rpc_method_handler(
        lambda requests, context: context.abort(code, reason)
    )
