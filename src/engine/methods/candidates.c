// The table of candidates, their tuning stages, and the specs that run them.
#include "engine/methods/candidates.h"

#include "engine/unit_writer.h"

// A job may chain several tuning plans. Each has its own range of stream purposes, which the
// evaluations before it select.
enum { PURPOSES_PER_PLAN = 1 << 13, PURPOSE_RANGE_COUNT = (1 << 18) - 5 };

static const struct {
    const char *label;
    Method method;
    UnitKind unit;
    const char *design, *randomization;
    bool tent;
    double coordinate_nanoseconds; // a stage is divided into chunks before its point set exists
} candidates[CANDIDATE_COUNT] = {
    [CANDIDATE_IID] = {"iid", METHOD_IID, UNIT_SAMPLE, nullptr, nullptr, false, 0.15},
    [CANDIDATE_PAIRS] = {"antithetic", METHOD_ANTITHETIC, UNIT_PAIR, nullptr, nullptr, false, 0.15},
    [CANDIDATE_SOBOL] = {"nested sobol", METHOD_RQMC, UNIT_NET, "sobol", "nested", false, 0.3},
    [CANDIDATE_LATTICE] = {"lattice", METHOD_RQMC, UNIT_NET, "lattice", "shift", false, 0.15},
    [CANDIDATE_TENT] = {"lattice with tent", METHOD_RQMC, UNIT_NET, "lattice", "shift", true, 0.2},
};

const char *candidate_get_label(Candidate candidate) {
    return candidates[candidate].label;
}

bool candidate_is_net(Candidate candidate) {
    return candidates[candidate].unit == UNIT_NET;
}

uint64_t candidate_get_unit_size(Candidate candidate, uint64_t net_size) {
    return candidate_is_net(candidate) ? net_size : candidate == CANDIDATE_PAIRS ? 2 : 1;
}

// Returns the points of the plan's next stage, which has a stream of its own.
static PointSpec make_point_spec(const Plan *plan, Candidate candidate, uint64_t net_size,
                                 uint64_t net_count) {
    uint64_t range = plan->spec->frozen.pilot_evaluations % PURPOSE_RANGE_COUNT;
    uint64_t purpose = FIRST_CANDIDATE_PURPOSE + range * PURPOSES_PER_PLAN + plan->stages->len;
    return (PointSpec){.design = candidates[candidate].design,
                       .randomization = candidates[candidate].randomization,
                       .seed = plan->spec->seed,
                       .purpose = (uint32_t)purpose,
                       .dimension = plan->model->info->dimension,
                       .points = candidate_is_net(candidate) ? net_size : 1,
                       .units = net_size * net_count / candidate_get_unit_size(candidate, net_size),
                       .tent = candidates[candidate].tent};
}

bool candidate_is_supported(const Plan *plan, Candidate candidate) {
    PointSpec points = make_point_spec(plan, candidate, 2, 2);
    g_autoptr(PointSet) set = point_set_new(&points, &(Error){});
    return set != nullptr;
}

// The plain lattices that `pilot` reports keep the built-in generator, so that a user can change
// their `points`.
static const uint64_t *find_generator(const Plan *plan, Contender contender, uint64_t net_size) {
    bool is_lattice = g_strcmp0(candidates[contender.candidate].design, "lattice") == 0;
    return is_lattice && (plan->spec->method == METHOD_AUTO || contender.model->transform)
               ? lattice_find_sized_generator(net_size, plan->model->info->dimension)
               : nullptr;
}

Stage candidate_make_stage(const Plan *plan, Contender contender, uint64_t net_size,
                           uint64_t net_count) {
    Candidate candidate = contender.candidate;
    PointSpec spec = make_point_spec(plan, candidate, net_size, net_count);
    spec.generator = find_generator(plan, contender, net_size);
    spec.generator_length = spec.generator ? spec.dimension : 0;
    Stage stage = stage_make(contender.model, STAGE_TUNING, candidates[candidate].unit, &spec,
                             candidates[candidate].coordinate_nanoseconds);
    stage.candidate = candidate;
    stage.net_size = net_size;
    return stage;
}

bool candidate_check_budget(const Plan *plan, uint64_t min_budget, Error *error) {
    if (plan->spec->budget > MAX_EVALUATION_COUNT / 2)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, "budget",
                          "A job has at most 2^56 points in total. Request fewer.");
    if (plan->spec->budget >= min_budget)
        return true;
    fail_field(error, ERROR_TOO_FEW_UNITS, "budget", "`%s` needs a `budget` of at least %u.",
               method_names[plan->spec->method], (unsigned)min_budget);
    error_suggest_size(error, min_budget);
    return false;
}

uint64_t candidate_count_storable_units(const Plan *plan, Candidate candidate) {
    // In the worst case, each unit is a batch of its own.
    Stage stage = candidate_make_stage(plan, (Contender){plan->model, .candidate = candidate},
                                       candidate_get_unit_size(candidate, 2), 1);
    return plan->limits.unit_bytes / units_get_max_batch_bytes(&stage, 1);
}

void candidate_set_model(Spec *spec, const StageModel *model) {
    // The indices of simulators may change between two plans.
    if (!model->has_external_calls)
        spec->compilation = compilation_share(model->compilation, spec->arena);
    if (!model->transform)
        return;
    spec->transform = transform_copy(model->transform, spec->arena);
    spec_mark_given(spec, FIELD_TRANSFORM);
}

Spec *candidate_make_spec(const Plan *plan, const Spec *request, Contender contender,
                          uint64_t net_size, uint64_t unit_count) {
    Candidate candidate = contender.candidate;
    Spec *spec = arena_copy(request->arena, request, 1, sizeof *spec);
    candidate_set_model(spec, contender.model);
    spec->method = candidates[candidate].method;
    if (candidate != CANDIDATE_PAIRS) {
        spec_mark_absent(spec, FIELD_MIRROR);
        spec->mirror_count = 0;
    }
    if (unit_count > candidate_count_storable_units(plan, candidate) &&
        !plan->info.has_external_calls)
        spec->keep = KEEP_SUMMARIES;
    if (!candidate_is_net(candidate)) {
        spec->budget = unit_count * candidate_get_unit_size(candidate, net_size);
        return spec;
    }
    spec_mark_absent(spec, FIELD_BUDGET);
    spec->budget = 0;
    spec->points = net_size;
    spec->replicates = unit_count;
    spec->design = candidates[candidate].design;
    spec->randomization = candidates[candidate].randomization;
    spec->tent = candidates[candidate].tent;
    spec->generator = find_generator(plan, contender, net_size);
    if (spec->generator) {
        spec->generator_length = plan->model->info->dimension;
        spec_mark_given(spec, FIELD_GENERATOR);
    }
    static const SpecField net_fields[] = {FIELD_POINTS, FIELD_REPLICATES, FIELD_DESIGN,
                                           FIELD_RANDOMIZATION, FIELD_TENT};
    for (size_t i = 0; i < G_N_ELEMENTS(net_fields); i++)
        spec_mark_given(spec, net_fields[i]);
    return spec;
}
