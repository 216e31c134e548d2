// A fingerprint of everything besides the protocol that determines a plan's bits. A node computes a
// task only if its fingerprint equals the daemon's.
#pragma once

#include "engine/plan.h"

typedef struct {
    unsigned numerics_version;
    char system[128]; // the architecture and math libraries; empty if the model is portable
    char model[17];   // a digest of the plan's size, and of the model's values at a few points
} NumericsFingerprint;

// Returns the fingerprint of `plan` in this process.
NumericsFingerprint fingerprint_compute(const Plan *plan);

// Fails unless `expected` is this build's numerics version. It needs no plan, which a different
// release might be unable to compile.
bool fingerprint_check_version(unsigned expected, Error *error);

// Fails unless `plan` has the `expected` system and model digests in this process.
bool fingerprint_check(const Plan *plan, const NumericsFingerprint *expected, Error *error);
