// Converts a job of the public API to the engine's spec.
#pragma once

#include <estimand/estimand.h>

#include "engine/spec.h"

// Returns a new spec, which the caller owns, with the fields of `job`.
Spec *library_job_to_spec(const EstimandJob *job);
