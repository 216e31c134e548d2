// The memory that a plan needs is known only once it is compiled. If it is not available then, the
// plans are dropped during the wait, and compiled again afterwards.
#include "service/plan_loader.h"

#include "base/version.h"
#include "service/planner.h"

static void drop_plans(PlanLoader *loader) {
    for (size_t i = 0; i < loader->loaded_count; i++)
        g_clear_pointer(&loader->plans[i].plan, plan_unref);
    loader->loaded_count = 0;
}

void plan_loader_clear(PlanLoader *loader) {
    drop_plans(loader);
    g_clear_pointer(&loader->memory, memory_reservation_free);
}

uint64_t plan_estimate_recompute_bytes(const Plan *plan) {
    PlanMemory memory = plan_estimate_memory(plan);
    return memory.state_bytes + memory.workspace_bytes + memory.chunk_bytes;
}

bool loaded_plan_has_current_numerics(const LoadedPlan *loaded) {
    return loaded->numerics_version == NUMERICS_VERSION;
}

bool loaded_plan_check_numerics(const LoadedPlan *loaded, const char *subject, Error *error) {
    return loaded_plan_has_current_numerics(loaded) ||
           fail(error, ERROR_VERSION_MISMATCH,
                "Job %s ran under numerics version %u. Version %d would compute %s that round "
                "differently: replay the job, and read the %s of the replay.",
                job_id_to_text(loaded->job->id).text, loaded->numerics_version, NUMERICS_VERSION,
                subject, subject);
}

static void complete_loading(void *context) {
    completion_invoke(((PlanLoader *)context)->done, nullptr);
}

static void compile_next_plan(void *context);

// Submits the next step as a task, unless there is an `error`.
static void continue_loading(void *context, const Error *error) {
    PlanLoader *loader = context;
    bool is_complete = loader->loaded_count == loader->plan_count;
    Error stopping;
    fail_stopping(&stopping);
    if (error ||
        !try_submit_task(loader->service, is_complete ? loader->task_kind : TASK_SHORT,
                         loader->owner, is_complete ? complete_loading : compile_next_plan, loader))
        completion_invoke(loader->done, error ? error : &stopping);
}

// Returns true if the loader holds the memory for its plans so far. Otherwise it waits for that
// memory, and then starts again.
static bool reserve_memory(PlanLoader *loader) {
    uint64_t bytes = loader->fixed_bytes;
    for (size_t i = 0; i < loader->loaded_count; i++) {
        const Plan *plan = loader->plans[i].plan;
        bytes += plan_estimate_memory(plan).plan_bytes + loader->estimate_bytes(plan);
    }
    if (bytes <= memory_reservation_get_bytes(loader->memory) ||
        memory_reservation_try_acquire(loader->memory, bytes))
        return true;
    drop_plans(loader);
    memory_reservation_acquire(loader->memory, bytes, (Completion){continue_loading, loader});
    return false;
}

static Spec *load_spec(void *context, Error *error) {
    PlanLoader *loader = context;
    LoadedPlan *loaded = &loader->plans[loader->loaded_count];
    Spec *spec = planner_load_numbered_spec(loader->service, loaded->job->id,
                                            loaded->protocol_number, error);
    if (spec)
        loaded->numerics_version = spec->frozen.numerics_version;
    return spec;
}

static void handle_plan(void *context, CompiledPlan given, const Error *error) {
    PlanLoader *loader = context;
    g_auto(CompiledPlan) compiled = given;
    if (!error)
        loader->plans[loader->loaded_count++].plan = plan_ref(compiled.plan);
    if (error || reserve_memory(loader))
        continue_loading(loader, error);
}

static void compile_next_plan(void *context) {
    PlanLoader *loader = context;
    const JobRecord *job = loader->plans[loader->loaded_count].job;
    planner_compile(loader->service, (PlanRequest){.owner = loader->owner,
                                                   .purpose = PLAN_TO_READ,
                                                   .input_bytes = job->document_size,
                                                   .create_spec = load_spec,
                                                   .done = handle_plan,
                                                   .context = loader});
}

void plan_loader_start(PlanLoader *loader) {
    loader->memory = memory_reservation_new(loader->service->memory, MEMORY_REQUEST, loader->owner);
    if (loader->plan_count == 0 && !reserve_memory(loader))
        return;
    if (loader->plan_count == 0 && loader->task_kind == TASK_READ)
        complete_loading(loader);
    else
        continue_loading(loader, nullptr);
}
