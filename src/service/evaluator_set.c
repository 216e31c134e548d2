// The evaluator set: an array of instances, and a loop for each hook.
#include "service/evaluator_set.h"

struct EvaluatorSet {
    size_t count;
    EvaluatorInstance instances[];
};

#define FOR_EACH_EVALUATOR(instance, set)                                                          \
    for (const EvaluatorInstance *instance = (set)->instances;                                     \
         (instance) < (set)->instances + (set)->count; (instance)++)

EvaluatorSet *evaluator_set_new(const EvaluatorKind *const *kinds, Config *config) {
    size_t kind_count = 0;
    while (kinds[kind_count])
        kind_count++;
    EvaluatorSet *set = g_malloc0(sizeof *set + kind_count * sizeof(EvaluatorInstance));
    for (size_t i = 0; i < kind_count; i++) {
        void *self = kinds[i]->configure(config);
        if (self)
            set->instances[set->count++] = (EvaluatorInstance){kinds[i], self};
    }
    return set;
}

bool evaluator_set_open(const EvaluatorSet *set, Service *service, Error *error) {
    FOR_EACH_EVALUATOR (instance, set)
        if (!instance->kind->open(instance->self, service, error))
            return false;
    return true;
}

void evaluator_set_free(EvaluatorSet *set) {
    FOR_EACH_EVALUATOR (instance, set)
        instance->kind->close(instance->self);
    g_free(set);
}

void *evaluator_set_get_instance(const EvaluatorSet *set, const EvaluatorKind *kind) {
    FOR_EACH_EVALUATOR (instance, set)
        if (instance->kind == kind)
            return instance->self;
    return nullptr;
}

const Simulator *evaluator_set_list_simulators(const EvaluatorSet *set, const Spec *spec,
                                               Arena *arena, size_t *count) {
    const Simulator *simulators = nullptr;
    *count = 0;
    FOR_EACH_EVALUATOR (instance, set)
        if (instance->kind->list_simulators && *count == 0)
            simulators = instance->kind->list_simulators(instance->self, spec, arena, count);
    return simulators;
}

bool plan_is_local(const Plan *plan) {
    const PlanInfo *info = plan_get_info(plan);
    return info->protocol->evaluator == EVALUATOR_LOCAL && !info->has_external_calls;
}

static EvaluatorInstance find_instance(const EvaluatorSet *set, const Plan *plan) {
    if (!plan_is_local(plan))
        FOR_EACH_EVALUATOR (instance, set)
            if (instance->kind->accepts_plan(plan))
                return *instance;
    return (EvaluatorInstance){};
}

bool evaluator_set_find(const EvaluatorSet *set, const Plan *plan, EvaluatorInstance *evaluator,
                        Error *error) {
    *evaluator = find_instance(set, plan);
    if (evaluator->kind || plan_is_local(plan))
        return true;
    EvaluatorType requested = plan_get_info(plan)->protocol->evaluator;
    return fail_field(error, ERROR_INVALID_VALUE, "evaluator",
                      "This server is not set up for the evaluator '%s'.%s",
                      evaluator_names[requested],
                      requested == EVALUATOR_SLURM ? " The operator enables it with --slurm." : "");
}

EvaluatorUsage evaluator_set_estimate_usage(const EvaluatorSet *set, const Plan *plan) {
    const EvaluatorKind *kind = find_instance(set, plan).kind;
    return kind && kind->estimate_usage ? kind->estimate_usage(plan) : (EvaluatorUsage){};
}

void evaluator_set_forget_job(const EvaluatorSet *set, JobId id) {
    FOR_EACH_EVALUATOR (instance, set)
        if (instance->kind->forget_job)
            instance->kind->forget_job(instance->self, id);
}
