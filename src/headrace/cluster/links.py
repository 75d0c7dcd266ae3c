"""A session's connection to one task: direct in the same process, and otherwise by gRPC."""

from __future__ import annotations

import itertools
import threading
import time
import weakref
from collections.abc import Sequence
from typing import Any

import grpc

from headrace.base import errors, logging
from headrace.cluster import addresses, records, security, shipping, wire
from headrace.cluster.lines import Line
from headrace.cluster.service import SESSION_HEADER, Failure
from headrace.cluster.task import Identity, Piece, Task
from headrace.graph import Operation
from headrace.runtime.planning import strands
from headrace.runtime.planning.ir import While, walk
from headrace.runtime.session.engines import Plan
from headrace.runtime.state.cells import Store
from headrace.runtime.state.run import POLL_SECONDS, Run

_OPTIONS = [
    ("grpc.enable_retries", 0),  # a step that is sent twice would update twice
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
]
_FIRST_NOTICE_SECONDS, _NOTICE_SECONDS = 2, 20
#: How long a run that seems to have timed out waits to hear whether a task was only compiling.
_ASKING_MS = 1000
#: How a task of `wire.FIRST_VERSION` ends its answer to a message that is not a pickle.
_FIRST_REFUSAL = "run the same version of Headrace?"


class DirectLink:
    """Nothing is copied, so a py_func shares its closure with the program."""

    def __init__(self, task: Task, config: Any) -> None:
        self._task, self._session = task, task.open(config)
        self.identity, self.store = task.identity, self._session.runtime.store
        self.close = weakref.finalize(self, task.close, self._session)

    def register(self, piece: Piece, run: Run) -> Plan:
        session = self._session
        plan = session.plan(piece)

        def call(arguments: list[Any], run: Run) -> list[Any]:
            session.check_not_ended()
            try:
                return run.part(session.runtime).execute(plan, arguments)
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
        self._headers.append((wire.VERSION_HEADER, wire.VERSION))
        self._lines: list[Line] = []
        #: The lines whose calls were cancelled, which the task may not have noticed yet.
        self._given_up: list[str] = []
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
            session, self.identity = self._decoded(outcome[0])
            self._headers.append((SESSION_HEADER, session))
            self._stream = stream  # the task keeps the session for as long as this lasts
            return None
        if outcome[0].code() is grpc.StatusCode.UNAVAILABLE:
            return str(outcome[0].details())
        raise self._translated(outcome[0])

    def register(self, piece: Piece, run: Run) -> Plan:
        packer, nodes, number = shipping.Packer(), [*walk(piece.block.nodes)], next(self._numbers)
        packed = packer.pack(piece, (node.op for node in nodes if not node.is_inert))
        ops, writes = packer.ops, any(node.writes_variables for node in nodes)
        may_last = any(strands.may_stall(node) or isinstance(node, While) for node in nodes)
        unused, self._unused[:] = self._unused[:], []
        self._request(["register", number, packed, packer.buffers, unused], run, ops)

        def call(arguments: list[Any], run: Run) -> list[Any]:
            if given_up := self._given_up[:]:  # or a dequeue there could take what this enqueues
                self._request(["abandon", given_up], run, {})
                self._given_up = [name for name in self._given_up if name not in given_up]
            if run.is_timed:
                run.compile_times |= {self._compile_time}
            if writes:
                run.signals.is_writing = True
            return self._request(["run", number, arguments, run.is_timed], run, ops, may_last)

        weakref.finalize(call, self._unused.append, number)
        return call

    def reset(self, containers: Sequence[str], run: Run) -> None:
        self._request(["reset", list(containers)], run, {})

    def _compile_time(self, seconds: float, run: Run) -> float:
        try:
            return self._request(["compile_time", seconds], Run(run.runtime, _ASKING_MS), {})
        except errors.OpError:
            return 0.0

    def _request(
        self, request: Any, run: Run, ops: dict[Any, Operation], may_last: bool = False
    ) -> Any:
        result = self._decoded(self._exchange(wire.parts_of(request), run, may_last))
        if type(result) is Failure:
            kind = errors.exception_type_from_error_code(result.code)
            raise kind.of(f"{result.message}\nFrom {self._name}.").attach(ops.get(result.op))
        return result

    def _decoded(self, reply: Any) -> Any:
        try:
            return wire.decode(reply)
        except records.Malformed as error:
            raise errors.DataLossError.of(f"{wire.malformed(error)}\nFrom {self._name}.") from None

    def _exchange(self, parts: wire.Parts, run: Run, may_last: bool) -> Any:
        run.stall()
        run.check_alive()
        try:
            line = self._free_line()
            reply = line.call_watching(parts, run) if may_last or run.is_timed else line.call(parts)
        except (grpc.RpcError, ValueError) as error:  # ValueError: the channel has been closed
            if run.runtime.closed or isinstance(error, ValueError):
                raise errors.CancelledError.of("Session has been closed.") from None
            raise self._translated(error) from None
        except errors.DeadlineExceededError as error:
            self._given_up.append(line.name)
            raise type(error).of(f"{error.message} It was waiting for {self._name}.") from None
        self._lines.append(line)
        self.calls, self.bytes = self.calls + 1, self.bytes + sum(map(len, parts)) + len(reply)
        return reply

    def _free_line(self) -> Line:
        try:
            return self._lines.pop()
        except IndexError:
            return Line(self._channel, tuple(self._headers))

    def _translated(self, error: Any) -> errors.OpError:
        code, details = error.code(), error.details() or ""
        if code is grpc.StatusCode.UNAUTHENTICATED:
            message = f"{self._name} has another cluster token. {security.mismatch_advice()}"
        elif code is grpc.StatusCode.ABORTED:
            message = (
                f"{self._name} no longer has this session: it has restarted, or lost touch with "
                "this process. Make a new session, and restore from a checkpoint if need be."
            )
        elif code is grpc.StatusCode.UNIMPLEMENTED:
            message = f"{self._name} is not a Headrace server. Start it with `headrace run`."
        elif details.endswith(_FIRST_REFUSAL):
            message = f"{self._name} refused the call: "
            message += wire.mismatch(wire.VERSION, wire.FIRST_VERSION)
        elif code in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED):
            message = f"{self._name} refused the call: {details}"
        else:
            return errors.UnavailableError.of(f"Lost {self._name}: {details}")
        return errors.exception_type_from_error_code(code.value[0]).of(message)


def _hang_up(channel: Any, lines: list[Line]) -> None:
    lines.clear()
    channel.close()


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
