// Converts arrays between log-odds, probabilities and standard normal scores.
#include "numerics/log_odds.h"
#include "kernels/tables/internal.h"

// Writes the smaller of each probability and its complement: exp(-|s|) / (1 + exp(-|s|)).
static void compute_tails(const double *log_odds, double *tails, size_t count) {
    for (size_t i = 0; i < count; i += LANES)
        vec_store(tails + i, -vec_abs(vec_load(log_odds + i)));
    apply_operation(OP_EXP, tails, tails, count);
    for (size_t i = 0; i < count; i += LANES)
        vec_store(tails + i, vec_load(tails + i) / (1 + vec_load(tails + i)));
}

void PER_ISA(log_odds_to_probability)([[maybe_unused]] const void *state, const double *const *in,
                                      double *out, size_t count) {
    alignas(BLOCK_ALIGNMENT) double tails[BLOCK_POINTS];
    compute_tails(in[0], tails, count);
    for (size_t i = 0; i < count; i += LANES)
        vec_store(out + i, tail_to_probability(vec_load(in[0] + i), vec_load(tails + i)));
}

void PER_ISA(log_odds_to_normal_score)([[maybe_unused]] const void *state, const double *const *in,
                                       double *out, size_t count) {
    alignas(BLOCK_ALIGNMENT) double scores[BLOCK_POINTS];
    compute_tails(in[0], scores, count);
    apply_operation(OP_NORMAL_QUANTILE, scores, scores, count);
    for (size_t i = 0; i < count; i += LANES)
        vec_store(out + i, finish_normal_score(vec_load(in[0] + i), vec_load(scores + i)));
}

void PER_ISA(normal_score_to_log_odds)([[maybe_unused]] const void *state, const double *const *in,
                                       double *out, size_t count) {
    alignas(BLOCK_ALIGNMENT) double values[BLOCK_POINTS];
    for (size_t i = 0; i < count; i += LANES)
        vec_store(values + i, -vec_abs(vec_load(in[0] + i)));
    apply_operation(OP_NORMAL_CDF, values, values, count);
    for (size_t i = 0; i < count; i += LANES)
        vec_store(values + i, vec_load(values + i) / (1 - vec_load(values + i)));
    apply_operation(OP_LOG, values, values, count);
    for (size_t i = 0; i < count; i += LANES)
        vec_store(out + i, finish_normal_log_odds(vec_load(in[0] + i), vec_load(values + i)));
}
