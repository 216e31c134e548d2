// The argument of a quantile function, in whichever representation keeps its digits. A coordinate
// is used as it is. A `u=` that is a known distribution function, such as normal_cdf(z), is
// replaced by that function's argument, so neither tail rounds. Each accessor returns a node, with
// an error of a few ulp of the log-odds.
#pragma once

#include "distributions/context.h"

// Returns the probability of the statement's element `index`, and sets `context->coordinate`. A
// `u=` outside [0, 1] is NaN, or rejects the statement if it is constant.
Probability sampling_read_probability(SamplingContext *context, ElementIndex index);

// Returns u.
NodeId probability_get_lower(Graph *graph, Probability u);

// Returns 1 - u.
NodeId probability_get_upper(Graph *graph, Probability u);

// Returns 1 - u, as a Probability.
Probability probability_complement(Graph *graph, Probability u);

// Returns u as finite log-odds, except that it may be 0 or 1 at a bound of `support`. At an
// unbounded end, 0 becomes 2^-1022 and 1 becomes 1 - 2^-53.
Probability probability_to_log_odds(SamplingContext *context, Probability u, SupportKind support);

// Returns -log(1 - u), which is finite.
NodeId probability_get_hazard(SamplingContext *context, Probability u, SupportKind support);

// Returns log(-log(1 - u)), without underflow.
NodeId probability_get_log_hazard(SamplingContext *context, Probability u, SupportKind support);

// Returns the standard normal quantile of u.
NodeId probability_get_normal_score(SamplingContext *context, Probability u);

// Returns the log-odds of the u with -log(1 - u) = `hazard`, which is in [0, infinity].
NodeId make_log_odds_from_hazard(Graph *graph, NodeId hazard);

// As make_log_odds_from_hazard, given the logarithm of the hazard.
NodeId make_log_odds_from_log_hazard(Graph *graph, NodeId log_hazard);

// Returns the probability with the given `log_odds`.
NodeId make_logistic(Graph *graph, NodeId log_odds);
