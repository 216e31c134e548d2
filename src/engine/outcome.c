// The lifetime of an outcome.
#include "engine/outcome.h"

Diagnostic *result_reserve_diagnostics(Result *result, size_t extra_count, Arena *arena) {
    Diagnostic *diagnostics = ARENA_NEW(arena, Diagnostic, result->diagnostic_count + extra_count);
    for (size_t i = 0; i < result->diagnostic_count; i++)
        diagnostics[i] = result->diagnostics[i];
    result->diagnostics = diagnostics;
    return diagnostics;
}

Outcome *outcome_new() {
    Arena *arena = arena_new();
    Outcome *outcome = ARENA_NEW(arena, Outcome, 1);
    outcome->arena = arena;
    return outcome;
}

void outcome_free(Outcome *outcome) {
    if (outcome)
        arena_free(outcome->arena);
}

Spec *outcome_copy_request(Outcome *outcome, const Spec *protocol) {
    Spec *request = arena_adopt(outcome->arena, spec_copy(protocol), (GDestroyNotify)spec_free);
    request->frozen = (FrozenFields){};
    return request;
}
