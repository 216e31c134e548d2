"""The events that record the end of each job."""

from __future__ import annotations

import dataclasses
import urllib.parse
from collections.abc import Mapping

from ._connection import Connection


@dataclasses.dataclass(frozen=True)
class Event:
    """The end of the job with the id `job`, in `state`."""

    job: str
    state: str


@dataclasses.dataclass(frozen=True)
class EventPage:
    """Events in order. `next` is the cursor after them."""

    events: list[Event]
    next: str


def fetch_events(connection: Connection, parameters: Mapping[str, object]) -> EventPage:
    """Requests one page with the query `parameters`."""
    query = urllib.parse.urlencode(parameters, doseq=True, quote_via=urllib.parse.quote)
    page = connection.request_json("GET", "/v1/events?" + query)
    events = [Event(event["job"], event["state"]) for event in page["events"]]
    return EventPage(events, page["next"])
