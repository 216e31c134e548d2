// The job builder of the public C API.
#include "library/job.h"

#include <math.h>
#include <string.h>

struct EstimandJob {
    Spec *spec;         // every field except `params` and `outputs`
    GArray *params;     // of NamedArray; owns the names and values, so replacing one frees it
    GPtrArray *outputs; // of names in the spec's arena
};

static void clear_param(void *element) {
    NamedArray *param = element;
    g_free((void *)param->name);
    g_free((void *)param->array.values);
}

EstimandJob *estimand_job_new(const char *model) {
    EstimandJob *job = g_new(EstimandJob, 1);
    *job =
        (EstimandJob){spec_new(), g_array_new(false, false, sizeof(NamedArray)), g_ptr_array_new()};
    g_array_set_clear_func(job->params, clear_param);
    job->spec->model = arena_copy_string(job->spec->arena, model);
    spec_mark_given(job->spec, FIELD_MODEL);
    return job;
}

void estimand_job_free(EstimandJob *job) {
    if (!job)
        return;
    spec_free(job->spec);
    g_array_unref(job->params);
    g_ptr_array_unref(job->outputs);
    g_free(job);
}

static void set_param(EstimandJob *job, const char *name, Shape shape, const double *values) {
    NamedArray param = {g_strdup(name),
                        {shape, g_memdup2(values, shape_size(shape) * sizeof *values)}};
    for (unsigned i = 0; i < job->params->len; i++) {
        if (strcmp(g_array_index(job->params, NamedArray, i).name, name) == 0) {
            g_array_remove_index(job->params, i);
            break;
        }
    }
    g_array_append_val(job->params, param);
    spec_mark_given(job->spec, FIELD_PARAMS);
}

void estimand_job_set_scalar(EstimandJob *job, const char *name, double value) {
    set_param(job, name, (Shape){}, &value);
}

void estimand_job_set_vector(EstimandJob *job, const char *name, const double *values,
                             size_t length) {
    set_param(job, name, (Shape){1, {length}}, values);
}

void estimand_job_set_matrix(EstimandJob *job, const char *name, const double *values, size_t rows,
                             size_t columns) {
    set_param(job, name, (Shape){2, {rows, columns}}, values);
}

void estimand_job_add_output(EstimandJob *job, const char *name) {
    g_ptr_array_add(job->outputs, arena_copy_string(job->spec->arena, name));
    spec_mark_given(job->spec, FIELD_OUTPUTS);
}

// Sets the method, and clears the fields of any earlier one.
static Spec *set_method(EstimandJob *job, Method method) {
    Spec *spec = job->spec;
    spec->given &= FIELD_BIT(FIELD_MODEL) | FIELD_BIT(FIELD_PARAMS) | FIELD_BIT(FIELD_OUTPUTS) |
                   FIELD_BIT(FIELD_SEED) | FIELD_BIT(FIELD_CONFIDENCE);
    spec->budget = spec->points = spec->replicates = 0;
    spec->design = spec->randomization = nullptr;
    spec->tent = false;
    spec->target = (Target){.absolute = NAN, .relative = NAN};
    spec->method = method;
    spec_mark_given(spec, FIELD_METHOD);
    return spec;
}

static Spec *set_method_and_budget(EstimandJob *job, Method method, uint64_t budget) {
    Spec *spec = set_method(job, method);
    spec->budget = budget;
    spec_mark_given(spec, FIELD_BUDGET);
    return spec;
}

void estimand_job_use_iid(EstimandJob *job, uint64_t budget) {
    set_method_and_budget(job, METHOD_IID, budget);
}

void estimand_job_use_antithetic(EstimandJob *job, uint64_t budget) {
    set_method_and_budget(job, METHOD_ANTITHETIC, budget);
}

void estimand_job_use_rqmc(EstimandJob *job, uint64_t points, uint64_t replicates,
                           const char *design, const char *randomization, bool tent) {
    Spec *spec = set_method(job, METHOD_RQMC);
    spec->points = points;
    spec_mark_given(spec, FIELD_POINTS);
    spec->replicates = replicates;
    spec_mark_given(spec, FIELD_REPLICATES);
    if (design) {
        spec->design = arena_copy_string(spec->arena, design);
        spec_mark_given(spec, FIELD_DESIGN);
    }
    if (randomization) {
        spec->randomization = arena_copy_string(spec->arena, randomization);
        spec_mark_given(spec, FIELD_RANDOMIZATION);
    }
    if (tent) {
        spec->tent = true;
        spec_mark_given(spec, FIELD_TENT);
    }
}

void estimand_job_use_auto(EstimandJob *job, uint64_t budget, double half_width, bool relative) {
    Spec *spec = set_method_and_budget(job, METHOD_AUTO, budget);
    *(relative ? &spec->target.relative : &spec->target.absolute) = half_width;
    spec_mark_given(spec, FIELD_TARGET);
}

void estimand_job_set_seed(EstimandJob *job, uint64_t seed) {
    job->spec->seed = seed;
    spec_mark_given(job->spec, FIELD_SEED);
}

void estimand_job_set_confidence(EstimandJob *job, double confidence) {
    job->spec->confidence = confidence;
    spec_mark_given(job->spec, FIELD_CONFIDENCE);
}

Spec *library_job_to_spec(const EstimandJob *job) {
    Spec spec = *job->spec;
    spec.params = (const NamedArray *)job->params->data;
    spec.param_count = job->params->len;
    spec.outputs = (NameList){(const char *const *)job->outputs->pdata, job->outputs->len};
    return spec_copy(&spec);
}
