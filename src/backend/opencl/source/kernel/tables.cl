// The table kernels of kernels/tables for one lane. Each is NaN where those use a scalar fallback.
//
// A table starts with the two ends of the range that it covers. A continuous one continues with the
// upper ends of its `count` pieces, and the pieces. A discrete one continues with its `count`
// thresholds, its values, and its guide.
#include "backend/opencl/source/kernel/operations.cl"
#include "numerics/log_odds.h"
#include "numerics/tables.h"

#define TABLE_HEADER_LENGTH 2

// Returns how many of the `count` ascending `bounds` are less than `x`, which the last is not.
VEC_INLINE uint find_rank(global const double *bounds, uint count, double x) {
    uint rank = 0;
    for (; count > 1; count -= count / 2)
        rank += bounds[rank + count / 2 - 1] < x ? count / 2 : 0;
    return rank;
}

VEC_INLINE double evaluate_polynomial(global const double *table, uint count, double argument) {
    global const double *ends = table + TABLE_HEADER_LENGTH, *pieces = ends + count;
    return evaluate_polynomial_piece(pieces, pieces + POLYNOMIAL_TERM_COUNT, false,
                                     find_rank(ends, count, argument), argument);
}

VEC_INLINE double require_coverage(global const double *table, double argument, double result) {
    return is_between(table[0], argument, table[1]) ? result : vec_splat(NAN);
}

VEC_INLINE double read_continuous_quantile(global const double *table, uint count, Link link,
                                           double u) {
    double log_odds = apply_operation(OP_LOG, get_linked_odds(link, u), 0);
    double exponential = apply_operation(OP_EXP, evaluate_polynomial(table, count, log_odds), 0);
    return is_coordinate(u) ? invert_link(link, exponential, u - 0.5) : vec_splat(NAN);
}

VEC_INLINE double read_log_odds_quantile(global const double *table, uint count, Link link,
                                         double s) {
    bool is_symmetric = link == LINK_SYMMETRIC;
    double argument = is_symmetric ? -fabs(s) : s;
    double centered_u = is_symmetric ? 0.5 * vec_tanh(0.5 * s) : 0;
    double exponential = apply_operation(OP_EXP, evaluate_polynomial(table, count, argument), 0);
    return require_coverage(table, argument, invert_link(link, exponential, centered_u));
}

VEC_INLINE double read_continuous_log_odds(global const double *table, uint count, Link link,
                                           double x) {
    double y = link == LINK_SYMMETRIC ? apply_operation(OP_LOG1P, apply_link(link, x), 0)
                                      : apply_operation(OP_LOG, apply_link(link, x), 0);
    double s = evaluate_polynomial(table, count, y);
    return require_coverage(table, y, link == LINK_SYMMETRIC ? copysign(y * s, x) : s);
}

VEC_INLINE double read_discrete_quantile(global const double *table, uint count, uint cell_count,
                                         double u) {
    global const double *thresholds = table + TABLE_HEADER_LENGTH, *values = thresholds + count;
    if (!is_between(table[0], u, table[1]))
        return NAN;
    return values[cell_count ? find_guided_index(thresholds, (global const uint *)(values + count),
                                                 cell_count, u)
                             : find_rank(thresholds, count, u)];
}

// Returns the smaller of the probability with log-odds `s` and its complement.
VEC_INLINE double compute_smaller_tail(double s) {
    double odds = apply_operation(OP_EXP, -fabs(s), 0);
    return odds / (1 + odds);
}

VEC_INLINE double compute_logistic(double s) {
    return tail_to_probability(s, compute_smaller_tail(s));
}

VEC_INLINE double compute_normal_score(double s) {
    return finish_normal_score(s, compute_normal_quantile(compute_smaller_tail(s)));
}

VEC_INLINE double compute_normal_log_odds(double z) {
    double tail = vec_normal_cdf(-fabs(z));
    return finish_normal_log_odds(z, apply_operation(OP_LOG, tail / (1 - tail), 0));
}

VEC_INLINE double replace_infinities(global const double *replacements, double x) {
    return isinf(x) ? replacements[x > 0] : x;
}

// Returns the probability that a quantile function takes for log-odds `s`; NaN in the far tails.
VEC_INLINE double convert_log_odds(double s, bool is_discrete) {
    double limit = is_discrete ? MAX_CONVERTED_DISCRETE_LOG_ODDS : MAX_CONVERTED_CONTINUOUS_LOG_ODDS;
    double u = compute_logistic(s) * (is_discrete ? CONVERTED_DISCRETE_FACTOR : 1);
    return s > -MAX_COORDINATE_LOG_ODDS && s < limit ? u : vec_splat(NAN);
}
