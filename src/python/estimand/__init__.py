"""A client for an Estimand daemon, which $ESTIMAND_URL and $ESTIMAND_TOKEN name by default.

>>> job = estimand.estimate(lambda x: x**2, {"x": "normal(0, 1)"}, method="rqmc", points=1024)
>>> job.output().interval
"""

from ._client import Client, estimate
from ._dataset import Dataset
from ._errors import Error, JobFailed, Refused, Unreachable
from ._events import Event, EventPage
from ._job import Batch, Comparison, Job, Output
from ._sweep import Sweep

__all__ = [
    "Batch",
    "Client",
    "Comparison",
    "Dataset",
    "Error",
    "Event",
    "EventPage",
    "Job",
    "JobFailed",
    "Output",
    "Refused",
    "Sweep",
    "Unreachable",
    "estimate",
]
