// Evaluates the tables of distributions with constant parameters. Their errors are those of the
// tables, which distributions/numerics builds.
#include "kernels/tables/internal.h"

VEC_INLINE Vec apply_table_fallback(const ScalarFallback *fallback, Mask is_covered, Vec x,
                                    Vec argument, bool is_probability) {
    return apply_fallback(is_covered, x, fallback->function,
                          (FallbackOperands){argument, vec_splat(fallback->parameters[0]),
                                             vec_splat(fallback->parameters[1]), is_probability});
}

// If `is_hot`, `piece` counts from the first hot piece.
VEC_INLINE Vec evaluate_piece(const PiecewisePolynomial *polynomial, bool is_hot, VecBits piece,
                              Vec argument) {
    const double *pieces = (const double *)polynomial->pieces;
    return is_hot ? evaluate_polynomial_piece((const double *)polynomial->hot_coefficients,
                                              polynomial->hot_centers, true, piece, argument)
                  : evaluate_polynomial_piece(pieces, pieces + POLYNOMIAL_TERM_COUNT, false, piece,
                                              argument);
}

static __attribute__((noinline, cold)) Vec
evaluate_cold_piece(const PiecewisePolynomial *polynomial, Vec argument) {
    VecBits piece = {};
    for (int lane = 0; lane < LANES; lane++)
        while (polynomial->piece_ends[piece[lane]] < argument[lane])
            piece[lane]++;
    return evaluate_piece(polynomial, false, piece, argument);
}

// Writes the polynomial's value at each of the `arguments` to `out`, which may be the same array.
static void evaluate_polynomial(const PiecewisePolynomial *polynomial, const double *arguments,
                                double *out, size_t count) {
    const double *ends = polynomial->piece_ends + polynomial->first_hot_piece;
    Vec hot_start = vec_splat(polynomial->first_hot_piece > 0 ? ends[-1] : -INFINITY);
    Vec hot_end = vec_splat(ends[SHORT_TABLE_LENGTH - 1]);
    VecBits ranks[BLOCK_POINTS / LANES];
    for (size_t i = 0; i < count; i += LANES)
        ranks[i / LANES] = vec_rank_16(ends, vec_load(arguments + i));
    for (size_t i = 0; i < count; i += LANES) {
        Vec argument = vec_load(arguments + i);
        VecBits piece = ranks[i / LANES] + (HAS_REGISTER_LOOKUP ? 0 : polynomial->first_hot_piece);
        if (mask_all(vec_less(hot_start, argument) & vec_less_equal(argument, hot_end)))
            vec_store(out + i, evaluate_piece(polynomial, HAS_REGISTER_LOOKUP, piece, argument));
        else
            vec_store(out + i, evaluate_cold_piece(polynomial, argument));
    }
}

// The table must cover the log-odds of every coordinate.
static void read_continuous_quantiles(const void *state, const double *const *in, double *out,
                                      size_t count) {
    const ContinuousTable *table = state;
    const double *uniforms = in[0];
    Link link = table->link;
    alignas(BLOCK_ALIGNMENT) double values[BLOCK_POINTS];
    for (size_t i = 0; i < count; i += LANES)
        vec_store(values + i, get_linked_odds(link, vec_load(uniforms + i)));
    apply_operation(OP_LOG, values, values, count);
    evaluate_polynomial(&table->polynomial, values, values, count);
    apply_operation(OP_EXP, values, values, count);
    for (size_t i = 0; i < count; i += LANES) {
        Vec u = vec_load(uniforms + i), x = invert_link(link, vec_load(values + i), u - 0.5);
        Mask is_covered = is_coordinate(u);
        vec_store(out + i, apply_table_fallback(&table->fallback, is_covered, x, u, true));
    }
}

static void read_log_odds_quantiles(const void *state, const double *const *in, double *out,
                                    size_t count) {
    const ContinuousTable *table = state;
    const PiecewisePolynomial *polynomial = &table->polynomial;
    const double *log_odds = in[0], *arguments = log_odds;
    alignas(BLOCK_ALIGNMENT) double values[BLOCK_POINTS], negated[BLOCK_POINTS],
        tanhs[BLOCK_POINTS];
    bool is_symmetric = table->link == LINK_SYMMETRIC;
    if (is_symmetric) { // u - 1/2 = tanh(s / 2) / 2
        for (size_t i = 0; i < count; i += LANES) {
            vec_store(negated + i, -vec_abs(vec_load(log_odds + i)));
            vec_store(tanhs + i, 0.5 * vec_load(log_odds + i));
        }
        apply_operation(OP_TANH, tanhs, tanhs, count);
        arguments = negated;
    }
    evaluate_polynomial(polynomial, arguments, values, count);
    apply_operation(OP_EXP, values, values, count);
    for (size_t i = 0; i < count; i += LANES) {
        Vec centered_u = is_symmetric ? (Vec)(0.5 * vec_load(tanhs + i)) : vec_splat(0);
        Vec x = invert_link(table->link, vec_load(values + i), centered_u);
        Mask is_covered = is_between(polynomial->start, vec_load(arguments + i), polynomial->end);
        vec_store(out + i, apply_table_fallback(&table->fallback, is_covered, x,
                                                vec_load(log_odds + i), false));
    }
}

static void read_continuous_log_odds(const void *state, const double *const *in, double *out,
                                     size_t count) {
    const ContinuousTable *table = state;
    const PiecewisePolynomial *polynomial = &table->polynomial;
    Link link = table->link;
    alignas(BLOCK_ALIGNMENT) double arguments[BLOCK_POINTS], values[BLOCK_POINTS];
    for (size_t i = 0; i < count; i += LANES)
        vec_store(arguments + i, apply_link(link, vec_load(in[0] + i)));
    apply_operation(link == LINK_SYMMETRIC ? OP_LOG1P : OP_LOG, arguments, arguments, count);
    evaluate_polynomial(polynomial, arguments, values, count);
    for (size_t i = 0; i < count; i += LANES) {
        Vec x = vec_load(in[0] + i), y = vec_load(arguments + i), s = vec_load(values + i);
        if (link == LINK_SYMMETRIC)
            s = vec_copy_sign(y * s, x);
        Mask is_covered = is_between(polynomial->start, y, polynomial->end);
        vec_store(out + i, apply_table_fallback(&table->fallback, is_covered, s, x, false));
    }
}

static double search_guided_table(const DiscreteTable *table, double u) {
    if (!(u >= table->min_u && u <= table->max_u))
        return table->fallback.function(compute_log_odds(u), table->fallback.parameters);
    return table->values[find_guided_index(table->thresholds, table->guide, table->cell_count, u)];
}

static void read_discrete_quantiles(const void *state, const double *const *in, double *out,
                                    size_t count) {
    const DiscreteTable table = *(const DiscreteTable *)state;
    const double *uniforms = in[0];
    if (table.cell_count > 0) {
        for (size_t i = 0; i < count; i++)
            out[i] = search_guided_table(&table, uniforms[i]);
        return;
    }
    for (size_t i = 0; i < count; i += LANES) {
        Vec u = vec_load(uniforms + i);
        Vec x = vec_lookup_16(table.values, vec_rank_16(table.thresholds, u));
        Mask is_covered = is_between(table.min_u, u, table.max_u);
        vec_store(out + i, apply_table_fallback(&table.fallback, is_covered, x, u, true));
    }
}

static void read_sorted_quantiles(const void *state, const double *const *in, double *out,
                                  size_t count) {
    const SortedValues sorted = *(const SortedValues *)state;
    const double *uniforms = in[0];
    for (size_t i = 0; i < count; i += LANES)
        vec_store(out + i,
                  read_sorted_quantile(sorted.values, sorted.count, vec_load(uniforms + i)));
}

const TableKernels PER_ISA(table_kernels) = {
    .solve_quantiles = {[FAMILY_GAMMA] = PER_ISA(solve_gamma_quantiles),
                        [FAMILY_BETA] = PER_ISA(solve_beta_quantiles),
                        [FAMILY_STUDENT] = PER_ISA(solve_student_quantiles),
                        [FAMILY_NONCENTRAL_GAMMA] = PER_ISA(solve_noncentral_gamma_quantiles),
                        [FAMILY_POISSON] = PER_ISA(solve_poisson_quantiles),
                        [FAMILY_BINOMIAL] = PER_ISA(solve_binomial_quantiles),
                        [FAMILY_NEGATIVE_BINOMIAL] = PER_ISA(solve_negative_binomial_quantiles)},
    .continuous_quantiles = read_continuous_quantiles,
    .log_odds_quantiles = read_log_odds_quantiles,
    .continuous_log_odds = read_continuous_log_odds,
    .discrete_quantiles = read_discrete_quantiles,
    .sorted_quantiles = read_sorted_quantiles,
    .log_odds_to_probability = PER_ISA(log_odds_to_probability),
    .log_odds_to_normal_score = PER_ISA(log_odds_to_normal_score),
    .normal_score_to_log_odds = PER_ISA(normal_score_to_log_odds),
};
