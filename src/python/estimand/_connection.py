"""HTTP to one daemon. It uses no proxy and follows no redirect, so the token goes nowhere else."""

from __future__ import annotations

import contextlib
import dataclasses
import http.client
import ipaddress
import json
import os
import ssl
import threading
import time
import urllib.parse
import weakref
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from ._credential import Credential
from ._errors import Document, Refused, Unreachable

SOCKET_TIMEOUT_SECONDS = 120
MAX_RETRY_DELAY_SECONDS = 2
RETRYABLE_STATUSES = (502, 503, 504, 507)

Decoded = TypeVar("Decoded")


@dataclasses.dataclass(frozen=True)
class StreamedBody:
    """A request's body that is not JSON, and is generated again for each attempt."""

    generate_blocks: Callable[[], Iterable[bytes]]
    size: int | None


def _convert_numpy_value(value: object) -> Any:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")


_ENCODER = json.JSONEncoder(default=_convert_numpy_value, separators=(",", ":"))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _parse_problem(status: int, body: bytes) -> Document:
    try:
        problem = json.loads(body)
    except ValueError:
        problem = None
    if isinstance(problem, dict) and "code" in problem and "detail" in problem:
        return {**problem, "status": status}
    detail = f"The reply, with status {status}, is not an Estimand error document. Check the URL."
    return {"code": "unexpected_reply", "status": status, "detail": detail}


class _ThreadConnection:
    """One thread's HTTP connection, which is closed when the thread or the client is finalized."""

    def __init__(self, connection: http.client.HTTPConnection) -> None:
        self.connection, self.pid = connection, os.getpid()
        weakref.finalize(self, connection.close)


class Connection:
    """Sends requests from any thread or process, each over its own socket."""

    def __init__(
        self,
        url: str,
        credential: Credential,
        cacert: str | None,
        allow_http: bool,
        retry_timeout_seconds: float,
    ) -> None:
        address = urllib.parse.urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname or address.username:
            raise ValueError("`url` must have the form https://HOST:PORT, with no user name.")
        if address.scheme == "http" and not (allow_http or _is_loopback(address.hostname)):
            raise ValueError(
                f"{url} would send the token in the clear. Use https://, or pass "
                "allow_http=True on a trusted network."
            )
        self.url, self._address, self._credential = url, address, credential
        self._cacert, self._retry_timeout_seconds = cacert, retry_timeout_seconds
        self._thread_state = threading.local()
        self._has_answered = False

    def __getstate__(self) -> Document:
        return {**vars(self), "_thread_state": None}

    def __setstate__(self, state: Document) -> None:
        vars(self).update(state, _thread_state=threading.local())

    def _create_http_connection(self) -> http.client.HTTPConnection:
        if self._address.scheme == "http":
            return http.client.HTTPConnection(self._address.netloc, timeout=SOCKET_TIMEOUT_SECONDS)
        context = ssl.create_default_context(cafile=self._cacert)
        return http.client.HTTPSConnection(
            self._address.netloc, timeout=SOCKET_TIMEOUT_SECONDS, context=context
        )

    def _get_http_connection(self) -> http.client.HTTPConnection:
        current: _ThreadConnection | None = getattr(self._thread_state, "current", None)
        if current is None or current.pid != os.getpid():
            current = self._thread_state.current = _ThreadConnection(self._create_http_connection())
        return current.connection

    def _send_once(
        self, method: str, path: str, body: bytes | StreamedBody | None, key: str | None
    ) -> bytes:
        connection = self._get_http_connection()
        headers = {"Idempotency-Key": key} if key else {}
        headers["Authorization"] = f"Bearer {self._credential.load_token()}"
        if isinstance(body, StreamedBody) and body.size is not None:
            headers["Content-Length"] = str(body.size)
        try:
            if isinstance(body, StreamedBody):
                # The daemon replies to a body that is too large, and closes, before it is sent.
                with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                    blocks = body.generate_blocks()
                    connection.request(method, self._address.path + path, blocks, headers)
            else:
                connection.request(method, self._address.path + path, body, headers)
            response = connection.getresponse()
            content = response.read()  # raises IncompleteRead if the framing shows a truncation
        except BaseException as cause:
            connection.close()  # even after Ctrl-C, or the next request would read this response
            if isinstance(cause, (OSError, http.client.HTTPException)):
                raise Unreachable(f"The request to {self.url} failed: {cause!r}") from cause
            raise
        self._has_answered = True
        if response.status // 100 != 2:
            raise Refused(_parse_problem(response.status, content))
        return content

    def _is_retryable(self, error: Unreachable | Refused) -> bool:
        if isinstance(error, Refused):
            return error.problem["status"] in RETRYABLE_STATUSES
        return self._has_answered

    def send_request(
        self,
        method: str,
        path: str,
        decode: Callable[[bytes], Decoded],
        body: object = None,
        idempotency_key: str | None = None,
    ) -> Decoded:
        """Returns `decode(response_body)`, and retries across a restart of the daemon.

        Every request must be idempotent. `decode` raises Unreachable for a truncated body.
        """
        content = (
            body
            if body is None or isinstance(body, StreamedBody)
            else _ENCODER.encode(body).encode()
        )
        deadline, delay = None, 0.0
        while True:
            try:
                return decode(self._send_once(method, path, content, idempotency_key))
            except (Unreachable, Refused) as error:
                deadline = deadline or time.monotonic() + self._retry_timeout_seconds
                # The first retry ignores the timeout: the daemon may have closed an idle socket.
                if not self._is_retryable(error) or (delay and time.monotonic() > deadline):
                    raise
            time.sleep(delay)
            delay = min(2 * delay + 0.02, MAX_RETRY_DELAY_SECONDS)

    def _decode_json(self, content: bytes) -> Document:
        try:
            document: Document = json.loads(content)
        except ValueError as cause:
            raise Unreachable(f"The reply from {self.url} is truncated, or not JSON.") from cause
        return document

    def request_json(
        self, method: str, path: str, body: object = None, idempotency_key: str | None = None
    ) -> Document:
        """As send_request, for a reply that is a JSON object."""
        return self.send_request(method, path, self._decode_json, body, idempotency_key)
