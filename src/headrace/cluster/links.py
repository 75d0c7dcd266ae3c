"""A session's connection to one task: direct in the same process, and otherwise by gRPC."""

from __future__ import annotations

import itertools
import queue
import threading
import time
import weakref
from collections.abc import Sequence
from typing import Any

import grpc

from headrace.base import errors, logging
from headrace.cluster import addresses, functions, security, shipping, windows, wire
from headrace.cluster.service import SESSION_HEADER, TRANSFER_HEADER, Failure
from headrace.cluster.task import Identity, Piece, Task
from headrace.graph import Operation
from headrace.runtime.engines import Plan
from headrace.runtime.ir import walk
from headrace.runtime.planning import strands
from headrace.runtime.run import POLL_SECONDS, Run
from headrace.runtime.state import Store

_OPTIONS = [
    ("grpc.enable_retries", 0),  # a step that is sent twice would update twice
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
]
_FIRST_NOTICE_SECONDS, _NOTICE_SECONDS = 2, 20


class DirectLink:
    """Nothing is pickled, so a py_func shares its closure with the program."""

    def __init__(self, task: Task, config: Any) -> None:
        self._task, self._session = task, task.open(config)
        self.identity, self.store = task.identity, self._session.runtime.store
        self.close = weakref.finalize(self, task.close, self._session)

    def register(self, piece: Piece, run: Run) -> Plan:
        session = self._session
        plan = session.plan(piece)

        def call(arguments: list[Any], run: Run) -> list[Any]:
            session.check_not_ended()
            own = Run(session.runtime)
            own.parent, own.events = run, run.events
            try:
                return plan(arguments, own)
            except errors.CancelledError:
                session.check_not_ended()
                raise

        return call

    def reset(self, containers: Sequence[str], run: Run) -> None:
        self._task.reset(containers)


class RemoteLink:
    """Opening one waits for the task to start. From then on, losing the task is an error."""

    identity: Identity

    def __init__(self, name: str, address: str, config: Any) -> None:
        self._name, self._config = f"{name} at {address}", config
        #: Its cells only name the variables, whose values are on the task.
        self.store = Store()
        #: How many calls were made, and how many bytes crossed either way.
        self.calls = self.bytes = 0
        options = [*wire.CHANNEL_OPTIONS, *_OPTIONS]
        target = "dns:///" + addresses.join(*addresses.parse(address))
        if security.uses_tls():
            self._channel = grpc.secure_channel(target, security.channel_credentials(), options)
        else:
            self._channel = grpc.insecure_channel(target, options)
        self._headers = [(security.TOKEN_HEADER, security.token_digest())]
        self._call: Any = self._channel.unary_unary(f"/{wire.SERVICE}/Call")
        self._lines: list[_Line] = []
        self._numbers, self._unused = itertools.count(), list[int]()
        self.close = weakref.finalize(self, _hang_up, self._channel, self._lines)

    def try_to_open(self, run: Run) -> str | None:
        """Open the session, or say why the task cannot be reached."""
        opening: Any = self._channel.unary_stream(f"/{wire.SERVICE}/Open")
        stream = opening(wire.encode(self._config), metadata=tuple(self._headers))
        outcome: list[Any] = []
        answered = threading.Condition()

        def receive() -> None:
            try:
                outcome.append(next(stream, b""))
            except grpc.RpcError as error:
                outcome.append(error)
            with answered:
                answered.notify()

        threading.Thread(target=receive, name="headrace-open", daemon=True).start()
        with answered:
            run.wait(answered, lambda: outcome)
        if isinstance(outcome[0], bytes):
            session, self.identity = wire.decode(outcome[0])
            self._headers.append((SESSION_HEADER, session))
            self._stream = stream  # the task keeps the session for as long as this lasts
            return None
        if outcome[0].code() is grpc.StatusCode.UNAVAILABLE:
            return str(outcome[0].details())
        raise self._translated(outcome[0])

    def register(self, piece: Piece, run: Run) -> Plan:
        packer, nodes, number = shipping.Packer(), [*walk(piece.block.nodes)], next(self._numbers)
        packed = packer.pack(piece, (node.op for node in nodes if not node.is_inert))
        ops, may_stall = packer.ops, any(map(strands.may_stall, piece.block.nodes))
        flags = (
            functions.parsed_flags()
            if any(op.definition.calls_python for op in ops.values())
            else {}
        )
        unused, self._unused[:] = self._unused[:], []
        self._request(("register", number, packed, flags, unused), run, ops)

        def call(arguments: list[Any], run: Run) -> list[Any]:
            return self._request(("run", number, arguments), run, ops, may_stall)

        weakref.finalize(call, self._unused.append, number)
        return call

    def reset(self, containers: Sequence[str], run: Run) -> None:
        self._request(("reset", list(containers)), run, {})

    def _request(
        self, request: Any, run: Run, ops: dict[Any, Operation], may_stall: bool = False
    ) -> Any:
        try:
            line = self._lines.pop()
        except IndexError:
            line = _Line(
                self._channel, (*self._headers, (TRANSFER_HEADER, str(next(self._numbers))))
            )
        result = wire.decode(self._exchange(wire.parts_of(request), line, run, may_stall))
        self._lines.append(line)  # unless it has failed
        if type(result) is Failure:
            kind = errors.exception_type_from_error_code(result.code)
            raise kind.of(f"{result.message}\nFrom {self._name}.").attach(ops.get(result.op))
        return result

    def _exchange(self, parts: wire.Parts, line: _Line, run: Run, may_stall: bool) -> Any:
        run.stall()
        size = sum(map(len, parts))
        if size > wire.CHUNK:
            rest = memoryview(b"".join(parts))[1:]
            while len(rest) > wire.CHUNK:
                self._send([wire.PART, rest[: wire.CHUNK]], line, run)
                rest = rest[wire.CHUNK :]
            parts = [wire.WHOLE, rest]
        reply = self._send(parts, line, run, may_stall, is_whole=size <= wire.CHUNK)
        if reply[:1] == wire.PART:
            chunk, reply = reply, bytearray(reply)
            while chunk[:1] == wire.PART:
                chunk = self._send([wire.FETCH], line, run)
                reply += memoryview(chunk)[1:]
        self.calls, self.bytes = self.calls + 1, self.bytes + size + len(reply)
        return reply

    def _send(
        self,
        parts: wire.Parts,
        line: _Line,
        run: Run,
        may_stall: bool = False,
        is_whole: bool = False,
    ) -> Any:
        run.check_alive()
        try:
            if may_stall or run.deadline or not is_whole:
                return _awaited(self._call.future(b"".join(parts), None, line.headers), run)
            return line.call(parts)
        except (grpc.RpcError, ValueError) as error:  # ValueError: the channel has been closed
            if run.runtime.closed or isinstance(error, ValueError):
                raise errors.CancelledError.of("Session has been closed.") from None
            raise self._translated(error) from None
        except errors.DeadlineExceededError as error:
            raise type(error).of(f"{error.message} It was waiting for {self._name}.") from None

    def _translated(self, error: Any) -> errors.OpError:
        code, details = error.code(), error.details()
        if code is grpc.StatusCode.UNAUTHENTICATED:
            message = f"{self._name} has another cluster token. {security.mismatch_advice()}"
        elif code is grpc.StatusCode.ABORTED:
            message = (
                f"{self._name} no longer has this session: it has restarted, or lost touch with "
                "this process. Make a new session, and restore from a checkpoint if need be."
            )
        elif code is grpc.StatusCode.UNIMPLEMENTED:
            message = f"{self._name} is not a Headrace server. Start it with `headrace run`."
        elif code in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED):
            message = f"{self._name} refused the call: {details}"
        else:
            return errors.UnavailableError.of(f"Lost {self._name}: {details}")
        return errors.exception_type_from_error_code(code.value[0]).of(message)


def _hang_up(channel: Any, lines: list[_Line]) -> None:
    lines.clear()
    channel.close()


class _Line:
    """An open stream for one call at a time, which costs less than starting each call anew."""

    def __init__(self, channel: Any, headers: Any) -> None:
        self._channel, self.headers = channel, headers
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._replies: Any = None
        self._window: windows.Window | None = None
        weakref.finalize(self, self._requests.put, None)

    def call(self, parts: wire.Parts) -> bytes | memoryview:
        if self._replies is None:
            start = self._channel.stream_stream(f"/{wire.SERVICE}/Calls")
            self._replies = start(iter(self._requests.get, None), metadata=self.headers)
            with windows.offered() as (name, window):
                self._window = window if window and self._round_trip(wire.OFFER + name) else None
        if self._window is None:
            return self._round_trip(b"".join(parts))
        return self._window.take(self._round_trip(self._window.put(parts)))

    def _round_trip(self, message: bytes) -> bytes:
        self._requests.put(message)
        try:
            return next(self._replies)
        except BaseException:
            self._replies.cancel()
            raise


def _awaited(future: Any, run: Run) -> bytes:
    try:
        while True:
            try:
                return future.result(POLL_SECONDS)
            except grpc.FutureTimeoutError:
                run.check_alive()
    finally:
        future.cancel()


Link = DirectLink | RemoteLink


def connect(name: str, address: str, config: Any, run: Run, waits: bool = True) -> Link | None:
    """A link to the task, once it has started. Without `waits`, None if it has not."""
    remote = None
    notice = time.monotonic() + _FIRST_NOTICE_SECONDS
    try:
        while (task := addresses.served_here(address)) is None:
            remote = remote or RemoteLink(name, address, config)
            obstacle = remote.try_to_open(run)
            if obstacle is None or not waits:
                return None if obstacle else remote
            if time.monotonic() > notice:
                notice += _NOTICE_SECONDS
                plain = "Connection refused" in obstacle
                logging.warning(
                    "Waiting for %s to start at %s%s",
                    name,
                    address,
                    "." if plain else f": {obstacle}",
                )
            time.sleep(POLL_SECONDS)
            run.check_alive()
    except errors.DeadlineExceededError as error:
        raise type(error).of(
            f"{error.message} It was waiting for {name} to start at {address}."
        ) from None
    return DirectLink(task, config)
