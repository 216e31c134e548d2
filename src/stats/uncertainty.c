// Arithmetic on uncertainties. It uses hypot and ratios, so that no square overflows.
#include "stats/uncertainty.h"

#include "stats/intervals/classical.h"

static double get_multiplier(double confidence, double df) {
    return t_multiplier(confidence, df > 0 ? df : INFINITY);
}

Uncertainty uncertainty_from_estimate(const Estimate *estimate, double confidence) {
    double df = (double)estimate->df, multiplier = get_multiplier(confidence, df);
    if (!interval_is_defined(estimate->interval))
        return (Uncertainty){estimate->mcse, df, NAN, NAN};
    return (Uncertainty){estimate->mcse, df,
                         fmax(estimate->estimate - estimate->interval.low, 0) / multiplier,
                         fmax(estimate->interval.high - estimate->estimate, 0) / multiplier};
}

Uncertainty uncertainty_scale(Uncertainty uncertainty, double factor) {
    if (factor == 0)
        return (Uncertainty){};
    double size = fabs(factor), below = size * uncertainty.below, above = size * uncertainty.above;
    return (Uncertainty){size * uncertainty.mcse, uncertainty.df, factor > 0 ? below : above,
                         factor > 0 ? above : below};
}

// Returns the term of `part` in the reciprocal of the degrees of freedom of a sum.
static double get_reciprocal_df_share(Uncertainty part, double total_mcse) {
    return part.mcse > 0 && part.df > 0 ? pow(part.mcse / total_mcse, 4) / part.df : 0;
}

Uncertainty uncertainty_add(Uncertainty first, Uncertainty second) {
    double mcse = hypot(first.mcse, second.mcse);
    double reciprocal_df =
        get_reciprocal_df_share(first, mcse) + get_reciprocal_df_share(second, mcse);
    return (Uncertainty){mcse, reciprocal_df > 0 ? 1 / reciprocal_df : fmax(first.df, second.df),
                         hypot(first.below, second.below), hypot(first.above, second.above)};
}

Interval uncertainty_get_interval(Uncertainty uncertainty, double centre, double confidence) {
    double multiplier = get_multiplier(confidence, uncertainty.df);
    Interval interval = {centre - multiplier * uncertainty.below,
                         centre + multiplier * uncertainty.above};
    return isfinite(interval.low) && isfinite(interval.high) ? interval : NO_INTERVAL;
}
