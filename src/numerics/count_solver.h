// The steps that find Poisson, binomial and negative binomial quantiles whose parameters differ
// between lanes. A narrow distribution is inverted by sequential search from 0, and a wide one by
// an asymptotic expansion. Other lanes are left to a scalar fallback. The result is exact unless u
// is within about COUNT_TIE_TOLERANCE of a discontinuity.
#pragma once

#include "numerics/elementary.h"
#include "numerics/table_types.h"

constexpr double MIN_WIDE_VARIANCE = 20.0;
constexpr double MIN_SEARCHED_TAIL = 1e-6; // a sum from 0 cannot resolve a smaller upper tail
constexpr double MAX_EXPANSION_SCORE = 4.5;

// The negative binomial has no expansion here. These limits keep its search under 4,000 terms, and
// P(0) above exp(-600).
constexpr double MAX_SEARCHED_MEAN = 600.0;
constexpr double MAX_SEARCHED_MEAN_PER_SIZE = 100.0;

// The recurrence P(k) = P(k - 1) (numerator / k - odds).
typedef struct {
    Vec mass, numerator, odds;
    Vec remaining; // the target probability, minus the masses so far
} SequentialSearch;

typedef struct {
    Vec first, second; // the operands
    Vec p;             // of a binomial trial; 0 for the other families
    Vec mean, variance;
    Mask is_valid, is_narrow;
    Mask is_flipped; // p > 1/2, so the search counts failures
} CountParameters;

// Returns the parameters of `family` for its operands. `second` is 0 for FAMILY_POISSON.
VEC_INLINE CountParameters make_count_parameters(SolverFamily family, Vec first, Vec second) {
    Vec zero = vec_splat(0);
    CountParameters result = {.first = first, .second = second, .p = zero, .mean = first};
    result.is_valid = is_between(0, first, MAX_COUNT);
    if (family == FAMILY_BINOMIAL) {
        result.p = second;
        result.mean = first * second;
        result.is_valid &= is_between(0, second, 1) & vec_equal(first, vec_floor(first));
    }
    result.variance = result.mean * (1 - result.p);
    result.is_flipped = vec_less(vec_splat(0.5), result.p);
    if (family == FAMILY_NEGATIVE_BINOMIAL)
        result.is_narrow = is_between(0, first, MAX_SEARCHED_MEAN) &
                           is_between(1e-100, second, 1e100) &
                           vec_less(first, second * MAX_SEARCHED_MEAN_PER_SIZE);
    else
        result.is_narrow =
            result.is_valid & vec_less(result.variance, vec_splat(MIN_WIDE_VARIANCE));
    return result;
}

// Returns the lanes that the sequential search covers.
VEC_INLINE Mask is_searched(const CountParameters *parameters, Vec u) {
    Vec searched_u = vec_select(parameters->is_flipped, 1 - u, u);
    return parameters->is_narrow & is_between(0x1p-53, searched_u, 1 - MIN_SEARCHED_TAIL);
}

// Returns the search at k = 0. Lanes that are not searched have nothing remaining.
VEC_INLINE SequentialSearch start_search(SolverFamily family, const CountParameters *parameters,
                                         Vec u) {
    Vec zero = vec_splat(0), log_mass = -parameters->mean;
    Vec numerator = parameters->mean, odds = zero;
    if (family == FAMILY_BINOMIAL) {
        Vec p = vec_min(parameters->p, 1 - parameters->p), q = 1 - p, inverse = 1 / q;
        log_mass = parameters->first * vec_fma((1 - q) - p, inverse, log_fast_path(q));
        odds = p * inverse;
        numerator = (parameters->first + 1) * odds;
    } else if (family == FAMILY_NEGATIVE_BINOMIAL) {
        Vec size = parameters->second;
        log_mass = -size * log1p_fast_path(parameters->mean / size);
        odds = -parameters->mean / (parameters->mean + size);
        numerator = (1 - size) * odds;
    }
    Mask is_active = is_searched(parameters, u);
    Vec target = vec_select(parameters->is_flipped, (1 - u) * (1 + COUNT_TIE_TOLERANCE),
                            u * (1 - COUNT_TIE_TOLERANCE));
    Vec mass = exp_fast_path(log_mass);
    return (SequentialSearch){
        vec_select(is_active, mass, zero), vec_select(is_active, numerator, zero),
        vec_select(is_active, odds, zero), vec_select(is_active, target - mass, vec_splat(-1))};
}

// Takes term k of `search`, where `inverse` is 1 / k. Returns `count`, plus 1 in the lanes that had
// probability remaining.
VEC_INLINE Vec advance_search(SequentialSearch *search, Vec inverse, Vec count) {
    count = vec_select(vec_less(vec_splat(0), search->remaining), count + 1, count);
    search->mass *= vec_fma(search->numerator, inverse, -search->odds);
    search->remaining -= search->mass;
    return count;
}

// The quantile is the floor of a smooth function of the normal score z, whose expansion is in Giles
// (2016) for the Poisson, and in Giles and Beentjes for the binomial. Sets `is_certain` where the
// expansion's error bound does not span an integer.
VEC_INLINE Vec expand_quantile(const CountParameters *parameters, Vec z, Mask *is_certain) {
    Vec p = parameters->p, pq = p * (1 - p), skew = 1 - 2 * p, z2 = z * z;
    Vec sd = vec_sqrt(parameters->variance), s = 1 / sd;
    Vec third = skew * (2 + pq) * (z2 * (3 * z2 + 7) - 16) * (1.0 / 1620);
    Vec second = z * (14 * pq - 2 - (1 + 2 * pq) * z2) * (1.0 / 72);
    Vec first = (2 + 2 * p + skew * z2) * (1.0 / 6);
    Vec x = parameters->mean + vec_fma(sd, z, vec_fma(s, vec_fma(s, third, second), first));
    Vec error_bound = (4 + z2 * z2 * (1 + vec_abs(z))) * (s * s * s) * (1.0 / 200) + x * 0x1p-48;
    Vec k = vec_floor(x - error_bound);
    *is_certain = vec_less(x + error_bound, k + 1) & is_abs_less_equal(z, MAX_EXPANSION_SCORE) &
                  vec_less(vec_splat(2), k) &
                  (vec_less(k + 2, parameters->first) | vec_equal(p, vec_splat(0)));
    return k;
}

// Returns the quantile of `u`, given the `count` of its search, and sets `is_covered`. `z` is the
// normal score of `u`; it is ignored unless `needs_expansion`, which a wide distribution does.
VEC_INLINE Vec finish_count_quantile(const CountParameters *parameters, Vec u, Vec count,
                                     bool needs_expansion, Vec z, Mask *is_covered) {
    *is_covered = is_searched(parameters, u);
    Vec k = vec_select(parameters->is_flipped, parameters->first - count, count);
    if (needs_expansion) {
        Mask is_certain;
        k = vec_select(parameters->is_narrow, k, expand_quantile(parameters, z, &is_certain));
        *is_covered |= is_certain & parameters->is_valid & mask_not(parameters->is_narrow);
    }
    return k;
}
