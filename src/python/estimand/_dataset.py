"""Datasets: tables that are uploaded once, and whose columns are params. pandas is optional."""

from __future__ import annotations

import csv
import io
import os
import urllib.parse
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ._connection import Connection, StreamedBody
from ._errors import Document

FILE_BLOCK_BYTES = 1 << 20
BLOCK_CELL_COUNT = 1 << 16

# A larger Series or DataFrame in `params` is uploaded, so that the job's document stays small.
MAX_INLINE_VALUE_COUNT = 1000

Columns = list[tuple[str, np.ndarray[Any, Any]]]


class Dataset:
    """A stored table. `dataset["a"]` is a vector param, and `dataset[["a", "b"]]` a matrix."""

    def __init__(self, connection: Connection, document: Document) -> None:
        self._connection = connection
        self.document = document
        self.id: str = document["id"]
        self.row_count: int = document["row_count"]
        self.columns: list[str] = document["columns"]

    def __repr__(self) -> str:
        return f"Dataset {self.id}: {self.row_count:,} rows of {self.columns}"

    def __getitem__(self, key: str | Sequence[str]) -> Document:
        names = [key] if isinstance(key, str) else list(key)
        for name in names:
            if name not in self.columns:
                raise KeyError(f"The dataset has no column {name!r}. It has {self.columns}.")
        if isinstance(key, str):
            return {"dataset": self.id, "column": key}
        return {"dataset": self.id, "columns": names}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the values to `path` as CSV, which `estimand replay --dataset` reads."""
        route = f"/v1/datasets/{self.id}?format=csv"
        content = self._connection.send_request("GET", route, bytes)
        with open(path, "wb") as file:
            file.write(content)

    def delete(self) -> None:
        """Removes the dataset from your quota. Raises Refused if an unfinished job needs it."""
        self._connection.request_json("DELETE", f"/v1/datasets/{self.id}")


def is_pandas_object(value: object) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "to_numpy")


def _convert_column(values: Any) -> np.ndarray[Any, Any]:
    """Returns numbers and booleans as doubles, with NaN for a missing one; others unchanged."""
    if is_pandas_object(values) and values.dtype.kind in "biuf":
        return np.asarray(values.to_numpy(dtype=np.float64, na_value=np.nan))
    array = np.asanyarray(values)
    if array.dtype.kind in "biuf":
        return np.asarray(np.ma.filled(array.astype(np.float64), np.nan))
    column: np.ndarray[Any, Any] = array.astype(str if array.dtype.kind in "mM" else object)
    return column


def split_table(table: Any) -> Columns:
    """Returns the columns of a DataFrame, a Series or a mapping, without any index."""
    if is_pandas_object(table) and table.ndim == 1:
        table = {"value" if table.name is None else table.name: table}
    columns = [(str(name), _convert_column(values)) for name, values in table.items()]
    if not columns or any(values.shape != (columns[0][1].size,) for _, values in columns):
        raise ValueError("A table needs one or more columns, which are vectors of one length.")
    return columns


def _quote_cell(cell: object) -> str:
    return '"' + (str(cell).strip() or "NaN").replace('"', '""') + '"'


def _format_header(columns: Columns) -> bytes:
    header = io.StringIO()
    csv.writer(header, quoting=csv.QUOTE_ALL).writerow(name for name, _ in columns)
    return header.getvalue().encode()


def _generate_binary(columns: Columns) -> Iterator[bytes]:
    """Yields the header and then rows of doubles, which is ten times faster than formatting."""
    yield _format_header(columns)
    step = max(BLOCK_CELL_COUNT // len(columns), 1)
    for start in range(0, columns[0][1].size, step):
        block = np.column_stack([values[start:][:step] for _, values in columns])
        yield block.astype("<f8", copy=False).tobytes()


def _generate_csv(columns: Columns) -> Iterator[bytes]:
    """Yields CSV in which each double has its exact value, and no row is empty."""
    yield _format_header(columns)
    step = max(BLOCK_CELL_COUNT // len(columns), 1)
    for start in range(0, columns[0][1].size, step):
        cells = [
            map(repr if values.dtype.kind == "f" else _quote_cell, values[start:][:step].tolist())
            for _, values in columns
        ]
        yield ("\n".join(map(",".join, zip(*cells))) + "\n").encode()


def _read_blocks(path: str | os.PathLike[str]) -> Iterator[bytes]:
    with open(path, "rb") as file:
        yield from iter(lambda: file.read(FILE_BLOCK_BYTES), b"")


def upload_dataset(connection: Connection, source: Any, options: Mapping[str, Any]) -> Dataset:
    if isinstance(source, (str, os.PathLike)):
        with open(source, "rb") as file:  # so that an unreadable file is not a network error
            size = os.fstat(file.fileno()).st_size
        body = StreamedBody(lambda: _read_blocks(source), size or None)
    elif isinstance(source, bytes):
        body = StreamedBody(lambda: [source], len(source))
    elif is_pandas_object(source) or isinstance(source, Mapping):
        columns = split_table(source)
        if not options and all(
            name.strip() and values.dtype.kind == "f" for name, values in columns
        ):
            header_bytes = len(_format_header(columns))
            size = header_bytes + sum(values.nbytes for _, values in columns)
            body = StreamedBody(lambda: _generate_binary(columns), size)
            options = {"header_bytes": header_bytes}
        else:
            body = StreamedBody(lambda: _generate_csv(columns), None)
            options = {"delimiter": "comma", "decimal": "point", "header_row": 1, **options}
    else:
        raise TypeError(
            "A dataset is a DataFrame, a Series, a mapping of columns, a path or CSV bytes, not "
            f"a {type(source).__name__}."
        )
    query = urllib.parse.urlencode(options, quote_via=urllib.parse.quote)
    return Dataset(connection, connection.request_json("POST", "/v1/datasets?" + query, body))


def _is_finite_number(cell: Any) -> bool:
    try:
        return not isinstance(cell, str) and bool(np.isfinite(float(cell)))
    except (TypeError, ValueError):
        return False


def convert_to_numbers(table: Any, description: str) -> Columns:
    """As split_table, for a pandas object of finite numbers. Raises ValueError for another cell."""
    columns = split_table(table)
    for name, values in columns:
        is_number = values.dtype.kind == "f"
        is_valid = np.isfinite(values) if is_number else list(map(_is_finite_number, values))
        if not np.all(is_valid):
            row = int(np.argmin(is_valid))
            raise ValueError(
                f"In {description}, the column {name!r} has {values[row]} at the index "
                f"{table.index[row]}, which is not a finite number."
            )
    return [(name, values.astype(np.float64)) for name, values in columns]


def convert_param(connection: Connection, name: str, value: Any) -> Any:
    """Returns a Series as a vector and a DataFrame as a matrix, inline or in a dataset."""
    if not is_pandas_object(value):
        return value
    columns = convert_to_numbers(value, f"the param {name!r}")
    if value.size <= MAX_INLINE_VALUE_COUNT:
        matrix = np.column_stack([values for _, values in columns])
        return matrix if value.ndim == 2 else matrix[:, 0]
    names = {column_name for column_name, _ in columns}
    if len(names) < len(columns):
        raise ValueError(f"The columns of the param {name!r} must have distinct names.")
    dataset = upload_dataset(connection, dict(columns), {})
    return dataset[dataset.columns if value.ndim == 2 else dataset.columns[0]]
