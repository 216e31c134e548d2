"""Downloads a job's evaluations, as JSON documents or as a DataFrame."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ._connection import Connection
from ._errors import Document, Unreachable

if TYPE_CHECKING:
    import pandas


def _format_path(job_path: str, pilot: int) -> str:
    return f"{job_path}/evaluations?pilot={pilot:d}"


def iterate_evaluations(connection: Connection, job_path: str, pilot: int) -> Iterator[Document]:
    """Yields each evaluation of the job at `job_path`, fetching a page at a time."""
    offset = 0
    while offset is not None:
        path = f"{_format_path(job_path, pilot)}&offset={offset}&limit=10000"
        page = connection.request_json("GET", path)
        yield from page["evaluations"]
        offset = page["next"]


def _parse_frame(csv: bytes) -> pandas.DataFrame:
    import pandas  # an optional dependency

    # Before 3.1, pandas parses a double exactly only on request. Since then it always does.
    is_exact = tuple(map(int, pandas.__version__.split(".")[:2])) >= (3, 1)
    options: dict[str, Any] = {} if is_exact else {"float_precision": "round_trip"}
    frame: pandas.DataFrame = pandas.read_csv(io.BytesIO(csv), index_col=0, **options)
    values = frame.loc[:, "status":]
    return frame.astype(dict.fromkeys(values.select_dtypes("integer").columns, float))


def fetch_evaluation_frame(connection: Connection, job_path: str, pilot: int) -> pandas.DataFrame:
    """Returns the CSV export as a DataFrame, after verifying that the download is complete."""
    path = _format_path(job_path, pilot)

    def decode_csv(csv: bytes) -> pandas.DataFrame:
        # HTTP framing is not sufficient: a proxy may forward a truncated body as a complete one.
        if csv.endswith(b"\n"):
            frame = _parse_frame(csv)
            next_page = f"{path}&limit=1&offset={frame.index[-1] + 1 if len(frame) else 0}"
            if not connection.request_json("GET", next_page)["evaluations"]:
                return frame
        raise Unreachable(f"The evaluations of {job_path} are truncated.")

    return connection.send_request("GET", path + "&format=csv", decode_csv)
