// The evaluators that the configuration enables. The set is immutable, so it needs no lock.
#pragma once

#include "service/evaluator.h"

typedef struct EvaluatorSet EvaluatorSet;

typedef struct {
    const EvaluatorKind *kind; // null for a local plan
    void *self;
} EvaluatorInstance;

// Configures each of the null-terminated `kinds`. A plan goes to the first kind that accepts it.
EvaluatorSet *evaluator_set_new(const EvaluatorKind *const *kinds, Config *config);

// Opens every evaluator for `service`, and stops at the first error.
bool evaluator_set_open(const EvaluatorSet *set, Service *service, Error *error);

// Closes every evaluator, and frees `set`.
void evaluator_set_free(EvaluatorSet *set);

// Returns the `self` of `kind`, or null if it is disabled.
void *evaluator_set_get_instance(const EvaluatorSet *set, const EvaluatorKind *kind);

// Returns the `*count` simulators that `spec` may call, owned by `arena`. May block briefly.
const Simulator *evaluator_set_list_simulators(const EvaluatorSet *set, const Spec *spec,
                                               Arena *arena, size_t *count);

// Sets `evaluator` to the one that runs `plan`. Fails if that one is disabled.
bool evaluator_set_find(const EvaluatorSet *set, const Plan *plan, EvaluatorInstance *evaluator,
                        Error *error);

// Returns what the evaluator of `plan` adds to its resources: nothing for a local plan.
EvaluatorUsage evaluator_set_estimate_usage(const EvaluatorSet *set, const Plan *plan);

// Calls every `forget_job` hook with `id`.
void evaluator_set_forget_job(const EvaluatorSet *set, JobId id);

// Returns whether the daemon's workers compute `plan` without an evaluator.
bool plan_is_local(const Plan *plan);
