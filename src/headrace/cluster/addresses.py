"""Task addresses, and the tasks that this process serves."""

from __future__ import annotations

import errno
import os
import socket

from headrace.base import errors
from headrace.cluster.task import Task

_served: dict[tuple[str, int], Task] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_served.clear)


def parse(address: str) -> tuple[str, int]:
    host, colon, port = address.strip().removeprefix("grpc://").rpartition(":")
    if not (host and colon and port.isdecimal() and int(port) < 2**16):
        raise errors.InvalidArgumentError.of(
            f"Could not parse port for local server from {address!r}: an address is a host and a "
            "port, such as 'localhost:2222'."
        )
    return host.strip("[]"), int(port)


def join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _key(address: str) -> tuple[str, int]:
    host, port = parse(address)
    return "127.0.0.1" if host == "localhost" else host, port


def is_same(first: str, second: str) -> bool:
    return _key(first) == _key(second)


def served_here(address: str) -> Task | None:
    return _served.get(_key(address))


def announce(address: str, task: Task | None) -> None:
    """Sessions in this process now reach `task` directly. None withdraws it."""
    if task is None:
        _served.pop(_key(address), None)
    else:
        _served[_key(address)] = task


def check_free(address: str) -> None:
    """gRPC gives no reason for failing to listen, and settles for some of a name's addresses."""
    host, port = parse(address)
    reason, usable = "it has no address", False
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except socket.gaierror as error:
        found, reason = [], str(error.strerror)
    for family, kind, _, _, place in found:
        try:
            with socket.socket(family, kind) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind(place)
            usable = True
        except OSError as error:
            reason = str(error.strerror)
            if error.errno == errno.EADDRINUSE:
                raise errors.UnknownError.of(
                    f"Could not start gRPC server: port {port} on {host} is in use. End "
                    "what holds it, often a task of an earlier run, or choose another port."
                ) from None
    if not usable:
        raise errors.UnknownError.of(
            f"Could not start gRPC server on {address}: {reason}. A task listens only on its "
            "address in the cluster spec, which must be this machine's. Check the job and index."
        )
