"""An API token that is absent from pickles, reprs and tracebacks."""

from __future__ import annotations

import os
import pathlib
import re
import urllib.parse
import uuid
import weakref
from multiprocessing.reduction import ForkingPickler
from typing import Any

from ._errors import Error

# The credentials of this process that hold a token, by key.
_LOADED: weakref.WeakValueDictionary[str, Credential] = weakref.WeakValueDictionary()


def normalize_url(url: str) -> str:
    """Returns `url` with a scheme, and without surrounding spaces or a trailing slash."""
    url = url.strip()
    return urllib.parse.urlsplit(url if "://" in url else "http://" + url).geturl().rstrip("/")


class Credential:
    """The token for the daemon at `url`, given directly or as the path `token_file`.

    Its pickle has the URL, the path and a random key, from which load_token finds the token again.
    Only multiprocessing's pickler, which writes to a pipe between processes, includes the token.
    """

    __slots__ = ("__weakref__", "_key", "_token", "_token_file", "_url")

    def __init__(
        self, url: str, token_file: str | None, key: str | None = None, token: str | None = None
    ) -> None:
        self._url, self._token_file = url, token_file
        self._key = key or uuid.uuid4().hex
        original = _LOADED.get(self._key)
        self._token: str | None = token or (original._token if original else None)
        if self._token:
            _LOADED.setdefault(self._key, self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Credential, (self._url, self._token_file, self._key)

    def _reduce_with_token(self) -> tuple[Any, ...]:
        return Credential, (self._url, self._token_file, self._key, self._token)

    def _find_token(self) -> str:
        if self._token_file:
            return pathlib.Path(self._token_file).read_text(encoding="utf-8-sig")
        # $ESTIMAND_TOKEN must not be sent to a daemon other than that of $ESTIMAND_URL.
        token = os.environ.get("ESTIMAND_TOKEN")
        if token and normalize_url(os.environ.get("ESTIMAND_URL") or self._url) == self._url:
            return token
        raise Error(
            f"A pickled Job or Client has no token. Set ESTIMAND_URL={self._url} and "
            "ESTIMAND_TOKEN in this process, or create the Client with token_file=."
        )

    def load_token(self) -> str:
        """Returns the token, which is read from the file or the environment if necessary."""
        self._token = (self._token or self._find_token()).strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise ValueError("The token is empty, or contains a space or a non-ASCII character.")
        return self._token


ForkingPickler.register(Credential, Credential._reduce_with_token)
