// Backends compile a program and evaluate it on blocks of points. Every backend gives the bits of
// the reference evaluator on the program's graph, so the choice of one is not part of a protocol.
//
// An Executable is immutable, and threads share it. An Executor is the state for evaluating one,
// and belongs to one thread at a time.
#pragma once

#include <stdatomic.h>

#include "ir/coordinates.h"
#include "ir/program.h"

typedef struct Backend Backend;

// A backend's own executable and executor types start with these.
typedef struct {
    const Backend *backend;
    size_t bytes;             // roughly the memory that it holds
    size_t executor_bytes[2]; // an upper bound for one executor: without mirrors, and with them
} Executable;

typedef struct {
    const Backend *backend;
    // The results of the last evaluation: output k of member m is outputs[2 * k + m].
    double **outputs;
} Executor;

typedef struct {
    // If not null, each row is evaluated twice: member 0 as drawn, and member 1 mirrored.
    const MirrorMap *mirrors;
    const double *parameters; // the run-time parameters, which must outlive the executor
} ExecutorOptions;

// One simulator call of one evaluation.
typedef struct {
    size_t row;
    unsigned member;
    uint32_t call; // its number within the evaluation, below program_count_calls
    uint32_t simulator;
    const double *inputs;
    size_t input_count;
    double *results; // NaN until the hook writes them
    size_t result_count;
} ExecutorCall;

typedef struct {
    // Writes one coordinate of the block's rows [first, first + count) to `out`, which is aligned
    // and has capacity for BLOCK_POINTS values. A coordinate may be requested more than once.
    void (*draw)(void *context, uint32_t coordinate, size_t first, size_t count, double *out);
    void (*call)(void *context, const ExecutorCall *call);
    void *context;
    const atomic_bool *stop; // if not null, it is polled between operations, inside loops too
} ExecutorHooks;

// The descriptor of a backend. The functions below state the contract of each member.
struct Backend {
    const char *name;
    bool (*supports)(const Program *program);
    Executable *(*compile)(const Program *program);
    void (*free_executable)(Executable *executable);
    Executor *(*new_executor)(const Executable *executable, const ExecutorOptions *options);
    void (*free_executor)(Executor *executor);
    bool (*evaluate)(Executor *executor, size_t row_count, const ExecutorHooks *hooks);
};

// Compiles `program`, which must outlive the result, with the first backend that supports it. The
// interpreter supports every program.
Executable *backend_compile(const Program *program);

// Frees `executable`, which may be null.
void executable_free(Executable *executable);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Executable, executable_free)

// Returns an executor for `executable`, which must outlive it. `options` may be null.
Executor *executor_new(const Executable *executable, const ExecutorOptions *options);

// Frees `executor`, which may be null.
void executor_free(Executor *executor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Executor, executor_free)

// Evaluates `row_count` points, at most BLOCK_POINTS. Returns false if `hooks->stop` was set.
bool executor_evaluate(Executor *executor, size_t row_count, const ExecutorHooks *hooks);

// Returns the values of `output` for `member` 0 or 1 in the last evaluation: BLOCK_POINTS aligned
// numbers, which the caller may overwrite. Those past its `row_count` are unspecified. The address
// is the same after every evaluation.
static inline double *executor_get_output(const Executor *executor, size_t output,
                                          unsigned member) {
    return executor->outputs[2 * output + member];
}
