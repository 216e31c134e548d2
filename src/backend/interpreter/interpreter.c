// The interpreter's backend descriptor.
#include "backend/interpreter/interpreter.h"

#include "backend/interpreter/executor.h"

static bool supports_every_program([[maybe_unused]] const Program *program) {
    return true;
}

static Executable *compile_executable(const Program *program) {
    InterpreterCode *code = interpreter_compile(program);
    for (unsigned member_count = 1; member_count <= 2; member_count++)
        code->base.executor_bytes[member_count - 1] = interpreter_get_bytes(code, member_count);
    return &code->base;
}

const Backend interpreter_backend = {
    .name = "interpreter",
    .supports = supports_every_program,
    .compile = compile_executable,
    .free_executable = interpreter_code_free,
    .new_executor = interpreter_new,
    .free_executor = interpreter_free,
    .evaluate = interpreter_evaluate,
};
