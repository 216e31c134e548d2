"""A job on the daemon: its result, its units, and the ask/tell loop."""

from __future__ import annotations

import dataclasses
import io
import math
import re
import time
import urllib.parse
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from ._connection import Connection
from ._errors import Document, JobFailed, Refused, Unreachable
from ._evaluations import fetch_evaluation_frame, iterate_evaluations
from ._progress import ProgressBar
from ._waiting import wait_until_ended

if TYPE_CHECKING:
    import pandas

Array = npt.NDArray[np.float64]

MAX_BATCH_SIZE = 4096
BATCH_SECONDS = 1.0
CSV_HEADER = re.compile(rb'(?:[^"\n]|"[^"]*")*\n')  # a quoted output name may contain a newline


def _format_significant(number: float, digits: int) -> str:
    return f"{number:#.{min(max(digits, 1), 17)}g}".replace(".e", "e").rstrip(".")


@dataclasses.dataclass(frozen=True)
class Output:
    """One estimate. A value that cannot be computed is None; see the job's diagnostics."""

    name: str
    estimate: float | None
    mcse: float | None
    interval: tuple[float, float] | None
    details: Document = dataclasses.field(repr=False)

    @property
    def gradient(self) -> dict[str, Output]:
        """The derivatives of this mean, by the name of each element of the spec's `gradient`."""
        return {
            row["param"]: _make_output(f"d({self.name})/d({row['param']})", row)
            for row in self.details.get("gradient", [])
        }

    @property
    def quantiles(self) -> dict[float, Output]:
        """The quantiles, by probability."""
        return self._index_by_probability("quantiles", "quantile")

    @property
    def expected_shortfall(self) -> dict[float, Output]:
        """The means beyond the quantiles, by probability."""
        return self._index_by_probability("expected_shortfall", "expected_shortfall")

    def _index_by_probability(self, key: str, label: str) -> dict[float, Output]:
        return {
            row["p"]: _make_output(f"{label}({self.name}, {row['p']})", row)
            for row in self.details.get(key, [])
        }

    def __str__(self) -> str:
        if self.estimate is None or self.interval is None:
            return f"{self.name} = {self.estimate} (no interval)"
        half_width = (self.interval[1] - self.interval[0]) / 2
        if not half_width or not self.estimate:
            return f"{self.name} = {self.estimate} ± {half_width:.2g}"
        digits = 2 + math.floor(math.log10(abs(self.estimate))) - math.floor(math.log10(half_width))
        estimate = _format_significant(self.estimate, digits)
        return f"{self.name} = {estimate} ± {_format_significant(half_width, 2)}"


def _make_output(name: str, member: Document) -> Output:
    interval = tuple(member["interval"]) if member["interval"] else None
    return Output(name, member["estimate"], member.get("mcse"), interval, member)


def _read_outputs(documents: Sequence[Document]) -> dict[str, Output]:
    return {output["name"]: _make_output(output["name"], output) for output in documents}


def _select_output(outputs: Mapping[str, Output], name: str | None) -> Output:
    if name is None and len(outputs) != 1:
        raise ValueError(f"Name one of the outputs: {list(outputs)}.")
    return outputs[name or next(iter(outputs))]


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The outputs of one job minus those of another, which are `paired` or independent."""

    paired: bool
    outputs: dict[str, Output]

    def __str__(self) -> str:
        lines = ["Paired by unit" if self.paired else "Independent", *self.outputs.values()]
        return "\n".join(map(str, lines))

    def output(self, name: str | None = None) -> Output:
        """Returns the difference in the output `name`, or in the only output if `name` is None."""
        return _select_output(self.outputs, name)


@dataclasses.dataclass(frozen=True)
class Batch:
    """Leased evaluations: a row of `inputs` for each id."""

    ids: list[str]
    inputs: Array
    remaining: int


def _convert_to_table(values: Any, row_count: int, names: Sequence[str]) -> Array:
    """Converts a function's `values` to a row for each input and a column for each output."""
    if isinstance(values, Mapping):
        values = tuple(values[name] for name in names)
    if isinstance(values, tuple):
        values = np.ma.column_stack(values)
    if np.iscomplexobj(values):
        raise TypeError("The values are complex. Return the real and imaginary parts as outputs.")
    table: Array = np.ma.filled(np.ma.asarray(values, dtype=np.float64), np.nan)
    if table.shape not in [(row_count, len(names))] + [(row_count,)] * (len(names) == 1):
        raise ValueError(
            f"For {row_count} inputs and the outputs {list(names)}, the values must have shape "
            f"{(row_count, len(names))}, not {table.shape}. A tuple may hold an array for each "
            "output."
        )
    return table.reshape(row_count, len(names))


def _evaluate_batch(f: Callable[[Array], Any], inputs: Array, names: Sequence[str]) -> Array:
    # A transposed square table would pass the shape check, so `f` never has to return one.
    parts = np.vsplit(inputs, [1]) if len(inputs) == len(names) > 1 else [inputs]
    return np.vstack([_convert_to_table(f(part), len(part), names) for part in parts])


class Job:
    """A job on the daemon. `document` is as it was when last fetched."""

    def __init__(self, connection: Connection, document: Document) -> None:
        self._connection = connection
        self.document = document
        self.id: str = document["id"]
        self._path = f"/v1/jobs/{self.id}"

    def __repr__(self) -> str:
        lines = [f"Job {self.id}: {self.state}"]
        if self.state == "done":
            lines += map(str, self.outputs.values())
            lines += (diagnostic["message"] for diagnostic in self.result["diagnostics"])
        return "\n".join(lines)

    @property
    def state(self) -> str:
        return str(self.document["state"])

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    @property
    def result(self) -> Document:
        """The result document. Raises JobFailed unless the job is done."""
        result: Document | None = self.document["result"]
        if result is None:
            problem = {"code": self.state, "detail": f"Job {self.id} is {self.state}."}
            raise JobFailed(self.document["error"] or problem)
        return result

    @property
    def outputs(self) -> dict[str, Output]:
        return _read_outputs(self.result.get("outputs", []))

    def output(self, name: str | None = None) -> Output:
        """Returns the output `name`, or the only output if `name` is None."""
        return _select_output(self.outputs, name)

    def compare(self, other: Job | str) -> Comparison:
        """Estimates this job's outputs minus those of `other`, a job or its id."""
        other_id = urllib.parse.quote(other if isinstance(other, str) else other.id, safe="")
        reply = self._connection.request_json("GET", f"{self._path}/compare?with={other_id}")
        return Comparison(reply["paired"], _read_outputs(reply["outputs"]))

    def jacobian(self) -> Array:
        """Returns the gradients, with a row per output and a column per element of the params.

        Derived values have no row. Raises ValueError if the spec has no `gradient`.
        """
        rows = [row["gradient"] for row in self.result.get("outputs", []) if "gradient" in row]
        if not rows:
            raise ValueError("The result has no gradient. Name the params in `gradient`.")
        return np.array([[item["estimate"] for item in row] for row in rows], dtype=np.float64)

    @property
    def _output_names(self) -> list[str]:
        return self.document["protocol"].get("outputs") or ["value"]

    def refresh(self, wait: float = 0) -> Job:
        """Fetches the document, after waiting up to `wait` seconds for the job to end."""
        self.document = self._connection.request_json("GET", f"{self._path}?wait={wait:.3f}")
        return self

    def _update_bar(self, bar: ProgressBar) -> None:
        counts = self.document["progress"]
        bar.update(counts["evaluations_done"], counts["evaluations"], self.document["waiting"])

    def wait(self, timeout: float = math.inf, progress: bool | None = None) -> Job:
        """Returns when the job is done, or raises JobFailed. A TimeoutError does not cancel it."""
        wait_until_ended(self, timeout, progress)
        _ = self.result
        return self

    def cancel(self) -> Job:
        """Stops the job."""
        self.document = self._connection.request_json("POST", self._path + "/cancel")
        return self

    def delete(self) -> Job:
        """Deletes the job's units. Its protocol and result remain."""
        self.document = self._connection.request_json("DELETE", self._path)
        return self

    def purge(self) -> Job:
        """Deletes the job's units, model and params. Its hashes and result remain."""
        self.document = self._connection.request_json("DELETE", self._path + "?purge=true")
        return self

    def replay(self) -> Job:
        """Returns a new job with the same protocol."""
        path, key = self._path + "/replay", uuid.uuid4().hex
        return Job(
            self._connection, self._connection.request_json("POST", path, idempotency_key=key)
        )

    def _extract_unit_rows(self, csv: bytes) -> bytes:
        """Returns `csv` without its header. Raises Unreachable if the job has more units.

        HTTP framing is not sufficient: a proxy may forward a truncated body as a complete one.
        """
        header = CSV_HEADER.match(csv)
        rows = csv[header.end() :] if header else b""
        row_count = rows.count(b"\n")
        next_page = f"{self._path}/units?offset={row_count}&limit=1"
        if self._connection.request_json("GET", next_page)["units"]:
            raise Unreachable(f"The units of job {self.id} are truncated after {row_count} rows.")
        return rows

    def units(self, members: bool = False) -> Array:
        """Returns shape (units, outputs), or with `members` (pairs, 2, outputs).

        A failed value is NaN.
        """
        first_page = self._connection.request_json("GET", self._path + "/units?limit=1")["units"]
        if not first_page:
            return np.empty((0, 2, 0) if members else (0, 0))
        if members and "members" not in first_page[0]:
            raise ValueError("Only pairs have members.")
        width = len(first_page[0]["value"])
        columns = range(2 + width, 2 + 3 * width) if members else range(2, 2 + width)
        rows = self._connection.send_request(
            "GET", self._path + "/units?format=csv", self._extract_unit_rows
        )
        filled = io.BytesIO(re.sub(rb",(?=[,\r\n])", b",nan", rows))
        table = np.loadtxt(filled, delimiter=",", usecols=columns, ndmin=2)
        return table.reshape(-1, 2, width) if members else table

    def evaluations(self, pilot: int = 0) -> Iterator[Document]:
        """Yields the inputs and outputs of each evaluation of the job, or of its `pilot` from 1."""
        return iterate_evaluations(self._connection, self._path, pilot)

    def evaluations_dataframe(self, pilot: int = 0) -> pandas.DataFrame:
        """As `evaluations`, with a row for each and a column for each number. It needs pandas."""
        return fetch_evaluation_frame(self._connection, self._path, pilot)

    def ask(self, count: int = 1, lease_seconds: float = 3600) -> Batch:
        """Leases up to `count` inputs. The batch is empty if none is available."""
        request = {"count": count, "lease_seconds": lease_seconds}
        reply = self._connection.request_json("POST", self._path + "/ask", request)
        leased = reply["evaluations"]
        inputs = np.array([evaluation["input"] for evaluation in leased], dtype=np.float64)
        ids = [evaluation["id"] for evaluation in leased]
        return Batch(ids, inputs if leased else np.empty((0, 0)), reply["remaining"])

    def tell(self, batch: Batch, values: Any) -> int:
        """Submits `values` and returns the remaining count. NaN or infinity is a failure."""
        table = _convert_to_table(values, len(batch.ids), self._output_names)
        rows = table.tolist()
        for row, column in np.argwhere(~np.isfinite(table)):
            rows[row][column] = None
        results = [{"id": id, "values": row} for id, row in zip(batch.ids, rows)]
        reply = self._connection.request_json("POST", self._path + "/tell", {"results": results})
        return int(reply["remaining"])

    def _tell_unless_ended(self, batch: Batch, values: Any) -> None:
        try:
            self.tell(batch, values)
        except Refused as error:
            if error.code != "conflict" or self.refresh().state not in ("failed", "cancelled"):
                raise

    def evaluate(
        self,
        f: Callable[[Array], Any],
        *,
        batch_size: int | None = None,
        lease_seconds: float = 3600,
        progress: bool | None = None,
    ) -> Job:
        """Asks and tells until the job ends. Any number of processes may do so at once.

        `f` takes an array with a row for each input. Without `batch_size`, batches grow from one
        row until they take about a second.
        """
        count = batch_size or 1
        with ProgressBar(progress) as bar:
            while (batch := self.ask(count, lease_seconds)).remaining:
                if not batch.ids:  # other clients hold the remaining leases, which may expire
                    time.sleep(0.05)
                    self.refresh(0.5)._update_bar(bar)
                    continue
                start_time = time.monotonic()
                values = _evaluate_batch(f, batch.inputs, self._output_names)
                rate = len(batch.ids) / max(time.monotonic() - start_time, 1e-6)
                self._tell_unless_ended(batch, values)
                count = batch_size or max(
                    1, int(min(rate * BATCH_SECONDS, 8 * count, MAX_BATCH_SIZE))
                )
                if bar.is_visible:
                    self.refresh()._update_bar(bar)
        return self.wait(progress=progress)
