"""The Client, which submits and finds jobs, and `estimate` for NumPy functions."""

from __future__ import annotations

import contextlib
import math
import os
import re
import urllib.parse
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Union

import numpy as np

from ._connection import Connection
from ._credential import Credential, normalize_url
from ._dataset import Dataset, convert_param, upload_dataset
from ._errors import Document, Error, JobFailed, Unreachable
from ._events import EventPage, fetch_events
from ._job import Array, Job
from ._sweep import Sweep, build_points

Inputs = Union[Mapping[str, str], Sequence[str], str]
Path = Union[str, "os.PathLike[str]"]

# `estimate` is its job's only client, and values are accepted after their lease expires. The lease
# therefore only determines how soon a batch whose reply was lost can be leased again.
ESTIMATE_LEASE_SECONDS = 1


def _get_setting(argument: Path | None, variable: str) -> str | None:
    return os.fspath(argument) if argument else os.environ.get(variable) or None


def _build_model(inputs: Mapping[str, str]) -> tuple[str, dict[str, tuple[int, ...]]]:
    """Returns a model whose value is the concatenated `inputs`, and the shape of each."""
    lines, items, shapes = [], [], {}
    for key, distribution in inputs.items():
        match = re.fullmatch(r"\s*(\w+)\s*(?:\[\s*(\d+)\s*(?:,\s*(\d+)\s*)?\])?\s*", key)
        if not match or not isinstance(distribution, str):
            raise ValueError(f'Write inputs as "x": "normal(0, 1)" or "x[3]": ..., not {key!r}.')
        name, shape = match[1], tuple(int(length) for length in match.groups()[1:] if length)
        shapes[name] = shape
        lines.append(f"{key} ~ {distribution}")
        items += [f"{name}{list(index) or ''}" for index in np.ndindex(*shape)]
    return "\n".join([*lines, f"[{', '.join(items)}]"]), shapes


def _split_columns(table: Array, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
    return {
        name: columns.reshape(len(table), *shape)
        for (name, shape), columns in zip(shapes.items(), np.hsplit(table, ends[:-1]))
    }


def _adapt_function(f: Callable[..., Any], inputs: Inputs) -> tuple[str, Callable[[Array], Any]]:
    """Returns the model, and `f` as a function of an array of the model's values."""
    if isinstance(inputs, str):
        return inputs, f
    if not isinstance(inputs, Mapping):
        return _build_model({f"x{i}": distribution for i, distribution in enumerate(inputs)})[0], f
    model, shapes = _build_model(inputs)
    return model, lambda table: f(**_split_columns(table, shapes))


class Client:
    """A client of one daemon. The defaults are $ESTIMAND_URL, _TOKEN and _CACERT.

    Once the daemon has answered, a failed request is retried for `patience` seconds.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        token_file: Path | None = None,
        cacert: Path | None = None,
        allow_http: bool = False,
        patience: float = 60,
    ) -> None:
        url = _get_setting(url, "ESTIMAND_URL")
        token = None if token_file else _get_setting(token, "ESTIMAND_TOKEN")
        if not url or not (token or token_file):
            raise ValueError("Pass `url` and `token`, or set ESTIMAND_URL and ESTIMAND_TOKEN.")
        url = normalize_url(url)
        token_path = os.path.abspath(token_file) if token_file else None
        credential = Credential(url, token_path, token=token)
        credential.load_token()  # reports an invalid token or an unreadable file now
        cacert = _get_setting(cacert, "ESTIMAND_CACERT")
        self._connection = Connection(url, credential, cacert, allow_http, patience)

    def __repr__(self) -> str:
        return f"Client({self._connection.url!r})"

    def _build_spec(self, spec: Mapping[str, Any] | None, fields: Mapping[str, Any]) -> Document:
        merged = {**(spec or {}), **fields}
        if isinstance(merged.get("seed"), (int, np.integer)):
            merged["seed"] = str(merged["seed"])  # a JSON number would lose bits
        if hasattr(merged.get("params"), "items"):
            merged["params"] = {
                name: convert_param(self._connection, name, value)
                for name, value in merged["params"].items()
            }
        return merged

    def _list_documents(self, collection: str, filters: Document) -> Iterator[Document]:
        while True:
            query = urllib.parse.urlencode(filters, doseq=True, quote_via=urllib.parse.quote)
            page = self._connection.request_json("GET", f"/v1/{collection}?{query}")
            yield from page[collection]
            if not page["next"]:
                return
            filters["cursor"] = page["next"]

    def _fetch_document(self, collection: str, id: str) -> Document:
        path = f"/v1/{collection}/{urllib.parse.quote(id, safe='')}"
        return self._connection.request_json("GET", path)

    def validate(self, spec: Mapping[str, Any] | None = None, /, **fields: Any) -> Document:
        """Checks a spec and returns its size and cost. It stores no job."""
        return self._connection.request_json("POST", "/v1/validate", self._build_spec(spec, fields))

    def submit(self, spec: Mapping[str, Any] | None = None, /, **fields: Any) -> Job:
        """Submits `spec`, overridden by `fields`. Values may be NumPy arrays and scalars.

        A param may also be a Series or a DataFrame. A large one is uploaded as a dataset.
        """
        body, key = self._build_spec(spec, fields), uuid.uuid4().hex
        return Job(self._connection, self._connection.request_json("POST", "/v1/jobs", body, key))

    def run(self, spec: Mapping[str, Any] | None = None, /, **fields: Any) -> Job:
        """Submits a job and waits for it, as Job.wait does."""
        return self.submit(spec, **fields).wait()

    def job(self, id: str) -> Job:
        """Fetches the job `id`."""
        return Job(self._connection, self._fetch_document("jobs", id))

    def jobs(self, **filters: str | Sequence[str]) -> Iterator[Job]:
        """Yields jobs, newest first. The filters are state, name, tag, owner, problem and sweep."""
        return (Job(self._connection, item) for item in self._list_documents("jobs", filters))

    def upload_dataset(self, source: Any, **options: str | int) -> Dataset:
        """Stores a DataFrame, a Series, a mapping of columns, a CSV file's path or CSV bytes.

        The options for a file are delimiter, decimal, header_row, first_row and last_row.
        """
        return upload_dataset(self._connection, source, options)

    def get_dataset(self, id: str) -> Dataset:
        """Fetches the description of the dataset `id`."""
        return Dataset(self._connection, self._fetch_document("datasets", id))

    def list_datasets(self, **filters: str) -> list[Dataset]:
        """Returns the datasets, newest first. The filter is owner."""
        documents = self._list_documents("datasets", filters)
        return [Dataset(self._connection, document) for document in documents]

    def submit_sweep(
        self,
        spec: Mapping[str, Any] | None = None,
        /,
        *,
        grid: Mapping[str, Any] | None = None,
        rows: Any = None,
        **fields: Any,
    ) -> Sweep:
        """Submits a spec, as `submit` does, at each point of a `grid` or of `rows`.

        `grid` maps params to their values. `rows` is a DataFrame, or a list of mappings.
        """
        body = {**build_points(grid, rows), "spec": self._build_spec(spec, fields)}
        document = self._connection.request_json("POST", "/v1/sweeps", body, uuid.uuid4().hex)
        return Sweep(self._connection, document)

    def run_sweep(self, spec: Mapping[str, Any] | None = None, /, **arguments: Any) -> Sweep:
        """Submits a sweep and waits for it, as Sweep.wait does."""
        return self.submit_sweep(spec, **arguments).wait()

    def get_sweep(self, id: str) -> Sweep:
        """Fetches the sweep `id`."""
        return Sweep(self._connection, self._fetch_document("sweeps", id))

    def list_sweeps(self, **filters: str) -> list[Sweep]:
        """Returns the sweeps, newest first. The filter is owner."""
        return [Sweep(self._connection, item) for item in self._list_documents("sweeps", filters)]

    def events(
        self, after: str = "0", wait: float = 0, **filters: str | int | Sequence[str]
    ) -> EventPage:
        """Returns the next ends of jobs after the cursor `after`, which may be "latest".

        If there is none, it waits up to `wait` seconds, 60 at most. The filters are as for `jobs`.
        """
        if after == "latest" and wait:  # a retry must not skip the events of its delay
            after = self.events(after).next
        return fetch_events(self._connection, {**filters, "after": after, "wait": wait})

    def estimate(
        self,
        f: Callable[..., Any],
        inputs: Inputs,
        *,
        method: str,
        batch_size: int | None = None,
        progress: bool | None = None,
        **fields: Any,
    ) -> Job:
        """Estimates the mean of `f`, which runs in this process. `fields` are those of a spec.

        With a mapping of names to distributions, `f` takes an array for each, by keyword. With a
        list of distributions, or a model that ends with a vector, it takes one array of rows.
        It returns a value for each row; for several `outputs`, a tuple or a dict of such arrays,
        or a column for each. If `f` raises, the job is cancelled.
        """
        model, function = _adapt_function(f, inputs)
        job = self.submit(fields, model=model, method=method, evaluator="client")
        try:
            return job.evaluate(
                function,
                batch_size=batch_size,
                lease_seconds=ESTIMATE_LEASE_SECONDS,
                progress=progress,
            )
        except BaseException as cause:
            if not isinstance(cause, (Unreachable, JobFailed)):
                with contextlib.suppress(Error):
                    job.cancel()
            raise


def estimate(f: Callable[..., Any], inputs: Inputs, *, method: str, **options: Any) -> Job:
    """Client.estimate, on the daemon of $ESTIMAND_URL."""
    return Client().estimate(f, inputs, method=method, **options)
