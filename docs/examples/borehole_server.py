"""The borehole as a UM-Bridge model. Run this, and then:

estimand serve --data ./data --simulator borehole=http://127.0.0.1:4242/forward
"""

import math

import umbridge


class Borehole(umbridge.Model):  # type: ignore[misc]
    def get_input_sizes(self, config: object) -> list[int]:
        return [8]

    def get_output_sizes(self, config: object) -> list[int]:
        return [1]

    def supports_evaluate(self) -> bool:
        return True

    def __call__(self, parameters: list[list[float]], config: object) -> list[list[float]]:
        rw, r, tu, hu, tl, hl, length, kw = parameters[0]
        log_ratio = math.log(r / rw)
        resistance = log_ratio * (1 + 2 * length * tu / (log_ratio * rw**2 * kw) + tu / tl)
        return [[2 * math.pi * tu * (hu - hl) / resistance]]


if __name__ == "__main__":
    # It listens on every interface and has no authentication, so keep it behind a firewall.
    umbridge.serve_models([Borehole("forward")], port=4242)
