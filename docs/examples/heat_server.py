"""The heat equation with a random conductivity, as a UM-Bridge model on three meshes.

A rod with a uniform heat source and ends at temperature 0 starts at 0. The output is its mean
temperature at time 0.2, by explicit finite differences. ../multilevel.md uses it.
"""

import numpy as np
import numpy.typing as npt
import umbridge

CELL_COUNTS = {"coarse": 4, "medium": 12, "fine": 36}
MODE_COUNT = 6

Array = npt.NDArray[np.float64]


def solve_heat_equation(modes: Array, cell_count: int) -> Array:
    """Each row of `modes` has the log-conductivity's coefficients, which lie in [-1, 1]."""
    midpoints = (np.arange(cell_count) + 0.5) / cell_count
    orders = np.arange(1, MODE_COUNT + 1)[:, None]
    conductivity = np.exp(modes @ (0.35 / orders * np.cos(orders * np.pi * midpoints)))
    temperature = np.zeros((len(modes), cell_count + 1))
    for _ in range(cell_count**2):  # a time step of h^2 / 5 is stable
        flux = conductivity * (temperature[:, 1:] - temperature[:, :-1])
        temperature[:, 1:-1] += (flux[:, 1:] - flux[:, :-1] + cell_count**-2) / 5
    return np.asarray(temperature.sum(axis=1) / cell_count)


class HeatModel(umbridge.Model):  # type: ignore[misc]
    def get_input_sizes(self, config: object) -> list[int]:
        return [MODE_COUNT]

    def get_output_sizes(self, config: object) -> list[int]:
        return [1]

    def supports_evaluate(self) -> bool:
        return True

    def __call__(self, parameters: list[list[float]], config: object) -> list[list[float]]:
        return [solve_heat_equation(np.array(parameters), CELL_COUNTS[self.name]).tolist()]


if __name__ == "__main__":
    # It listens on every interface and has no authentication, so keep it behind a firewall.
    umbridge.serve_models([HeatModel(name) for name in CELL_COUNTS], port=4242)
