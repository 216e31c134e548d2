// Reconstructs the point of a failed evaluation, and finds its inputs and the line that failed.
#include "engine/failure_report.h"

#include <inttypes.h>

#include "engine/input_saturation.h"
#include "engine/stage_points.h"
#include "engine/units.h"

static void append_cause(const Plan *plan, const EvaluationFailure *failure,
                         const FailureOrigin *origin, Error *error) {
    const char *simulator = failure->simulator < plan->simulator_count
                                ? plan->simulators[failure->simulator].name
                                : nullptr;
    error->line = (int)origin->line;
    if (error->line)
        error_append(error, ", at line %d", error->line);
    if (failure->kind == FAILURE_NON_FINITE)
        error_append(error, ": %s.", origin->reason);
    else if (simulator)
        error_append(error, ": the simulator '%s' gave no value (%s).", simulator, failure->reason);
    else
        error_append(error, ": the client gave no value (%s).", failure->reason);
}

const FailureReport *failure_report_new(const Plan *plan, const StageState *state, Arena *arena) {
    const Stage *stage = state->stage;
    const StageModel *model = stage->model;
    const EvaluationFailure *failure = &state->status.failure;
    g_autofree double *point = g_new(double, model->info->dimension + 1);
    stage_write_points(stage, (RowRange){failure->row, 1}, (unsigned)failure->member, point);

    FailureReport *report = ARENA_NEW(arena, FailureReport, 1);
    NamedArray *inputs = nullptr;
    report->omits_inputs = model->info->dimension > MAX_REPORTED_DIMENSION;
    if (!report->omits_inputs)
        report->input_count = model_evaluate_inputs(model->model, point, arena, &inputs);
    report->inputs = inputs;
    report->unit = stage_find_row_unit(stage, failure->row);
    report->output = arena_copy_string(arena, stage->config.outputs[failure->output]);

    Error *error = &report->error;
    fail(error, ERROR_EVALUATION_FAILED, "An evaluation of '%s' failed in %s %" PRIu64 "%s",
         report->output, unit_kind_names[stage->config.unit], report->unit,
         stage->role == STAGE_TUNING ? " of the pilot" : "");
    if (failure->kind == FAILURE_OVERFLOW) {
        error_append(error, ": subtracting its controls overflows. Check their coefficients.");
        return report;
    }
    FailureOrigin origin = model_trace_failure(model->model, point, failure->output);
    append_cause(plan, failure, &origin, error);
    if (failure->kind == FAILURE_NON_FINITE &&
        input_saturation_explains_failure(model, point, failure->output))
        error_append(error, " An input has underflowed, overflowed or rounded to its bound here, "
                            "and the output is finite at the adjacent double. Sample a transformed "
                            "variable instead, such as its logarithm.");
    else if (model->is_control[failure->output])
        error_append(error, " A control cannot be substituted, because its stated mean would no "
                            "longer hold. Correct the model, or remove the control.");
    else if (stage->config.gradient_count > 0)
        error_append(error, " Correct the model%s.",
                     failure->output < model->info->output_count ? "" : ", or omit `gradient`");
    else
        error_append(error, " Correct the model, or set `on_failure.value` to the value to "
                            "substitute for a failed evaluation.");
    return report;
}
