"""The exceptions of this package."""

from __future__ import annotations

from typing import Any

Document = dict[str, Any]


class Error(Exception):
    """The base class of this package's exceptions."""


class Unreachable(Error):
    """The daemon did not answer, or its reply was truncated."""


class _ProblemError(Error):
    def __init__(self, problem: Document) -> None:
        super().__init__(problem)
        self.problem = problem
        self.code: str = problem["code"]

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.problem["detail"], self.problem.get("excerpt")]))


class Refused(_ProblemError):
    """The daemon rejected a request. `problem` is its reply, and `code` the error code."""


class JobFailed(_ProblemError):
    """The job failed or was cancelled. `problem` is its `error`."""
