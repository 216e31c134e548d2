// The interface between the service and its evaluators, which supply a job's chunks from outside
// the daemon: from simulators, clients or a cluster. Each kind of evaluator is one constant
// descriptor, which the program passes to service_new. Admission, scheduling, checkpoints, results,
// cancellation and recovery are the service's, and are the same for every kind.
#pragma once

#include "engine/pool.h"
#include "service/service.h"

// An unfinished job. It has one run at a time; a pilot and the plan that it chose are two runs,
// which `protocol->frozen.chosen_by` distinguishes.
typedef struct Job Job;

typedef enum {
    RUN_FINISHED,    // its last chunk, or a failed one, was merged; that is not yet durable
    RUN_ABORTED,     // the job was cancelled, or job_fail was called
    RUN_INTERRUPTED, // the daemon is stopping, and the next one will restart the run
} RunEndReason;

// Upper bounds on what an evaluator adds to the resources of a plan.
typedef struct {
    uint64_t call_bytes; // of disk, for the stored answer to one external call, besides its values
    uint64_t memory_bytes; // reserved from the memory budget for as long as the run lasts
} EvaluatorUsage;

// Returns the disk space for the answers to the calls of one evaluation of `program`.
static inline uint64_t usage_get_evaluation_bytes(EvaluatorUsage usage, const Program *program) {
    return program_count_calls(program) * usage.call_bytes +
           program_count_call_results(program) * sizeof(double);
}

// `self` is the result of `configure`. No hook is called under a lock of the service. Those marked
// optional may be null.
struct EvaluatorKind {
    const char *name;

    // Reads its settings, with no other effect. Returns null if this kind is disabled.
    void *(*configure)(Config *config);

    // Called once the store is open, and before any run starts.
    bool (*open)(void *self, Service *service, Error *error);

    // Optional. Returns the `*count` simulators that `spec` may call, copied into `arena`. May
    // block briefly.
    const Simulator *(*list_simulators)(void *self, const Spec *spec, Arena *arena, size_t *count);

    // Returns whether `plan` is of this kind. Never called for a local plan without external calls.
    bool (*accepts_plan)(const Plan *plan);

    // Optional. The last check of a validation or a submission. May block briefly.
    bool (*validate_plan)(void *self, const Plan *plan, Error *error);

    // Optional. Returns the resources that a run of `plan` needs. Must not block.
    EvaluatorUsage (*estimate_usage)(const Plan *plan);

    // Starts a run, or resumes it after a restart; the first chunk needed is `next_chunk`. Fills
    // `source`, whose context is the run's state. May read the store and block briefly. An error
    // fails the job. `job` and `plan` stay valid until `stop_run` has returned.
    bool (*start_run)(void *self, Job *job, Plan *plan, uint64_t next_chunk, ChunkSource *source,
                      Error *error);

    // Called once for each started run, after its last call of `produce`. Must not block.
    void (*stop_run)(void *self, void *run, RunEndReason reason);

    // Optional. Called when a job has ended durably and its runs, if this daemon started any, have
    // stopped. Its rows with `REFERENCES unfinished ON DELETE CASCADE` are gone. Must not block.
    void (*forget_job)(void *self, JobId id);

    // Frees `self`, after every `stop_run`, even if `open` failed or was never called. If it was
    // called, the store is still open, and store_flush waits for the evaluator's writes.
    void (*close)(void *self);
};

// The functions below are thread-safe, and may be called under a lock of the evaluator. None blocks
// or calls a hook, and each is harmless after the run has ended.

// Adds a reference to `job`, and returns it.
Job *job_ref(Job *job);

// Releases a reference to `job`, which may be null.
void job_unref(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_unref)

// Returns the id of `job`.
JobId job_get_id(const Job *job);

// Returns the owner of `job`.
OwnerId job_get_owner(const Job *job);

// Returns the job that `job` replays, or 0.
JobId job_get_replay_of(const Job *job);

// Returns whether `job` has a run for which the pool does nothing until a chunk is woken.
bool job_is_idle(Job *job);

// Has `produce` called again for the parked `chunk`.
void job_wake_chunk(Job *job, uint64_t chunk);

// Has `produce` called again for every parked chunk.
void job_wake_all_chunks(Job *job);

// Sets the job document's `waiting` to a copy of `reason`, or clears it if `reason` is null.
void job_set_wait_reason(Job *job, const char *reason);

// Reports the run's durable `evaluation_count`, which may be ahead of its merged chunks.
void job_report_progress(Job *job, uint64_t evaluation_count);

// Requests a checkpoint once the chunks before `chunk` are merged, as a long wait may follow.
void job_request_checkpoint(Job *job, uint64_t chunk);

// Returns how many leading chunks of the run are committed, and will never be requested again.
uint64_t job_get_committed_chunk_count(Job *job);

// Ends `job` as failed with `error`, unless its terminal state is already decided.
void job_fail(Job *job, const Error *error);

// Records that the device with the interned `name` has computed part of `job`.
void job_record_device(Job *job, const char *name);
