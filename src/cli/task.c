// `estimand task`: the command that Slurm runs on a node.
#include "cli/commands.h"
#include "evaluators/slurm/compute.h"

enum { MAX_THREAD_COUNT = 4096 };

static bool parse_integer(const char *text, uint64_t min_value, uint64_t max_value,
                          uint64_t *number) {
    return g_ascii_string_to_unsigned(text, 10, min_value, max_value, number, nullptr);
}

// Leaves `number` unchanged if the environment variable `name` is not set.
static bool read_environment_integer(const char *name, uint64_t min_value, uint64_t max_value,
                                     uint64_t *number) {
    return !g_getenv(name) || parse_integer(g_getenv(name), min_value, max_value, number);
}

static ExitStatus run_task(char **operands) {
    uint64_t first_index, array_index = 0, thread_count = 1;
    if (!parse_integer(operands[1], 0, INT64_MAX, &first_index))
        return report_usage("'%s' is not a task index.", operands[1]);
    if (!read_environment_integer("SLURM_ARRAY_TASK_ID", 0, INT64_MAX, &array_index))
        return report_usage("SLURM_ARRAY_TASK_ID must be a non-negative integer.");
    if (!read_environment_integer("SLURM_CPUS_ON_NODE", 1, MAX_THREAD_COUNT, &thread_count))
        return report_usage("SLURM_CPUS_ON_NODE must be from 1 to %d.", MAX_THREAD_COUNT);
    Error error;
    bool has_succeeded = cluster_compute_task(operands[0], first_index + array_index,
                                              (unsigned)thread_count, &error);
    return has_succeeded ? STATUS_OK : report_command_failure(&error);
}

const Command task_command = {
    .name = "task",
    .operands = "DIRECTORY INDEX",
    .min_operand_count = 2,
    .max_operand_count = 2,
    .summary = "Compute one task of a cluster job, as Slurm's nodes do",
    .details = "The daemon submits this for a job with \"evaluator\": \"slurm\". It reads the "
               "manifest in\nDIRECTORY and writes INDEX.result there. Under Slurm it adds "
               "SLURM_ARRAY_TASK_ID to INDEX,\nand runs SLURM_CPUS_ON_NODE threads.\n",
    .run = run_task,
};
