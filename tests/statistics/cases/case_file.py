"""Shared by the scripts that write case files for score_cases."""

import json
import pathlib
from collections.abc import Callable

from scipy.integrate import quad

# Each of these takes 4,096 evaluations.
IID = {"method": "iid", "budget": 4096}
PAIRS = {"method": "antithetic", "budget": 4096}
NETS = {"method": "rqmc", "points": 256}
LATTICE = NETS | {"design": "lattice"}


def integrate(function: Callable[[float], float], low: float, high: float) -> float:
    """Returns the integral of `function` from `low` to `high`, to a relative error of 1e-10."""
    return float(quad(function, low, high, epsabs=0, epsrel=1e-10, limit=500)[0])


def make_case(
    name: str, model: str, expected: float, fields: dict, path: list | None = None
) -> dict:
    """Returns a case in which a withheld interval counts as correct.

    `fields` are the spec's other members, and `path` leads from the result to the interval.
    """
    spec = {"model": model, **fields, "keep": "summaries"}
    case = {"name": name, "spec": spec, "expected": float(expected), "allow": ["withheld"]}
    return case | ({"path": path} if path else {})


def write_cases(file_name: str, cases: list[dict]) -> None:
    """Writes `cases`, one per line, to `file_name` in this directory."""
    lines = ",\n".join(json.dumps(case) for case in cases)
    pathlib.Path(__file__).with_name(file_name).write_text(f"[\n{lines}\n]\n")
