"""The expected value of each example, from a closed form, quadrature or a NumPy simulation.

Each function takes the example's params, and maps an output to its value and that value's error.
"""

import functools

import numpy as np
from scipy import integrate, interpolate, special, stats


def make_exact_reference(value):
    return value, 1e-9 * abs(value)


def average_over_nets(function, dimension, points=4096, replicates=16):
    """Averages a function of the unit cube, whose argument has a row for each coordinate."""
    nets = (stats.qmc.Sobol(dimension, rng=seed).random(points).T for seed in range(replicates))
    means = [{name: x.mean() for name, x in function(u + 2.0**-31).items()} for u in nets]
    columns = {name: [mean[name] for mean in means] for name in means[0]}
    return {name: (np.mean(column), stats.sem(column)) for name, column in columns.items()}


def make_normal_grid(dimension, size=48):
    """Gauss-Hermite nodes, a row for each coordinate, and their weights."""
    nodes, weights = special.roots_hermitenorm(size)
    index = np.indices([size] * dimension).reshape(dimension, -1)
    return nodes[index], (weights / weights.sum())[index].prod(axis=0)


def make_lognormal(mean, sd):
    ratio = 1 + (sd / mean) ** 2
    return stats.lognorm(np.sqrt(np.log(ratio)), scale=mean / np.sqrt(ratio))


def map_normal_score(distribution, z):
    return np.where(z < 0, distribution.ppf(special.ndtr(z)), distribution.isf(special.ndtr(-z)))


def compute_first_integral():
    return {"value": make_exact_reference(1 / 3)}


def price_geometric_asian(S0, K, r, sigma):
    t = np.arange(1, 65) / 64
    mean = np.log(S0) + (r - sigma**2 / 2) * t.mean()
    sd = sigma * np.sqrt(np.minimum.outer(t, t).mean())
    d = (mean - np.log(K)) / sd
    return np.exp(-r) * (np.exp(mean + sd**2 / 2) * special.ndtr(d + sd) - K * special.ndtr(d))


@functools.cache
def compute_asian(S0, K, r, sigma):
    t = np.arange(1, 65) / 64
    variances, vectors = np.linalg.eigh(np.minimum.outer(t, t))
    factor = (vectors * np.sqrt(variances))[:, ::-1]

    def compute_price_difference(u):
        log_S = np.log(S0) + (r - sigma**2 / 2) * t[:, None] + sigma * factor @ special.ndtri(u)
        arithmetic, geometric = np.exp(log_S).mean(axis=0), np.exp(log_S.mean(axis=0))
        return {"gap": np.exp(-r) * (np.maximum(arithmetic, K) - np.maximum(geometric, K))}

    mean, error = average_over_nets(compute_price_difference, 64)["gap"]
    return {"value": (price_geometric_asian(S0, K, r, sigma) + mean, error)}


def compute_asian_control(**params):
    return {
        "arithmetic": compute_asian(**params)["value"],
        "geometric": make_exact_reference(price_geometric_asian(**params)),
    }


def compute_heston(S0, K, r, v0, kappa, theta, xi, rho, bump):
    """Given the variance's path, the Euler scheme's price is Black and Scholes's."""

    def compute_prices(u):
        v, total, stochastic_integral = v0, 0, 0
        for dB in special.ndtri(u) / np.sqrt(len(u)):
            variance = np.maximum(v, 0)
            total = total + variance / len(u)
            stochastic_integral = stochastic_integral + np.sqrt(variance) * dB
            v = v + kappa * (theta - variance) / len(u) + xi * np.sqrt(variance) * dB
        sd = np.sqrt((1 - rho**2) * total)

        def price_call(spot):
            forward = spot * np.exp(r + rho * stochastic_integral - rho**2 * total / 2)
            d = np.log(forward / K) / sd - sd / 2
            return np.exp(-r) * (forward * special.ndtr(d + sd) - K * special.ndtr(d))

        return {
            "price": price_call(S0),
            "delta": (price_call(S0 + bump) - price_call(S0 - bump)) / (2 * bump),
        }

    return average_over_nets(compute_prices, 32)


def compute_local_volatility(S0, K, r, times, spots, volatility):
    """Backward induction on a grid of log spots. The last step has a closed form."""
    step_count, spacing = 50, 0.002
    dt = 1 / step_count
    log_spot = np.log(S0) + spacing * np.arange(-1250, 1251)
    surface = interpolate.RegularGridInterpolator((times, spots), np.array(volatility))
    clipped_spot = np.clip(np.exp(log_spot), spots[0], spots[-1])

    def compute_step_moments(step):
        sigma = surface((step * dt, clipped_spot))
        return log_spot + (r - sigma**2 / 2) * dt, sigma * np.sqrt(dt)

    mean, sd = compute_step_moments(step_count - 1)
    d = (mean - np.log(K)) / sd
    value = np.exp(mean + sd**2 / 2) * special.ndtr(d + sd) - K * special.ndtr(d)
    neighbours = np.arange(len(log_spot))[:, None] + np.arange(-200, 201)
    for step in reversed(range(step_count - 1)):
        mean, sd = compute_step_moments(step)
        score = (log_spot[0] + spacing * neighbours - mean[:, None]) / sd[:, None]
        weights = np.exp(-(score**2) / 2)
        value = (weights * value.take(neighbours, mode="clip")).sum(axis=1) / weights.sum(axis=1)
    return {"price": (np.exp(-r) * value[len(value) // 2], 1e-4)}


def compute_first_passage(shape, scale, limit, warranty_days):
    """Wear only grows, so the part survives day k if a gamma(k shape) total is below the limit."""
    survival = stats.gamma.cdf(limit, shape * np.arange(1, 1000), scale=scale)
    return {
        "lifetime": make_exact_reference(1 + survival.sum()),
        "warranty_claim": make_exact_reference(1 - survival[warranty_days - 1]),
    }


def compute_compound_claims(frequency, mu, sigma, deductible, limit, retention):
    """The total's characteristic function is exp(frequency (phi - 1)), for payments on a grid."""
    spacing = 0.01
    amounts = spacing * np.arange(2**18)
    cdf = stats.lognorm.cdf(deductible + amounts + spacing / 2, sigma, scale=np.exp(mu))
    payment = np.diff(np.where(amounts + spacing / 2 < limit, cdf, 1), prepend=0)
    total = np.fft.irfft(np.exp(frequency * (np.fft.rfft(payment) - 1)))
    return {
        "total": (total @ amounts, 1e-4),
        "stop_loss": (total @ np.maximum(amounts - retention, 0), 1e-4),
    }


def compute_measurement(alpha):
    z, weights = make_normal_grid(1)
    square = 12.04**2 + 0.012**2 * 9 / 7 + 0.04**2 / 12
    conductance = stats.triang(0.5, 49.5, 1).expect(lambda ohms: 1 / ohms, points=[50])
    return {
        "watts": make_exact_reference(
            square * conductance * (weights @ (1 / (1 + alpha * (3 + 1.5 * z[0]))))
        )
    }


def compute_reliability():
    z, weights = make_normal_grid(3, 32)
    reserve = map_normal_score(make_lognormal(300, 24), z[0]) * (1.4 + 0.056 * z[1]) - (
        150 + 15 * z[2]
    )
    scale = 30 * np.sqrt(6) / np.pi
    failure = weights @ stats.gumbel_r(120 - np.euler_gamma * scale, scale).sf(reserve)
    return {
        "failure": make_exact_reference(failure),
        "margin": make_exact_reference(300 * 1.4 - 150 - 120),
    }


def compute_rare_failure(centre):
    assert len(centre) == 3  # the expected value does not depend on it
    index = np.log(400 * 2.5 / 320) / np.linalg.norm([0.08, 0.04, 0.2])
    return {"failure": make_exact_reference(special.ndtr(-index))}


def compute_queue():
    """A service is two exponential phases. The phases that arrivals find are a Markov chain."""
    phases = np.arange(201)
    completion_probability = 5 / (5 + 2)  # that a phase ends before the next arrival
    completed_phases = phases[:, None] + 2 - phases
    transition = np.where(
        completed_phases >= 0,
        completion_probability ** np.abs(completed_phases) * (1 - completion_probability),
        0,
    )
    transition[:, 0] = completion_probability ** (phases + 2)
    phase_distribution = sum(np.linalg.matrix_power(transition, k)[0] for k in range(100)) / 100
    late = stats.poisson(15 / 2).cdf(phases - 1)
    return {
        "mean_wait": make_exact_reference(phase_distribution @ (2 * phases)),
        "share_late": make_exact_reference(phase_distribution @ late),
    }


def compute_inventory(s, S, weekly_demand, order_cost, holding_cost, shortage_cost):
    """The stock is a Markov chain."""
    levels, demand = np.arange(S + 1), np.arange(100)
    probability = stats.poisson(weekly_demand).pmf(demand)
    net = np.where(levels < s, S, levels)[:, None] - demand
    remaining, short = np.maximum(net, 0), np.maximum(-net, 0) @ probability
    transition = np.array([np.bincount(row, probability, S + 1) for row in remaining])
    expected_visits = sum(np.linalg.matrix_power(transition, week)[S] for week in range(52))
    cost = (
        order_cost * (levels < s) + holding_cost * remaining @ probability + shortage_cost * short
    )
    return {
        "cost": make_exact_reference(expected_visits @ cost),
        "lost": make_exact_reference(expected_visits @ short),
    }


def compute_epidemic():
    def solve_outcomes(u):
        R0, days = make_lognormal(2.2, 0.3).ppf(u[0]), 5 + 3 * u[1]

        def compute_slope(_, y):
            s, i = y.reshape(2, -1)
            return np.concatenate([-R0 * s * i / days, (R0 * s - 1) * i / days])

        start = np.repeat([0.999, 0.001], len(R0))
        path = integrate.solve_ivp(
            compute_slope, (0, 120), start, t_eval=range(121), rtol=1e-8, atol=1e-11
        )
        s, i = path.y.reshape(2, len(R0), -1)
        return {"peak": i.max(axis=1), "ever_infected": 1 - s[:, -1]}

    return average_over_nets(solve_outcomes, 2, points=512)


def compute_mixed_logit(fare, minutes, chosen):
    z, weights = make_normal_grid(2)
    per_fare = np.exp(-0.5 + 0.4 * z[0])
    per_minute = np.exp(-2.5 + 0.6 * (0.3 * z[0] + np.sqrt(1 - 0.3**2) * z[1]))
    utility = -np.multiply.outer(fare, per_fare) - np.multiply.outer(minutes, per_minute)
    probabilities = special.softmax(utility, axis=1)[range(len(chosen)), chosen]
    return {"likelihood": make_exact_reference(weights @ probabilities.prod(axis=0))}


def compute_keister(d):
    return {"value": make_exact_reference(np.pi ** (d / 2) * special.hyp1f1(d / 2, 0.5, -0.25))}


def compute_posterior(log_dose, treated, responded):
    z, weights = make_normal_grid(2, 150)
    slope = np.exp(0.5 + 0.7 * z[1])
    p = special.expit(2 * z[0] + np.outer(log_dose, slope))
    successes, n = np.c_[responded], np.c_[treated]
    likelihood = (p**successes * (1 - p) ** (n - successes)).prod(axis=0)
    mass, moment = weights @ likelihood, weights @ (likelihood * slope)
    values = {"likelihood": mass, "weighted_slope": moment, "mean_slope": moment / mass}
    return {name: (value, 1e-6 * value) for name, value in values.items()}


def slower_task_cdf(weeks):
    return stats.weibull_min.cdf(weeks, 3, scale=20) * stats.lognorm.cdf(
        weeks, 0.35, scale=np.exp(2.7)
    )


def schedule_cdf(weeks):
    design = np.linspace(0, weeks, 2001)
    density = stats.gamma.pdf(design, 4, scale=2)
    return integrate.simpson(density * slower_task_cdf(weeks - design), x=design)


def compute_schedule():
    weeks = np.linspace(0, 200, 4001)
    return {
        "weeks": make_exact_reference(8 + integrate.simpson(1 - slower_task_cdf(weeks), x=weeks))
    }


def price_monthly_options(S0, K, r, sigma):
    t = np.arange(1, 13) / 12
    mean = np.log(S0) + (r - sigma**2 / 2) * t.mean()
    sd = sigma * np.sqrt(np.minimum.outer(t, t).mean())
    d = (mean - np.log(K)) / sd
    digital = np.exp(-r) * special.ndtr(d)
    asset = np.exp(mean + sd**2 / 2 - r) * special.ndtr(d + sd)
    return {"call": asset - K * digital, "digital": digital}


def compute_greeks(**params):
    return {
        name: make_exact_reference(price) for name, price in price_monthly_options(**params).items()
    }


def compute_ishigami():
    return {"value": make_exact_reference(3.5)}


def compute_ishigami_indices():
    """First-order and total."""
    x1_variance, x2_variance, interaction_variance = (
        (1 + 0.1 * np.pi**4 / 5) ** 2 / 2,
        49 / 8,
        0.08 * np.pi**8 / 225,
    )
    parts = {
        "x1": (x1_variance, x1_variance + interaction_variance),
        "x2": (x2_variance, x2_variance),
        "x3": (0, interaction_variance),
    }
    return {
        name: np.array(pair) / (x1_variance + x2_variance + interaction_variance)
        for name, pair in parts.items()
    }


REFERENCE_FUNCTIONS = {
    "first-integral": compute_first_integral,
    "asian-pairs": compute_asian,
    "asian-nets": compute_asian,
    "measurement": compute_measurement,
    "reliability": compute_reliability,
    "queue": compute_queue,
    "inventory": compute_inventory,
    "epidemic": compute_epidemic,
    "mixed-logit": compute_mixed_logit,
    "heston": compute_heston,
    "local-volatility": compute_local_volatility,
    "first-passage": compute_first_passage,
    "compound-claims": compute_compound_claims,
    "rare-failure": compute_rare_failure,
    "pilot": compute_keister,
    "auto": compute_keister,
    "asian-control": compute_asian_control,
    "posterior": compute_posterior,
    "schedule": compute_schedule,
    "greeks": compute_greeks,
    "ishigami": compute_ishigami,
}
