"""A sweep on the daemon: one spec at many values of its params, and its table."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ._connection import Connection
from ._dataset import convert_to_numbers, is_pandas_object
from ._errors import Document, JobFailed, Unreachable
from ._progress import ProgressBar
from ._waiting import wait_until_ended

if TYPE_CHECKING:
    import pandas as pd

PAGE_POINT_COUNT = 10000
TEXT_COLUMN_COUNT = 4  # job, state, diagnostics and error, which follow the point and the params


def build_points(grid: Mapping[str, Any] | None, rows: Any) -> Document:
    """Returns the `grid` and `rows` members of a request. The daemon accepts exactly one."""
    if is_pandas_object(rows):
        names, columns = zip(*convert_to_numbers(rows, "`rows`"))
        rows = [dict(zip(names, row)) for row in zip(*(column.tolist() for column in columns))]
    return {
        "grid": grid and {name: _list_values(values) for name, values in grid.items()},
        "rows": None if rows is None else list(rows),
    }


def _list_values(values: Any) -> Any:
    if hasattr(values, "to_numpy"):
        return values.to_numpy()
    return list(values) if isinstance(values, (range, Iterator)) else values


def _convert_unless_text(column: pd.Series[Any]) -> pd.Series[Any]:
    """The column of a param that is not a number has JSON text."""
    try:
        return column.astype(float)
    except ValueError:
        return column


class Sweep:
    """A sweep on the daemon. `document` is as it was when last fetched."""

    def __init__(self, connection: Connection, document: Document) -> None:
        self._connection = connection
        self.document = document
        self.id: str = document["id"]
        self._path = f"/v1/sweeps/{self.id}"

    def __repr__(self) -> str:
        counts = self.document["progress"]
        failures = f", {counts['points_failed']:,} failed" if counts["points_failed"] else ""
        points = f"{counts['points_done']:,} of {counts['points']:,} points"
        return f"Sweep {self.id}: {self.state}, {points}{failures}"

    @property
    def state(self) -> str:
        return str(self.document["state"])

    @property
    def ended(self) -> bool:
        return self.state != "running"

    def refresh(self, wait: float = 0) -> Sweep:
        """Fetches the document, after waiting up to `wait` seconds for the sweep to end."""
        self.document = self._connection.request_json("GET", f"{self._path}?wait={wait:.3f}")
        return self

    def _update_bar(self, bar: ProgressBar) -> None:
        counts = self.document["progress"]
        ended_count = counts["points_done"] + counts["points_failed"]
        bar.update(ended_count, counts["points"], self.document["waiting"], "points")

    def wait(self, timeout: float = math.inf, progress: bool | None = None) -> Sweep:
        """Returns when the sweep is done, which some points may not be. Raises JobFailed if it is
        cancelled, or if every point has failed. A TimeoutError does not cancel it."""
        wait_until_ended(self, timeout, progress)
        if self.state != "done":
            problem = {"code": self.state, "detail": f"Sweep {self.id} is {self.state}."}
            first_error = next(self.iterate_rows())["error"] if self.state == "failed" else None
            raise JobFailed(first_error or problem)
        return self

    def cancel(self) -> Sweep:
        """Cancels the unfinished jobs, and starts no more. Finished points keep their results."""
        self.document = self._connection.request_json("POST", self._path + "/cancel")
        return self

    def delete(self) -> Sweep:
        """Cancels the sweep, and deletes the units of its jobs. The table remains."""
        self.document = self._connection.request_json("DELETE", self._path)
        return self

    def purge(self) -> Sweep:
        """As `delete`, and erases the model and all params."""
        self.document = self._connection.request_json("DELETE", self._path + "?purge=true")
        return self

    def iterate_rows(self) -> Iterator[Document]:
        """Yields each point's `params`, `job`, `state`, `outputs`, `diagnostics` and `error`."""
        offset = 0
        while offset is not None:
            path = f"{self._path}/results?offset={offset}&limit={PAGE_POINT_COUNT}"
            page = self._connection.request_json("GET", path)
            yield from page["rows"]
            offset = page["next"]

    def _parse_table(self, content: bytes) -> pd.DataFrame:
        import pandas as pd  # it is optional

        # The default parser of numbers rounds incorrectly before pandas 3.1.
        table = pd.read_csv(
            io.BytesIO(content), dtype=object, keep_default_na=False, na_values=[""]
        )
        if len(table) != self.document["progress"]["points"] or not content.endswith(b"\n"):
            raise Unreachable(f"The table of sweep {self.id} is truncated at {len(table)} rows.")
        first_text_column = 1 + len(self.document["swept_params"])
        text_columns = table.columns[first_text_column:][:TEXT_COLUMN_COUNT]
        columns = {
            name: column if name in text_columns else _convert_unless_text(column)
            for name, column in table.iloc[:, 1:].items()
        }
        return pd.DataFrame(columns).rename_axis("point")

    def to_dataframe(self, progress: bool | None = None) -> pd.DataFrame:
        """Waits for the sweep to end, and returns its table with a row for each point."""
        wait_until_ended(self, math.inf, progress)
        path = self._path + "/results?format=csv"
        return self._connection.send_request("GET", path, self._parse_table)
