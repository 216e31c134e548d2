"""The mean flow of water through a borehole, in m³ a year, from a NumPy function.

It needs $ESTIMAND_URL and $ESTIMAND_TOKEN.
"""

import estimand
import numpy as np
import numpy.typing as npt

INPUTS = [
    "normal(0.1, 0.0161812)",  # radius of the borehole
    "lognormal(7.71, 1.0056)",  # radius of influence
    "uniform(63070, 115600)",  # transmissivity of the upper aquifer
    "uniform(990, 1110)",  # its head
    "uniform(63.1, 116)",  # transmissivity of the lower aquifer
    "uniform(700, 820)",  # its head
    "uniform(1120, 1680)",  # length of the borehole
    "uniform(9855, 12045)",  # its hydraulic conductivity
]


def compute_flow(x: npt.NDArray[np.float64]) -> npt.NDArray[np.float64]:
    rw, r, tu, hu, tl, hl, length, kw = x.T
    log_ratio = np.log(r / rw)
    resistance = log_ratio * (1 + 2 * length * tu / (log_ratio * rw**2 * kw) + tu / tl)
    return np.asarray(2 * np.pi * tu * (hu - hl) / resistance)


if __name__ == "__main__":
    print(estimand.estimate(compute_flow, INPUTS, method="rqmc", points=1024, seed=1).output())
