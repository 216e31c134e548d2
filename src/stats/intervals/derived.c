// The delta method, with a second-order bias estimate and checks of its validity.
#include "stats/intervals/derived.h"

#include <float.h>

#include "stats/intervals/classical.h"

constexpr int SINGULARITY_MARGIN = 2; // standard errors between 0 and a denominator's interval
constexpr int MIN_EFFECTIVE_EVALUATIONS = 50; // behind a mean in a denominator
constexpr double MAX_CURVATURE = 0.25;        // ratio of second-order to first-order error

// The means that a derived output depends on.
typedef struct {
    const Accumulator *accumulator;
    const DerivedOutput *derived;
    Arena *scratch;
    size_t count;
    const size_t *outputs;
    const OutputMean **means;
    double *values, *mcses, *correlations;
    double df;
} DerivedArguments;

static DerivedArguments collect_arguments(const Accumulator *accumulator, const OutputMean *means,
                                          const DerivedOutput *derived, Arena *scratch) {
    DerivedArguments arguments = {accumulator, derived, scratch, .outputs = derived->arguments,
                                  .df = (double)accumulator->config->units - 1};
    size_t count = arguments.count = derived->argument_count;
    arguments.means = ARENA_NEW(scratch, const OutputMean *, count);
    arguments.values = ARENA_NEW(scratch, double, count);
    arguments.mcses = ARENA_NEW(scratch, double, count);
    arguments.correlations = ARENA_NEW(scratch, double, count *count);
    for (size_t i = 0; i < count; i++) {
        const OutputMean *mean = arguments.means[i] = &means[arguments.outputs[i]];
        arguments.values[i] = mean->final.units.mean;
        arguments.mcses[i] = series_get_mcse(&mean->final);
        arguments.df = fmin(arguments.df, mean->final.df);
        for (size_t j = 0; j <= i; j++)
            arguments.correlations[i * count + j] = arguments.correlations[j * count + i] =
                error_covariance(accumulator, mean->error, arguments.means[j]->error);
    }
    return arguments;
}

static double find_largest_term(const DerivedArguments *arguments, const double *gradient) {
    double largest = 0;
    for (size_t i = 0; i < arguments->count; i++) {
        if (!isfinite(gradient[i]))
            return NAN;
        largest = fmax(largest, fabs(gradient[i] * arguments->mcses[i]));
    }
    return largest;
}

// Returns the standard error of the linear function of the means with coefficients `gradient`.
static double compute_linear_error(const DerivedArguments *arguments, const double *gradient) {
    double largest = find_largest_term(arguments, gradient), variance = 0;
    for (size_t i = 0; largest > 0 && i < arguments->count; i++) {
        double row = 0;
        for (size_t j = 0; gradient[i] != 0 && j < arguments->count; j++)
            row += arguments->correlations[i * arguments->count + j] *
                   (gradient[j] * arguments->mcses[j] / largest);
        variance += row * (gradient[i] * arguments->mcses[i] / largest);
    }
    return largest * sqrt(fmax(variance, 0));
}

typedef struct {
    double bias, sd;
} Curvature;

// With H the Hessian and C the covariance, the quadratic term has mean tr(HC) / 2 and variance
// tr(HCHC) / 2.
static Curvature compute_curvature(const DerivedArguments *arguments, const double *hessian,
                                   double scale) {
    size_t count = arguments->count;
    g_autofree double *product = g_new0(double, count *count);
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < count; k++) {
            double entry =
                hessian[i * count + k] * arguments->mcses[i] / scale * arguments->mcses[k];
            for (size_t j = 0; entry != 0 && j < count; j++)
                product[i * count + j] += entry * arguments->correlations[k * count + j];
        }
    }
    double trace = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        trace += product[i * count + i];
        for (size_t j = 0; j < count; j++)
            squares += product[i * count + j] * product[j * count + i];
    }
    return (Curvature){scale * trace / 2, scale * sqrt(fabs(squares) / 2)};
}

// Returns Kish's effective sample size of the evaluations, viewed as weights. Returns infinity if
// some are negative, or if that size is at least a fifth of the evaluations.
static double count_effective_evaluations(const SeriesStatistics *raw) {
    const SampleStatistics *units = &raw->units;
    bool is_paired = raw->accumulator->config->unit == UNIT_PAIR; // their range is only a bound
    bool is_nonnegative =
        is_paired ? units->low >= 0 && raw->range.high <= 2 * units->high : raw->range.low >= 0;
    double effective_fraction = pow(units->mean / hypot(units->mean, raw->sd), 2);
    return is_nonnegative && effective_fraction < 0.2 ? effective_fraction * raw->evaluations
                                                      : INFINITY;
}

static const char *check_singularity(const DerivedArguments *arguments, size_t index, double t) {
    double *gradient = ARENA_NEW(arguments->scratch, double, arguments->count);
    double magnitude = fabs(arguments->derived->evaluate_singularity(
        arguments->derived->context, index, arguments->values, gradient));
    if (!(magnitude >= DBL_MIN))
        return "a denominator, or the argument of a root or logarithm, is 0 or has underflowed. If "
               "it is a mean of weights, add a constant to their logarithm, and sample the inputs "
               "where the weights are large";
    double rounding_error = 0;
    for (size_t i = 0; i < arguments->count; i++) {
        double count = count_effective_evaluations(&arguments->means[i]->raw);
        if (count < MIN_EFFECTIVE_EVALUATIONS &&
            fabs(gradient[i] * arguments->values[i]) > magnitude / 10)
            return arena_printf(arguments->scratch,
                                "it depends on a division by `%s`, or its root or logarithm, and "
                                "that mean has an effective sample size of about %.0f. Use more "
                                "evaluations, or sample the inputs where the weights are large",
                                arguments->accumulator->config->outputs[arguments->outputs[i]],
                                fmax(count, 1));
        rounding_error += fabs(gradient[i]) * arguments->means[i]->final.rounding_error;
    }
    if (magnitude <=
        (t + SINGULARITY_MARGIN) * compute_linear_error(arguments, gradient) + rounding_error)
        return "a denominator, or the argument of a root or logarithm, is within a few standard "
               "errors of 0. Use more evaluations, or report that mean by itself";
    return nullptr;
}

// Returns the reason why the delta method is unreliable for this output, or null.
static const char *check_delta_method(const DerivedArguments *arguments, const Estimate *estimate,
                                      Curvature curvature, double t, bool errors_cancel) {
    for (size_t i = 0; i < arguments->derived->singularity_count; i++) {
        const char *reason = check_singularity(arguments, i, t);
        if (reason)
            return reason;
    }
    if (!isfinite(estimate->estimate) || !isfinite(estimate->mcse))
        return "the formula or its gradient is not finite at the means. Check its domain";
    for (size_t i = 0; i < arguments->count; i++)
        if (!interval_is_defined(arguments->means[i]->adjusted.interval))
            return arena_printf(
                arguments->scratch,
                "its argument `%s` has no interval. Resolve that output's diagnostic first",
                arguments->accumulator->config->outputs[arguments->outputs[i]]);
    for (size_t i = 0; errors_cancel && i < arguments->count; i++)
        if (series_may_have_unsampled_kink(&arguments->means[i]->final))
            return "the errors of its means cancel in every unit, but this is not proved for all "
                   "inputs, so a rare value may not have been sampled. Use more evaluations";
    if (isfinite(curvature.sd) && curvature.sd > MAX_CURVATURE * estimate->mcse)
        return "the formula's gradient is close to zero within the error of the means, so its "
               "error is not normal. Use more evaluations, or report the means themselves";
    return nullptr;
}

// Returns the t half-width, plus the largest contribution from the widening of an argument's
// interval. The search judges the tails of the linearization itself, so after one only an
// argument's discreteness counts.
static double compute_half_width(const DerivedArguments *arguments, const double *gradient,
                                 double mcse, double t, bool is_searched) {
    double widening = 0;
    for (size_t i = 0; i < arguments->count; i++) {
        Interval argument_interval = arguments->means[i]->adjusted.interval;
        const AdjustedInterval *adjusted = &arguments->means[i]->adjusted;
        bool is_discrete =
            (adjusted->minority_count > 0 || adjusted->is_rare) && !adjusted->has_missed_region;
        if (adjusted->precision_limited || arguments->mcses[i] == 0 ||
            (is_searched && !is_discrete))
            continue;
        double multiplier = fmax(argument_interval.high - arguments->values[i],
                                 arguments->values[i] - argument_interval.low) /
                            arguments->mcses[i];
        widening =
            fmax(widening, (multiplier - t) * fmin(fabs(gradient[i]) * arguments->mcses[i], mcse));
    }
    return t * mcse + (widening > 1e-3 * mcse ? widening : 0);
}

static ErrorSum compute_error_terms(const DerivedArguments *arguments, const double *gradient,
                                    double mcse, Arena *arena) {
    size_t count = 0;
    for (size_t i = 0; mcse != 0 && i < arguments->count; i++)
        count += arguments->means[i]->error.count;
    ErrorTerm *terms = ARENA_NEW(arena, ErrorTerm, count), *term = terms;
    for (size_t i = 0; mcse != 0 && i < arguments->count; i++) {
        for (size_t k = 0; k < arguments->means[i]->error.count; k++, term++) {
            *term = arguments->means[i]->error.terms[k];
            term->weight *= gradient[i] * arguments->mcses[i] / mcse;
        }
    }
    return (ErrorSum){terms, count};
}

double derived_linearize(const Accumulator *accumulator, const OutputMean *means,
                         const DerivedOutput *derived, double *gradient) {
    g_autoptr(Arena) temporary = arena_new();
    DerivedArguments arguments = collect_arguments(accumulator, means, derived, temporary);
    derived->evaluate(derived->context, arguments.values, gradient,
                      ARENA_NEW(temporary, double, arguments.count *arguments.count));
    return compute_linear_error(&arguments, gradient);
}

DerivedMean derived_estimate_output(const Accumulator *accumulator, const OutputMean *means,
                                    const DerivedOutput *derived, const SeriesFinding *finding,
                                    DiagnosticList *diagnostics, Arena *scratch) {
    g_autoptr(Arena) temporary = arena_new();
    DerivedArguments arguments = collect_arguments(accumulator, means, derived, temporary);
    double *gradient = ARENA_NEW(temporary, double, arguments.count);
    double *hessian = ARENA_NEW(temporary, double, arguments.count *arguments.count);
    Estimate estimate = {
        .name = arena_copy_string(diagnostics->arena, derived->name),
        .estimate = derived->evaluate(derived->context, arguments.values, gradient, hessian),
        .df = (uint64_t)arguments.df,
        .exact = true,
        .sd = NAN,
        .variance_ratio = NAN,
        .correlation = NAN,
        .derived = true,
    };
    estimate.mcse = compute_linear_error(&arguments, gradient);
    Curvature curvature =
        compute_curvature(&arguments, hessian, estimate.mcse > 0 ? estimate.mcse : 1);
    estimate.bias = isfinite(curvature.bias) ? curvature.bias : NAN;

    double rounding_error = DBL_EPSILON * fabs(estimate.estimate), variance_df = arguments.df;
    for (size_t i = 0; i < arguments.count; i++) {
        rounding_error += fabs(gradient[i]) * arguments.means[i]->final.rounding_error;
        estimate.exact &= arguments.means[i]->final.exact;
        variance_df = fmin(variance_df, series_get_variance_df(&arguments.means[i]->final));
    }
    double t = t_multiplier(accumulator->config->confidence, arguments.df);
    // When errors cancel, the remaining variance is the rounding error of their covariance.
    double covariance_rounding =
        sqrt(4 * DBL_EPSILON * (double)arguments.count) * find_largest_term(&arguments, gradient);
    rounding_error = fmax(rounding_error, t * covariance_rounding);
    curvature.sd -= covariance_rounding;
    double half_width =
        compute_half_width(&arguments, gradient, estimate.mcse, t, finding->is_complete);
    const char *reason =
        check_delta_method(&arguments, &estimate, curvature, t,
                           covariance_rounding > 0 && estimate.mcse <= covariance_rounding);
    estimate.exact &= !reason;
    AdjustedInterval adjusted = {
        .interval =
            reason ? NO_INTERVAL
                   : interval_from_half_width(estimate.estimate, fmax(half_width, rounding_error))};
    interval_apply_finding(&adjusted, finding, estimate.estimate,
                           fmax(estimate.mcse, rounding_error / t), arguments.df,
                           accumulator->config->confidence);
    estimate.interval = adjusted.interval;
    if (reason)
        diagnostics_add(diagnostics, "dominated", estimate.name, "There is no interval: %s.",
                        reason);
    else if (half_width < rounding_error && !estimate.exact && !adjusted.has_missed_region)
        diagnose_precision(diagnostics, estimate.name, rounding_error);
    else
        diagnose_finding(diagnostics, estimate.name, finding, &adjusted);
    return (DerivedMean){
        estimate, compute_error_terms(&arguments, gradient, estimate.mcse, scratch), variance_df};
}
