// The list of backends, and the dispatch to them.
#include "backend/backend.h"

#include "backend/interpreter/interpreter.h"

// In order of preference.
static const Backend *const backends[] = {&interpreter_backend};

Executable *backend_compile(const Program *program) {
    for (size_t i = 0; i < G_N_ELEMENTS(backends); i++) {
        if (!backends[i]->supports(program))
            continue;
        Executable *executable = backends[i]->compile(program);
        executable->backend = backends[i];
        return executable;
    }
    g_assert_not_reached();
}

void executable_free(Executable *executable) {
    if (executable)
        executable->backend->free_executable(executable);
}

Executor *executor_new(const Executable *executable, const ExecutorOptions *options) {
    Executor *executor =
        executable->backend->new_executor(executable, options ? options : &(ExecutorOptions){});
    executor->backend = executable->backend;
    return executor;
}

void executor_free(Executor *executor) {
    if (executor)
        executor->backend->free_executor(executor);
}

bool executor_evaluate(Executor *executor, size_t row_count, const ExecutorHooks *hooks) {
    return executor->backend->evaluate(executor, row_count, hooks);
}
