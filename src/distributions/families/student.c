// Student's t distribution, and student_t_cdf. solver.h gives their methods and errors.
#include "distributions/cdf.h"
#include "distributions/families/shapes.h"
#include "distributions/sampler.h"
#include "distributions/solver.h"
#include "kernels/inversion/inversion.h"

static double compute_student_quantile(double log_odds, const double *p) {
    if (isnan(log_odds) || !(p[0] > 0))
        return NAN;
    if (log_odds == 0 || isinf(log_odds))
        return log_odds;
    return copysign(fmin(exp(student_find_log_quantile(fabs(log_odds), p[0])), DBL_MAX), log_odds);
}

static double compute_student_linked_quantile(double log_odds, const double *p) {
    double magnitude =
        fmax(-log_odds, 1e-12); // the function is even, and its value at 0 is a limit
    return student_find_log_quantile(magnitude, p[0]) - log(tanh(magnitude / 2) / 2);
}

static double compute_student_log_odds(double x, const double *p) {
    if (isnan(x) || !(p[0] > 0))
        return NAN;
    return x == 0 || isinf(x) ? x : copysign(student_compute_log_odds(fabs(x), p[0]), x);
}

static double compute_student_linked_log_odds(double y, const double *p) {
    y = fmax(y, 1e-16); // the value at 0 is a limit
    return student_compute_log_odds(expm1(y), p[0]) / y;
}

static double estimate_student_table_cost(const double *p) {
    return p[0] >= MIN_TABLE_SHAPE;
}

static NodeId make_student_log_density(Graph *g, NodeId x, const NodeId *p) {
    // Beyond this df, the normal limit is more accurate than the difference of the lgammas.
    NodeId df = make_min_constant(g, p[0], 1e8), half = make_scaled(g, 0.5, df);
    NodeId power = make_shifted(g, 0.5, half), log_numerator = make_lgamma(g, power);
    NodeId log_root = make_scaled(g, 0.5, make_log(g, make_scaled(g, M_PI, df)));
    NodeId log_denominator = make_sum(g, make_lgamma(g, half), log_root);
    NodeId log_kernel =
        make_product(g, power, make_log1p(g, make_quotient(g, make_square(g, x), df)));
    return make_difference(g, make_difference(g, log_numerator, log_denominator), log_kernel);
}

static const SolvedDistribution STUDENT = {
    .name = "student_t",
    .family = FAMILY_STUDENT,
    .parameter_count = 1,
    .picoseconds = 10000,
    .support = SUPPORT_REAL,
    .quantile = compute_student_quantile,
    .log_odds = compute_student_log_odds,
    .link = LINK_SYMMETRIC,
    .linked_quantile = compute_student_linked_quantile,
    .linked_log_odds = compute_student_linked_log_odds,
    .estimate_table_cost = estimate_student_table_cost,
    .make_log_density = make_student_log_density,
};

static void validate_student(SamplingContext *context, const NodeId *p) {
    sampling_require_positive(context, p[0], "df must be positive");
}

static NodeId make_student_quantile(SamplingContext *context, const NodeId *p, Probability u) {
    NodeId x = solver_make_quantile(context, &STUDENT, p, u);
    return is_constant_between(context->graph, MIN_UNSATURATED_SHAPE, p[0], INFINITY)
               ? x
               : sampling_mark_saturation(context, (SaturationSite){.node = x});
}

static NodeId make_student_log_odds(SamplingContext *context, const NodeId *p, NodeId x) {
    return solver_make_log_odds(context->sampler, &STUDENT, p, x);
}

const Distribution student_t_distribution = {
    "student_t",
    "student_t(df)",
    "nu=df dof=df v=df k=df",
    SUPPORT_REAL,
    {{{"df"},
      1,
      .infinite_mask = 1,
      .validate = validate_student,
      .make_quantile = make_student_quantile,
      .make_log_odds = make_student_log_odds}},
};

NodeId sampler_make_student_t_cdf(Sampler *sampler, NodeId x, NodeId df) {
    Graph *g = sampler->graph;
    x = guard_by_shape(g, x, DBL_TRUE_MIN, df, INFINITY, "in student_t_cdf, df must be positive");
    return make_logistic(g, solver_make_log_odds(sampler, &STUDENT, &df, x));
}
