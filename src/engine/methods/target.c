// Checks a result against the target that its run was sized for.
#include "engine/methods/target.h"

#include <math.h>

#include "base/text.h"

double target_get_half_width(const Target *target, double magnitude) {
    return fmax(target->absolute, target->relative * magnitude); // fmax ignores an absent one, NaN
}

// Returns null if `estimate` meets `target`. `subject` names what it estimates.
static const char *describe_miss(const Target *target, double estimate, Interval interval,
                                 const char *subject, Arena *arena) {
    double max_half_width = target_get_half_width(target, fabs(estimate));
    double half_width = (interval.high - interval.low) / 2;
    if (half_width <= max_half_width)
        return nullptr;
    if (isnan(half_width))
        return arena_printf(arena,
                            "The target is not met, because there is no interval%s. The other "
                            "diagnostics give the reason.",
                            subject);
    return arena_printf(arena,
                        "The interval's half-width%s is %.3g, and the target was %.3g. The run was "
                        "sized in advance, and extending it would invalidate the interval's "
                        "coverage. If it used most of `budget`, raise that; if not, the pilot "
                        "underestimated the variance, so set a smaller `target`.",
                        subject, half_width, max_half_width);
}

// As describe_miss, for the first of the `count` `quantiles`, of the kind `noun`, that misses.
static const char *describe_quantile_miss(const Target *target, const QuantileEstimate *quantiles,
                                          size_t count, const char *noun, Arena *arena) {
    const char *message = nullptr;
    for (size_t i = 0; i < count && !message; i++) {
        g_autofree char *subject =
            g_strdup_printf(" for the %s %s", text_number(quantiles[i].p).text, noun);
        message =
            describe_miss(target, quantiles[i].estimate, quantiles[i].interval, subject, arena);
    }
    return message;
}

void target_check_result(const Target *target, const bool *is_targeted, Result *result,
                         Arena *arena) {
    Diagnostic *diagnostics = result_reserve_diagnostics(result, result->output_count, arena);
    for (size_t i = 0; i < result->output_count; i++) {
        if (!is_targeted[i])
            continue;
        const Estimate *output = &result->outputs[i];
        const char *message = describe_miss(target, output->estimate, output->interval, "", arena);
        if (!message)
            message = describe_quantile_miss(target, output->quantiles, output->quantile_count,
                                             "quantile", arena);
        if (!message)
            message = describe_quantile_miss(target, output->shortfalls, output->shortfall_count,
                                             "expected shortfall", arena);
        if (message)
            diagnostics[result->diagnostic_count++] =
                (Diagnostic){"target_not_met", output->name, message};
    }
}
