"""A progress bar with no dependencies."""

from __future__ import annotations

import shutil
import sys
import time

BAR_WIDTH = 24
REDRAW_SECONDS = 0.1


class ProgressBar:
    """One line on standard error. By default it shows only in a terminal or a notebook."""

    def __init__(self, is_visible: bool | None) -> None:
        is_interactive = "ipykernel" in sys.modules or (
            sys.stderr is not None and sys.stderr.isatty()
        )
        self.is_visible = is_interactive if is_visible is None else is_visible
        self._width = 0
        self._drawn_at = -REDRAW_SECONDS

    def update(
        self,
        done_count: int,
        total_count: int,
        wait_reason: str | None = None,
        unit: str = "evaluations",
    ) -> None:
        if not self.is_visible or time.monotonic() - self._drawn_at < REDRAW_SECONDS:
            return
        self._drawn_at = time.monotonic()
        bar = "#" * (BAR_WIDTH * done_count // max(total_count, 1))
        line = f"[{bar:{BAR_WIDTH}}] {done_count:,} of {total_count:,} {unit}"
        line = "".join(filter(str.isprintable, f"{line}  {wait_reason or ''}".rstrip()))
        self._draw_line(line[: shutil.get_terminal_size().columns - 1])

    def _draw_line(self, line: str) -> None:
        print("\r" + line.ljust(self._width), end="\r", file=sys.stderr, flush=True)
        self._width = len(line)

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            self._draw_line("")
