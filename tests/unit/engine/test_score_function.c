// Tests the values, margins and gradients of models as functions of normal scores.
#include <math.h>

#include "engine/search/score_function.h"
#include "language/model.h"
#include "support/check.h"

static Model *compile_model(const char *text) {
    Error error = {};
    Model *model = model_compile(&(ModelSource){.text = text}, &DEFAULT_LIMITS, &error);
    if (!model)
        fail_msg("%s", error.detail);
    return model;
}

static ScoreFunction *compile_function(const Model *model, size_t max_margin_count) {
    const ModelInfo *info = model_get_info(model);
    return score_function_new(&(ScoreSource){info->graph, info->output_nodes, 1, info->dimension,
                                             .max_margin_count = max_margin_count,
                                             .has_gradients = true});
}

TEST(values_and_gradients_are_in_normal_scores) {
    g_autoptr(Model) model =
        compile_model("x ~ normal(1, 2); u ~ uniform(0, 1); b ~ bernoulli(0.025); max(x, u) + b");
    g_autoptr(ScoreFunction) function = compile_function(model, 16);
    const ScoreFunctionInfo *info = score_function_get_info(function);
    assert_int_equal(info->value_count, 3);
    assert_int_equal(info->margins[0].kind, MARGIN_JUMP);
    assert_int_equal(info->margins[1].kind, MARGIN_KINK);

    g_autoptr(ScoreEvaluator) evaluator = score_evaluator_new(function);
    const double points[] = {20, 0, 2, -1, 0, 0};
    double values[6], gradients[6];
    score_evaluator_evaluate(evaluator, points, 2, values);
    const double expected[] = {42, 1.959963984540054 - 2, 40.5, 0.5, 1.959963984540054, -1.5};
    for (size_t i = 0; i < 6; i++)
        assert_near(values[i], expected[i], 1e-13);

    score_evaluator_differentiate(evaluator, points, (uint32_t[]){0, 2}, 2, values, gradients);
    const double expected_gradients[] = {2, 0, 0, 2, -1 / sqrt(2 * M_PI), 0};
    assert_near(values[1], -1.5, 1e-13);
    for (size_t i = 0; i < 6; i++)
        assert_near(gradients[i], expected_gradients[i], 1e-13);
}

TEST(margins_of_a_loop_are_thinned_to_the_limit) {
    enum { STEP_COUNT = 1000, MARGIN_COUNT = 10 };
    g_autoptr(Model) model = compile_model(
        "w = 0; n = 0; for i in range(1000) { z ~ normal(0, 1); w += z; n += w > 3 }; n");
    g_autoptr(ScoreFunction) function = compile_function(model, MARGIN_COUNT);
    const ScoreFunctionInfo *info = score_function_get_info(function);
    assert_int_equal(info->margin_count, MARGIN_COUNT);
    assert_false(info->has_all_margins);

    g_autoptr(ScoreEvaluator) evaluator = score_evaluator_new(function);
    double point[STEP_COUNT], values[1 + MARGIN_COUNT], gradient[STEP_COUNT];
    for (size_t i = 0; i < STEP_COUNT; i++)
        point[i] = 1;
    score_evaluator_evaluate(evaluator, point, 1, values);
    assert_near(values[0], STEP_COUNT - 3, 0);
    for (size_t j = 1; j <= MARGIN_COUNT; j++)
        assert_near(values[j], 3 - 100 * (double)j, 0);
    score_evaluator_differentiate(evaluator, point, (uint32_t[]){2}, 1, values, gradient);
    for (size_t i = 0; i < STEP_COUNT; i++)
        assert_near(gradient[i], i < 200 ? -1 : 0, 0);
}

TEST_MAIN(cmocka_unit_test(values_and_gradients_are_in_normal_scores),
          cmocka_unit_test(margins_of_a_loop_are_thinned_to_the_limit))
