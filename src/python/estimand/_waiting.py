"""Long polls for a job or a sweep."""

from __future__ import annotations

import time
from typing import Protocol

from ._progress import ProgressBar

MIN_POLL_SECONDS = 0.25
MAX_POLL_SECONDS = 30


class Pollable(Protocol):
    id: str

    @property
    def state(self) -> str: ...

    @property
    def ended(self) -> bool: ...

    def refresh(self, wait: float = 0) -> Pollable: ...

    def _update_bar(self, bar: ProgressBar) -> None: ...


def wait_until_ended(resource: Pollable, timeout: float, progress: bool | None) -> None:
    """Refreshes `resource` until it has ended. Raises TimeoutError after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    with ProgressBar(progress) as bar:
        while not resource.ended:
            start_time = time.monotonic()
            resource._update_bar(bar)
            poll_seconds = MIN_POLL_SECONDS if bar.is_visible else MAX_POLL_SECONDS
            if resource.refresh(min(poll_seconds, max(deadline - start_time, 0))).ended:
                return
            if time.monotonic() >= deadline:
                kind = type(resource).__name__
                raise TimeoutError(f"{kind} {resource.id} is still {resource.state}.")
            # A daemon at its limit of long polls replies immediately.
            time.sleep(max(start_time + MIN_POLL_SECONDS - time.monotonic(), 0))
