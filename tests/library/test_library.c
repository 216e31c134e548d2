// The public C API, through the shared library.
#include <estimand/estimand.h>
#include <pthread.h>

#include "support/check.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EstimandEngine, estimand_engine_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EstimandJob, estimand_job_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EstimandResult, estimand_result_free)

static EstimandJob *make_seeded_job(const char *model) {
    EstimandJob *job = estimand_job_new(model);
    estimand_job_set_seed(job, 7);
    return job;
}

static EstimandResult *run_job(const EstimandJob *job) {
    g_autoptr(EstimandEngine) engine = estimand_engine_new(2);
    return estimand_run(engine, job);
}

static void assert_mean(const EstimandResult *result, size_t output, double mean) {
    if (estimand_result_error(result))
        fail_msg("%s", estimand_result_error(result));
    assert_near(estimand_result_figure(result, output, ESTIMAND_ESTIMATE), mean,
                5 * estimand_result_figure(result, output, ESTIMAND_MCSE));
}

static double get_half_width(const EstimandResult *result) {
    return (estimand_result_figure(result, 0, ESTIMAND_INTERVAL_HIGH) -
            estimand_result_figure(result, 0, ESTIMAND_INTERVAL_LOW)) /
           2;
}

TEST(pairs_give_the_known_statistics_of_a_square) {
    g_autoptr(EstimandJob) job = make_seeded_job("u ~ uniform(0, 1); u^2");
    estimand_job_use_antithetic(job, 200000);
    estimand_job_set_confidence(job, 0.99);
    g_autoptr(EstimandResult) result = run_job(job);
    assert_mean(result, 0, 1.0 / 3);
    assert_string_equal(estimand_result_output_name(result, 0), "value");
    assert_int_equal(estimand_result_evaluations(result), 200000);
    double mcse = sqrt(1.0 / 180 / 100000);
    assert_near(estimand_result_figure(result, 0, ESTIMAND_MCSE), mcse, mcse / 50);
    assert_near(get_half_width(result), 2.5758 * mcse, mcse / 20);
    assert_near(estimand_result_figure(result, 0, ESTIMAND_SD), sqrt(4.0 / 45), 0.003);
    assert_near(estimand_result_figure(result, 0, ESTIMAND_VARIANCE_RATIO), 0.125, 0.003);
    assert_null(estimand_result_output_name(result, 1));
    assert_true(isnan(estimand_result_figure(result, 1, ESTIMAND_ESTIMATE)));
}

TEST(params_are_copied_and_replaced) {
    g_autoptr(EstimandJob) job = make_seeded_job("u ~ uniform(0, c); y = (A @ v) * u^2");
    double vector[] = {1, 2, 3};
    estimand_job_set_scalar(job, "c", 1);
    estimand_job_set_vector(job, "v", vector, 3);
    estimand_job_set_matrix(job, "A", (double[]){1, 0, 0, 1, 1, 1}, 2, 3);
    estimand_job_set_scalar(job, "c", 3);
    vector[0] = 100;
    estimand_job_add_output(job, "y");
    estimand_job_use_rqmc(job, 1024, 16, "lattice", nullptr, true);
    g_autoptr(EstimandResult) result = run_job(job);
    assert_mean(result, 0, 3);
    assert_mean(result, 1, 18);
    assert_int_equal(estimand_result_output_count(result), 2);
    assert_string_equal(estimand_result_output_name(result, 1), "y[1]");
}

TEST(the_last_method_applies_and_a_drawn_seed_repeats_the_run) {
    g_autoptr(EstimandJob) job = estimand_job_new("z ~ normal(0, 1); exp(z)");
    estimand_job_use_rqmc(job, 1024, 16, "sobol", "linear", true);
    estimand_job_use_iid(job, 1001);
    g_autoptr(EstimandResult) first = run_job(job);
    g_autoptr(EstimandResult) other = run_job(job);
    assert_int_equal(estimand_result_evaluations(first), 1001);
    assert_string_not_equal(estimand_result_digest(first), estimand_result_digest(other));
    estimand_job_set_seed(job, estimand_result_seed(first));
    g_autoptr(EstimandResult) repeated = run_job(job);
    assert_string_equal(estimand_result_digest(first), estimand_result_digest(repeated));
}

TEST(auto_meets_its_target) {
    g_autoptr(EstimandJob) job = make_seeded_job("u[3] ~ uniform(0, 1); 100 * prod(exp(u))");
    estimand_job_use_auto(job, 10000000, 1e-5, true);
    g_autoptr(EstimandResult) result = run_job(job);
    double mean = 100 * pow(G_E - 1, 3);
    assert_mean(result, 0, mean);
    assert_true(get_half_width(result) <= 1e-5 * mean);
}

static void assert_error(const EstimandJob *job, const char *code, const char *message_part) {
    g_autoptr(EstimandResult) result = run_job(job);
    assert_non_null(estimand_result_error(result));
    assert_string_equal(estimand_result_error_code(result), code);
    assert_contains(estimand_result_error(result), message_part);
    assert_int_equal(estimand_result_output_count(result), 0);
}

TEST(rejections_and_failures_name_their_cause) {
    g_autoptr(EstimandJob) job = make_seeded_job("z ~ normal(0, 1); log(z)");
    assert_error(job, "missing_field", "method");
    estimand_job_use_antithetic(job, 101);
    assert_error(job, "odd_budget", "101");
    estimand_job_use_rqmc(job, 64, 4, "sobel", nullptr, false);
    assert_error(job, "invalid_value", "sobol");
    estimand_job_use_iid(job, 100);
    assert_error(job, "evaluation_failed", "log");
    estimand_job_set_confidence(job, 95);
    assert_error(job, "invalid_value", "confidence");

    g_autoptr(EstimandJob) misspelt = make_seeded_job("z ~ normal(0, 1); exq(z)");
    estimand_job_use_iid(misspelt, 100);
    assert_error(misspelt, "model_error", "^");
}

TEST(a_withheld_interval_comes_with_its_diagnostic) {
    g_autoptr(EstimandJob) job = make_seeded_job("z ~ normal(0, 1); z > 7");
    estimand_job_use_iid(job, 1000);
    g_autoptr(EstimandResult) result = run_job(job);
    assert_true(isnan(get_half_width(result)));
    assert_string_equal(estimand_result_diagnostic_code(result, 0), "zero_variance_observed");
    assert_non_null(estimand_result_diagnostic_message(result, 0));
    assert_null(estimand_result_diagnostic_code(result, estimand_result_diagnostic_count(result)));
}

typedef struct {
    EstimandEngine *engine;
    const EstimandJob *job;
} ThreadArguments;

static void *run_thread(void *context) {
    const ThreadArguments *arguments = context;
    return estimand_run(arguments->engine, arguments->job);
}

TEST(threads_share_an_engine_and_a_job) {
    g_autoptr(EstimandEngine) engine = estimand_engine_new(2);
    g_autoptr(EstimandJob) job = make_seeded_job("z[4] ~ normal(0, 1); norm(z)");
    estimand_job_use_rqmc(job, 4096, 16, nullptr, nullptr, false);
    g_autoptr(EstimandResult) expected = run_job(job);
    ThreadArguments arguments = {engine, job};
    pthread_t threads[4];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        pthread_create(&threads[i], nullptr, run_thread, &arguments);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        g_autoptr(EstimandResult) result = nullptr;
        pthread_join(threads[i], (void **)&result);
        assert_string_equal(estimand_result_digest(result), estimand_result_digest(expected));
    }
}

TEST_MAIN(cmocka_unit_test(pairs_give_the_known_statistics_of_a_square),
          cmocka_unit_test(params_are_copied_and_replaced),
          cmocka_unit_test(the_last_method_applies_and_a_drawn_seed_repeats_the_run),
          cmocka_unit_test(auto_meets_its_target),
          cmocka_unit_test(rejections_and_failures_name_their_cause),
          cmocka_unit_test(a_withheld_interval_comes_with_its_diagnostic),
          cmocka_unit_test(threads_share_an_engine_and_a_job))
