"""Who may connect: the cluster's token, and TLS."""

from __future__ import annotations

import contextlib
import hashlib
import os
import secrets
import tempfile
from pathlib import Path

import grpc
import platformdirs

from headrace.base import errors

TOKEN_VARIABLE = "HEADRACE_TOKEN"
TOKEN_HEADER = "headrace-token"
_CERTIFICATE, _KEY, _AUTHORITY = "HEADRACE_TLS_CERT", "HEADRACE_TLS_KEY", "HEADRACE_TLS_CA"


def token_file() -> Path:
    return platformdirs.user_config_path("headrace") / "token"


def token_digest() -> str:
    """What a call carries. Hashing gives any token a length and an alphabet that gRPC takes."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or _own_token()
    return hashlib.sha256(os.fsencode(token)).hexdigest()


def _own_token() -> str:
    path = token_file()
    try:
        if not path.exists():
            _create(path)
        is_exposed = os.name == "posix" and path.stat().st_mode & 0o077
        token = path.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise errors.PermissionDeniedError.of(
            f"Cannot keep the cluster token in {path}: {error.strerror}. Set {TOKEN_VARIABLE} to "
            "the same secret for every task instead."
        ) from None
    if is_exposed or not token:
        raise errors.PermissionDeniedError.of(
            f"The cluster token in {path} {'can be read by other users' if token else 'is empty'}. "
            "Delete the file, and a new one will be made."
        )
    return token


def _create(path: Path) -> None:
    """Tasks that start together must all end up with the same, whole, file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(secrets.token_hex(32) + "\n")
        draft.flush()
        with contextlib.suppress(FileExistsError):
            os.link(draft.name, path)


def mismatch_advice() -> str:
    own = TOKEN_VARIABLE if os.environ.get(TOKEN_VARIABLE, "").strip() else token_file()
    return (
        f"This process took its token from {own}. Set {TOKEN_VARIABLE} to the same secret for "
        "every task and client, or start them all with `headrace launch`."
    )


def _pem(variable: str) -> bytes | None:
    path = os.environ.get(variable)
    try:
        return Path(path).read_bytes() if path else None
    except OSError as error:
        raise errors.InvalidArgumentError.of(
            f"{variable} names {path}, which cannot be read: {error.strerror}."
        ) from None


def uses_tls() -> bool:
    return any(map(os.environ.get, (_CERTIFICATE, _KEY, _AUTHORITY)))


def server_credentials() -> grpc.ServerCredentials:
    key, certificate = _pem(_KEY), _pem(_CERTIFICATE)
    if not key or not certificate:
        raise errors.InvalidArgumentError.of(f"A server with TLS needs {_CERTIFICATE} and {_KEY}.")
    return grpc.ssl_server_credentials([(key, certificate)])


def channel_credentials() -> grpc.ChannelCredentials:
    """Trusts the given authority, or else the cluster's own certificate."""
    return grpc.ssl_channel_credentials(_pem(_AUTHORITY) or _pem(_CERTIFICATE))
