// Checks the joint distributions, as scalar nodes and as loops. mvnormal and brownian are linear in
// the normal scores, so their covariances can be measured exactly.
#include "sampled_input.h"

#include "distributions/numerics/eigen.h"

#define ONE_SD 0.84134474606854293 // the u whose normal score is 1

static const char *const CONSTRUCTIONS[] = {"bridge", "pca", "increments"};

// loadings[k * n + i] is the change in value i when score k goes from 0 to 1. Free with g_free.
static double *measure_loadings(SampledInput *input, size_t n) {
    double *loadings = g_new(double, (n * n));
    double center[MAX_TEST_VALUES], shifted[MAX_TEST_VALUES];
    for (size_t k = 0; k < n; k++)
        input->point[k] = 0.5;
    input_evaluate_elements(input, n, center);
    for (size_t k = 0; k < n; k++) {
        input->point[k] = ONE_SD;
        input_evaluate_elements(input, n, shifted);
        input->point[k] = 0.5;
        for (size_t i = 0; i < n; i++)
            loadings[k * n + i] = shifted[i] - center[i];
    }
    return loadings;
}

static double compute_covariance(const double *loadings, size_t n, size_t i, size_t j) {
    double sum = 0;
    for (size_t k = 0; k < n; k++)
        sum += loadings[k * n + i] * loadings[k * n + j];
    return sum;
}

static double *measure_path_loadings(const char *construction, Shape shape,
                                     bool has_random_arguments) {
    g_autofree char *text = g_strdup_printf("brownian 3 construction='%s", construction);
    g_autoptr(SampledInput) input = input_new(
        text, (InputOptions){.shape = shape, .has_random_arguments = has_random_arguments});
    return measure_loadings(input, shape_size(shape));
}

TEST(every_construction_has_the_covariance_of_brownian_motion) {
    for (size_t c = 0; c < G_N_ELEMENTS(CONSTRUCTIONS); c++)
        for (size_t n = 1; n <= 67; n += 1 + n / 8) {
            g_autofree double *loadings =
                measure_path_loadings(CONSTRUCTIONS[c], (Shape){1, {n}}, n % 3 == 0);
            for (size_t i = 0; i < n; i++)
                for (size_t j = 0; j <= i; j++)
                    assert_near(compute_covariance(loadings, n, i, j),
                                3.0 * (double)(j + 1) / (double)n, 1e-13);
        }
}

TEST(the_bridge_samples_the_end_and_then_midpoints) {
    const size_t order[] = {6, 2, 0, 4, 1, 3, 5};
    g_autofree double *loadings = measure_path_loadings("bridge", (Shape){1, {7}}, false);
    for (size_t k = 0; k < 7; k++) {
        assert_true(loadings[k * 7 + order[k]] > 0);
        for (size_t earlier = 0; earlier < k; earlier++)
            assert_near(loadings[k * 7 + order[earlier]], 0, 0);
    }
}

TEST(principal_components_are_orthogonal_decreasing_and_start_positive) {
    enum { N = 12 };
    g_autofree double *loadings = measure_path_loadings("pca", (Shape){1, {N}}, false);
    double last_variance = INFINITY;
    for (size_t k = 0; k < N; k++) {
        double variance = 0, inner_product = 0;
        for (size_t i = 0; i < N; i++) {
            variance += loadings[k * N + i] * loadings[k * N + i];
            inner_product += loadings[k * N + i] * loadings[(k + 1) % N * N + i];
        }
        assert_true(loadings[k * N] > 0 && variance < last_variance);
        assert_near(inner_product, 0, 1e-13);
        last_variance = variance;
    }
}

TEST(paths_interleave_their_coordinates) {
    for (size_t c = 0; c < G_N_ELEMENTS(CONSTRUCTIONS); c++) {
        g_autofree double *single_path =
            measure_path_loadings(CONSTRUCTIONS[c], (Shape){1, {5}}, false);
        g_autofree double *two_paths =
            measure_path_loadings(CONSTRUCTIONS[c], (Shape){2, {2, 5}}, false);
        for (size_t k = 0; k < 10; k++)
            for (size_t i = 0; i < 10; i++)
                assert_near(two_paths[k * 10 + i],
                            k % 2 == i / 5 ? single_path[k / 2 * 5 + i % 5] : 0, 1e-15);
    }
}

TEST(mvnormal_has_its_mean_and_covariance) {
    static const struct {
        const char *text;
        double covariance[9];
    } cases[] = {
        {"mvnormal 1,2,3 4,2,-1;2,5,0;-1,0,3", {4, 2, -1, 2, 5, 0, -1, 0, 3}},
        {"mvnormal 1,2,3 1,2,1;2,4,2;1,2,2", {1, 2, 1, 2, 4, 2, 1, 2, 2}}, // of rank 2
        {"mvnormal 1,2,3 0,0,0;0,1,-1;0,-1,1", {0, 0, 0, 0, 1, -1, 0, -1, 1}},
        {"mvnormal 1,2,3 sd=1,2,3 corr=1,0.5,0;0.5,1,-0.5;0,-0.5,1", {1, 1, 0, 1, 4, -3, 0, -3, 9}},
        {"mvnormal 1,2,3 sd=2 corr=-0.5", {4, -2, -2, -2, 4, -2, -2, -2, 4}},
        {"mvnormal 1,2,3 sd=1,2,3 corr=0.25", {1, 0.5, 0.75, 0.5, 4, 1.5, 0.75, 1.5, 9}},
        {"mvnormal 1,2,3 sd=1 corr=1", {1, 1, 1, 1, 1, 1, 1, 1, 1}},
    };
    for (size_t c = 0; c < 4 * G_N_ELEMENTS(cases); c++) {
        InputOptions options = {
            .shape = {1, {3}}, .has_random_arguments = c % 2, .is_array = c / 2 % 2};
        g_autoptr(SampledInput) input = input_new(cases[c / 4].text, options);
        g_autofree double *loadings = measure_loadings(input, 3);
        double means[3];
        input_evaluate_elements(input, 3, means);
        for (size_t i = 0; i < 3; i++) {
            assert_near(means[i], (double)i + 1, 0);
            for (size_t j = 0; j < 3; j++)
                assert_near(compute_covariance(loadings, 3, i, j),
                            cases[c / 4].covariance[i * 3 + j], 1e-13);
        }
    }
}

TEST(paths_at_given_times_have_the_covariance_of_brownian_motion) {
    const double times[] = {0, 0.25, 0.3, 0.3, 1, 2.5, 7};
    enum { N = G_N_ELEMENTS(times) };
    for (size_t c = 0; c < 4 * G_N_ELEMENTS(CONSTRUCTIONS); c++) {
        g_autofree char *text = g_strdup_printf(
            "brownian times=0,0.25,0.3,0.3,1,2.5,7 construction='%s", CONSTRUCTIONS[c / 4]);
        InputOptions options = {{1, {N}}, .has_random_arguments = c % 2, .is_array = c / 2 % 2};
        g_autoptr(SampledInput) input = input_try_new(text, options);
        if (options.has_random_arguments && g_str_has_suffix(text, "pca")) {
            assert_contains(input->error.detail, "needs constant times");
            continue;
        }
        assert_true(input->is_accepted);
        g_autofree double *loadings = measure_loadings(input, N);
        for (size_t i = 0; i < N; i++)
            for (size_t j = 0; j <= i; j++)
                assert_near(compute_covariance(loadings, N, i, j), times[j], 1e-13);
    }
}

TEST(loops_give_the_values_of_scalar_nodes) {
    static const char *const cases[] = {
        "brownian 1,2,3",
        "brownian 2 'increments",
        "brownian 2 'pca",
        "brownian times=1,2,4,8;1,3,5,7;0,1,1,2",
        "mvnormal 1;2;3 sd=1,2,3,4 corr=0.3",
        "mvnormal 0 2,1,0,0;1,2,1,0;0,1,2,1;0,0,1,2",
        "dirichlet 1,2,3,4",
        "dirichlet 0.01,0,3,4;1,1,1,1;2,2,2,2",
        "categorical 1,2,3",
        "categorical 1,2;3,4;5,0;0,1",
        "empirical 3,1,2",
        "histogram 0,1,3 2,1 lower=0.1,0.2,0.3,0.4",
        "gamma 1,2,3,4 rate=1;2;3 upper=2",
    };
    enum { COUNT = 12 };
    for (size_t c = 0; c < 2 * G_N_ELEMENTS(cases); c++) {
        double values[2][COUNT];
        for (int is_array = 0; is_array < 2; is_array++) {
            InputOptions options = {
                {2, {3, 4}}, .has_random_arguments = c % 2, .is_array = is_array};
            g_autoptr(SampledInput) input = input_new(cases[c / 2], options);
            for (size_t i = 0; i < COUNT; i++)
                input->point[i] = fmod(0.618 * (double)(i + 1), 1);
            input_evaluate_elements(input, COUNT, values[is_array]);
        }
        for (size_t i = 0; i < COUNT; i++)
            assert_near(values[1][i], values[0][i], 1e-11 * fabs(values[0][i]));
    }
}

// Returns the number of nodes of a vector of `length` elements that is built with loops.
static size_t count_array_nodes(const char *name, DistributionArgument *arguments, size_t count,
                                size_t length) {
    g_autoptr(Graph) graph = graph_new(2000000);
    SamplingStatement statement = {distribution_find(name),  arguments,         count,
                                   {{1, {length}}, nullptr}, .from_cube = true, .is_array = true};
    NodeId array;
    Error error;
    assert_true(sampler_sample_array(sampler_new(graph), &statement, &array, &error));
    assert_int_equal(graph_get_node(graph, array)->length, length);
    return graph_get_node_count(graph);
}

TEST(long_vectors_have_a_constant_number_of_nodes) {
    const double half = 0.5;
    DistributionArgument arguments[] = {
        {.data = &half}, {.name = "sd", .data = &half}, {.name = "corr", .data = &half}};
    assert_true(count_array_nodes("mvnormal", arguments, 3, 50000) < 100);
    assert_true(count_array_nodes("brownian", arguments, 1, 50000) < 100);
    assert_true(count_array_nodes("dirichlet", arguments, 1, 50000) < 100);
}

// The first component is a beta(a, sum - a). With tiny concentrations its gammas underflow.
TEST(dirichlet_components_sum_to_1_and_have_their_moments) {
    static const struct {
        const char *text;
        double first_alpha, total_alpha;
    } cases[] = {{"dirichlet 2,3,5", 2, 10}, {"dirichlet 0.001,0.002,0", 0.001, 0.003}};
    enum { SAMPLE_COUNT = 20000 };
    for (size_t c = 0; c < G_N_ELEMENTS(cases); c++) {
        g_autoptr(SampledInput) input = input_new(cases[c].text, (InputOptions){.shape = {1, {3}}});
        double sum = 0, square_sum = 0, x[3];
        for (int k = 1; k <= SAMPLE_COUNT; k++) {
            for (size_t i = 0; i < 3; i++) // a Kronecker sequence
                input->point[i] = fmod(k * sqrt((double[]){2, 3, 5}[i]), 1);
            input_evaluate_elements(input, 3, x);
            assert_near(x[0] + x[1] + x[2], 1, 1e-15);
            sum += x[0];
            square_sum += x[0] * x[0];
        }
        double a = cases[c].first_alpha, total = cases[c].total_alpha;
        assert_near(sum / SAMPLE_COUNT, a / total, 1.5e-3);
        assert_near(square_sum / SAMPLE_COUNT, a * (a + 1) / (total * (total + 1)), 1.5e-3);
    }
}

// Returns a matrix argument: the correlations of `n` random unit vectors in `rank` dimensions,
// rounded to 6 decimals. Writes them to `entries`.
static char *format_rounded_correlations(GRand *random, size_t n, size_t rank, double *entries) {
    double vectors[12][12] = {};
    for (size_t i = 0; i < n; i++) {
        double norm = 0;
        for (size_t k = 0; k < rank; k++) {
            vectors[i][k] = g_rand_double_range(random, -1, 1);
            norm = hypot(norm, vectors[i][k]);
        }
        for (size_t k = 0; k < rank; k++)
            vectors[i][k] /= norm;
    }
    GString *text = g_string_new("mvnormal 0 sd=1 corr=");
    for (size_t i = 0; i < n * n; i++) {
        double product = 0;
        for (size_t k = 0; k < rank; k++)
            product += vectors[i / n][k] * vectors[i % n][k];
        entries[i] = round(product * 1e6) / 1e6;
        g_string_append_printf(text, "%s%.6f", i == 0 ? "" : i % n ? "," : ";", entries[i]);
    }
    return g_string_free(text, false);
}

TEST(singular_correlations_rounded_to_6_digits_are_accepted) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t n = 3; n <= 12; n++)
        for (size_t rank = 2; rank < n; rank++) {
            double expected[MAX_TEST_VALUES];
            g_autofree char *text = format_rounded_correlations(random, n, rank, expected);
            g_autoptr(SampledInput) input = input_new(text, (InputOptions){.shape = {1, {n}}});
            g_autofree double *loadings = measure_loadings(input, n);
            for (size_t i = 0; i < n * n; i++)
                assert_near(compute_covariance(loadings, n, i / n, i % n), expected[i],
                            i % (n + 1) ? 3e-6 : 1e-10);
        }
    g_autoptr(SampledInput) common =
        input_new("mvnormal 0 sd=1 corr=-0.166667", (InputOptions){.shape = {1, {7}}});
    g_autofree double *loadings = measure_loadings(common, 7);
    assert_near(compute_covariance(loadings, 7, 6, 2), -1.0 / 6, 1e-12);

    g_autoptr(SampledInput) random_matrix =
        input_new("mvnormal 0 sd=1 corr=1,0,0.707107;0,1,0.707107;0.707107,0.707107,1",
                  (InputOptions){.shape = {1, {3}}, .has_random_arguments = true});
    g_autofree double *random_loadings = measure_loadings(random_matrix, 3);
    assert_near(compute_covariance(random_loadings, 3, 2, 2), 1, 1e-6);
}

TEST(eigenvectors_reconstruct_a_random_symmetric_matrix) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (size_t n = 1; n <= 12; n++) {
        double matrix[MAX_TEST_VALUES], vectors[MAX_TEST_VALUES], eigenvalues[12];
        for (size_t i = 0; i < n; i++)
            for (size_t j = 0; j <= i; j++)
                matrix[i * n + j] = matrix[j * n + i] = g_rand_int_range(random, -1, 2);
        eigen_decompose(matrix, n, eigenvalues, vectors);
        for (size_t i = 0; i < n * n; i++) {
            double entry = 0;
            for (size_t k = 0; k < n; k++)
                entry += eigenvalues[k] * vectors[k * n + i / n] * vectors[k * n + i % n];
            assert_near(entry, matrix[i], 1e-13);
            assert_near(compute_covariance(vectors, n, i / n, i % n), i / n == i % n, 1e-13);
        }
        for (size_t k = 1; k < n; k++)
            assert_true(eigenvalues[k] <= eigenvalues[k - 1]);
    }
}

// Its eigenvalues fall below rounding, so a plain Cholesky factorization fails.
TEST(a_smooth_gaussian_process_is_accepted) {
    enum { N = 12 };
    g_autoptr(GString) text = g_string_new("mvnormal 0 ");
    double expected[N * N];
    for (int i = 0; i < N * N; i++) {
        int distance = i / N - i % N;
        expected[i] = exp(-distance * distance / 400.0);
        g_string_append_printf(text, "%s%.17g", i == 0 ? "" : i % N ? "," : ";", expected[i]);
    }
    g_autoptr(SampledInput) input = input_new(text->str, (InputOptions){.shape = {1, {N}}});
    g_autofree double *loadings = measure_loadings(input, N);
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        assert_near(compute_covariance(loadings, N, i / N, i % N), expected[i], 2e-11);
}

TEST(an_invalid_matrix_is_rejected_if_constant_and_makes_every_value_nan_otherwise) {
    static const char *const cases[][2] = {
        {"mvnormal 0 1,2;2,1", "not positive semi-definite: its smallest eigenvalue is -1."},
        {"mvnormal 0 sd=1 corr=1,1.001;1.001,1", "its smallest eigenvalue is -0.001."},
        {"mvnormal 0 sd=1 corr=-1.5", "its smallest eigenvalue is -0.5."},
        {"mvnormal 0 0,1;1,1", "not positive semi-definite"},
        {"mvnormal 0 1,0;0,-1e-9", "not positive semi-definite"},
        {"mvnormal 0 1,0.5;0.4,1", "not symmetric"},
        {"mvnormal 0 sd=1 corr=2,0;0,1", "diagonal of corr must be 1"},
        {"mvnormal 0 sd=1,-1 corr=0", "sd must not be negative"},
    };
    for (size_t c = 0; c < G_N_ELEMENTS(cases); c++) {
        g_autoptr(SampledInput) constant_input =
            input_try_new(cases[c][0], (InputOptions){.shape = {1, {2}}});
        assert_false(constant_input->is_accepted);
        assert_contains(constant_input->error.detail, cases[c][1]);
        g_autoptr(SampledInput) input =
            input_new(cases[c][0], (InputOptions){.shape = {1, {2}}, .has_random_arguments = true});
        input->point[0] = input->point[1] = 0.3;
        double values[2];
        input_evaluate_elements(input, 2, values);
        assert_true(isnan(values[0]) && isnan(values[1]));
    }
}

TEST_MAIN(
    cmocka_unit_test(every_construction_has_the_covariance_of_brownian_motion),
    cmocka_unit_test(the_bridge_samples_the_end_and_then_midpoints),
    cmocka_unit_test(principal_components_are_orthogonal_decreasing_and_start_positive),
    cmocka_unit_test(paths_interleave_their_coordinates),
    cmocka_unit_test(mvnormal_has_its_mean_and_covariance),
    cmocka_unit_test(paths_at_given_times_have_the_covariance_of_brownian_motion),
    cmocka_unit_test(loops_give_the_values_of_scalar_nodes),
    cmocka_unit_test(long_vectors_have_a_constant_number_of_nodes),
    cmocka_unit_test(dirichlet_components_sum_to_1_and_have_their_moments),
    cmocka_unit_test(singular_correlations_rounded_to_6_digits_are_accepted),
    cmocka_unit_test(eigenvectors_reconstruct_a_random_symmetric_matrix),
    cmocka_unit_test(a_smooth_gaussian_process_is_accepted),
    cmocka_unit_test(an_invalid_matrix_is_rejected_if_constant_and_makes_every_value_nan_otherwise))
