// The Bernoulli, binomial, Poisson and negative binomial distributions. A quantile is exact unless
// u is within about COUNT_TIE_TOLERANCE of a discontinuity.
#include "distributions/families/families.h"
#include "distributions/numerics/discrete_table.h"
#include "distributions/sampler.h"
#include "distributions/solver.h"
#include "kernels/inversion/count_inversion.h"

enum { MAX_TABLE_ENTRIES = 1 << 18, MIN_TABLE_WORK = 200, MIN_TABLE_BYTES = 2048 };

// A table omits the tails beyond these log-odds, which are below 1e-36.
constexpr double MAX_TABLE_LOG_ODDS = 83.0;

// With a size larger than this multiple of mean^2 + 1, a negative binomial equals a Poisson to
// double precision.
constexpr double MAX_RELATIVE_SIZE = 1e20;

static void require_probability(SamplingContext *context, NodeId p) {
    sampling_require(context, make_is_between(context->graph, 0, p, 1), p,
                     "p must be between 0 and 1");
}

static void require_count_mean(SamplingContext *context, NodeId mean) {
    sampling_require_nonnegative(context, mean, "mean must not be negative");
    sampling_require_at_most(context, mean, MAX_COUNT, "mean must be at most 1e15");
}

static void validate_bernoulli(SamplingContext *context, const NodeId *p) {
    require_probability(context, p[0]);
}

static NodeId make_bernoulli_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    Graph *g = context->graph;
    if (u.kind == PROBABILITY_COORDINATE)
        return make_less(g, make_complement(g, p[0]), u.node);
    if (u.kind == PROBABILITY_ROUNDED) // with p = 1, even u = 0 gives 1
        return make_less(g, make_complement(g, p[0]), make_max_constant(g, u.node, DBL_MIN));
    return make_less(g, make_min_constant(g, probability_get_upper(g, u), 1 - 0x1p-53), p[0]);
}

const Distribution bernoulli_distribution = {
    "bernoulli",
    "bernoulli(p)",
    "prob=p probs=p probability=p theta=p",
    SUPPORT_BOUNDED,
    {{{"p"}, 1, .validate = validate_bernoulli, .make_quantile = make_bernoulli_quantile}},
};

// The masses follow by recurrence from the median, in extended precision.
static const DiscreteTable *build_count_table(Sampler *sampler, const ScalarFallback *fallback,
                                              CountDistribution distribution) {
    if (!sampler_reserve_table(sampler, MIN_TABLE_WORK, MIN_TABLE_BYTES))
        return nullptr;
    double first = count_find_quantile(&distribution, -MAX_TABLE_LOG_ODDS);
    double last = count_find_quantile(&distribution, MAX_TABLE_LOG_ODDS);
    size_t count = (size_t)(last - first) + 1;
    if (count > MAX_TABLE_ENTRIES ||
        !sampler_reserve_table(sampler, count, count * DISCRETE_TABLE_BYTES_PER_ENTRY))
        return nullptr;

    g_autofree long double *weights = g_new(long double, count);
    size_t median =
        (size_t)(fmin(fmax(count_find_quantile(&distribution, 0), first), last) - first);
    weights[median] = 1;
    for (size_t k = median; k + 1 < count; k++)
        weights[k + 1] = weights[k] * count_compute_mass_ratio(&distribution, first + (double)k);
    for (size_t k = median; k-- > 0;)
        weights[k] = weights[k + 1] / count_compute_mass_ratio(&distribution, first + (double)k);
    return discrete_table_new(graph_get_arena(sampler->graph), weights, count, first, fallback);
}

static bool is_valid_count(double count) {
    return count >= 0 && count <= MAX_COUNT;
}

static CountDistribution describe_binomial(const double *p) {
    return (CountDistribution){FAMILY_BINOMIAL, .mean = p[0] * p[1], .size = p[0], .p = p[1]};
}

static double compute_binomial_quantile(double log_odds, const double *p) {
    CountDistribution distribution = describe_binomial(p);
    bool is_valid = is_valid_count(p[0]) && p[0] == floor(p[0]) && p[1] >= 0 && p[1] <= 1;
    return is_valid && !isnan(log_odds) ? count_find_quantile(&distribution, log_odds) : NAN;
}

static const DiscreteTable *build_binomial_table(Sampler *sampler, const ScalarFallback *fallback) {
    return build_count_table(sampler, fallback, describe_binomial(fallback->parameters));
}

static void validate_binomial(SamplingContext *context, const NodeId *p) {
    Graph *g = context->graph;
    sampling_require_nonnegative(context, p[0], "n must not be negative");
    sampling_require(context, make_less_equal(g, p[0], graph_make_unary(g, OP_FLOOR, p[0])), p[0],
                     "n must be an integer");
    sampling_require_at_most(context, p[0], MAX_COUNT, "n must be at most 1e15");
    require_probability(context, p[1]);
}

// -(n - count) log(1 - p)
static NodeId make_binomial_potential(Graph *g, NodeId count, const NodeId *p) {
    return make_product(g, make_difference(g, count, p[0]), make_log1p(g, make_negation(g, p[1])));
}

static NodeId make_binomial_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    static const SolvedDistribution binomial = {.name = "binomial",
                                                .family = FAMILY_BINOMIAL,
                                                .parameter_count = 2,
                                                .picoseconds = 3000,
                                                .support = SUPPORT_BOUNDED,
                                                .quantile = compute_binomial_quantile,
                                                .build_discrete_table = build_binomial_table,
                                                .make_potential = make_binomial_potential,
                                                .potential_parameter = 1};
    return solver_make_quantile(context, &binomial, p, u);
}

const Distribution binomial_distribution = {
    "binomial",
    "binomial(n, p)",
    "size=n trials=n total_count=n n=n prob=p probs=p probability=p theta=p",
    SUPPORT_BOUNDED,
    {{{"n", "p"}, 2, .validate = validate_binomial, .make_quantile = make_binomial_quantile}},
};

static CountDistribution describe_poisson(const double *p) {
    return (CountDistribution){FAMILY_POISSON, .mean = p[0], .size = INFINITY};
}

static double compute_poisson_quantile(double log_odds, const double *p) {
    CountDistribution distribution = describe_poisson(p);
    return is_valid_count(p[0]) && !isnan(log_odds) ? count_find_quantile(&distribution, log_odds)
                                                    : NAN;
}

static const DiscreteTable *build_poisson_table(Sampler *sampler, const ScalarFallback *fallback) {
    return build_count_table(sampler, fallback, describe_poisson(fallback->parameters));
}

static void validate_poisson(SamplingContext *context, const NodeId *p) {
    require_count_mean(context, p[0]);
}

static NodeId make_poisson_potential([[maybe_unused]] Graph *g, [[maybe_unused]] NodeId count,
                                     const NodeId *p) {
    return p[0];
}

static NodeId make_poisson_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    static const SolvedDistribution poisson = {.name = "poisson",
                                               .family = FAMILY_POISSON,
                                               .parameter_count = 1,
                                               .picoseconds = 2500,
                                               .support = SUPPORT_NONNEGATIVE,
                                               .quantile = compute_poisson_quantile,
                                               .build_discrete_table = build_poisson_table,
                                               .make_potential = make_poisson_potential};
    return solver_make_quantile(context, &poisson, p, u);
}

const Distribution poisson_distribution = {
    "poisson",
    "poisson(mean)",
    "lambda=mean lam=mean lambd=mean mu=mean rate=mean",
    SUPPORT_NONNEGATIVE,
    {{{"mean"}, 1, .validate = validate_poisson, .make_quantile = make_poisson_quantile}},
};

// As the size tends to 0, all the probability moves to 0.
static CountDistribution describe_negative_binomial(const double *p) {
    if (p[1] < 1e-100)
        return describe_poisson((double[]){0});
    if (p[1] > MAX_RELATIVE_SIZE * (p[0] * p[0] + 1))
        return describe_poisson(p);
    return (CountDistribution){FAMILY_NEGATIVE_BINOMIAL, .mean = p[0], .size = p[1]};
}

static double compute_negative_binomial_quantile(double log_odds, const double *p) {
    CountDistribution distribution = describe_negative_binomial(p);
    bool is_valid = is_valid_count(p[0]) && p[1] >= 0;
    return is_valid && !isnan(log_odds) ? count_find_quantile(&distribution, log_odds) : NAN;
}

static const DiscreteTable *build_negative_binomial_table(Sampler *sampler,
                                                          const ScalarFallback *fallback) {
    return build_count_table(sampler, fallback, describe_negative_binomial(fallback->parameters));
}

static void validate_negative_binomial(SamplingContext *context, const NodeId *p) {
    require_count_mean(context, p[0]);
    sampling_require_nonnegative(context, p[1], "size must not be negative");
}

// (count + size) log(1 + mean / size)
static NodeId make_negative_binomial_potential(Graph *g, NodeId count, const NodeId *p) {
    return make_product(g, make_sum(g, count, p[1]), make_log1p(g, make_quotient(g, p[0], p[1])));
}

static NodeId make_negative_binomial_quantile(SamplingContext *context, const NodeId *p,
                                              Probability u) {
    static const SolvedDistribution negative_binomial = {
        .name = "negative_binomial",
        .family = FAMILY_NEGATIVE_BINOMIAL,
        .parameter_count = 2,
        .picoseconds = 6000,
        .support = SUPPORT_NONNEGATIVE,
        .quantile = compute_negative_binomial_quantile,
        .build_discrete_table = build_negative_binomial_table,
        .make_potential = make_negative_binomial_potential};
    return solver_make_quantile(context, &negative_binomial, p, u);
}

const Distribution negative_binomial_distribution = {
    "negative_binomial",
    "negative_binomial(mean=..., size=...), where the mean of size successes with probability p is "
    "size * (1 - p) / p",
    "mu=mean n=size r=size k=size theta=size phi=size total_count=size dispersion=size",
    SUPPORT_NONNEGATIVE,
    {{{"mean", "size"},
      0,
      .infinite_mask = 1 << 1,
      .validate = validate_negative_binomial,
      .make_quantile = make_negative_binomial_quantile}},
};
