// Distribution functions for the model language. Each returns the node of P(X <= x), for any x, in
// the graph of `sampler`. The node is NaN where a parameter is invalid. The relative error of the
// smaller tail is below 5e-12 for shapes up to 1e4. Passed as `u=`, the node keeps both tails.
#pragma once

#include "distributions/distributions.h"

// For the gamma distribution with scale 1.
NodeId sampler_make_gamma_cdf(Sampler *sampler, NodeId x, NodeId shape);

// For the beta distribution.
NodeId sampler_make_beta_cdf(Sampler *sampler, NodeId x, NodeId a, NodeId b);

// For Student's t distribution.
NodeId sampler_make_student_t_cdf(Sampler *sampler, NodeId x, NodeId df);
