// Standard Brownian motion at n times. Each construction is a linear map from n standard normals to
// a path with the exact covariance, up to a rounding error of about n ulp.
#include "base/text.h"
#include "distributions/arguments.h"
#include "distributions/families/families.h"
#include "distributions/numerics/eigen.h"
#include "ir/scalar.h"

enum { TIME_ARGUMENT, CONSTRUCTION_ARGUMENT, PRODUCTS_PER_NODE = 32, ENTRIES_PER_NODE = 8 };

typedef struct {
    SamplingContext *context;
    size_t length;    // the number of times
    ElementIndex row; // of the statement
    // Time k, for k from 0 to `length`, is scale^2 times[k]; or scale^2 k if `times` is empty.
    // `scale` is NaN where the times are invalid.
    NodeVector times;
    NodeId scale;
    const double *loadings; // of the principal components, by time; kept while `times` is the same
} BrownianPath;

typedef void PathConstruction(BrownianPath *path);

static NodeId read_time(BrownianPath *path, ElementIndex k) {
    Graph *g = path->context->graph;
    return path->times.length ? node_vector_read(g, &path->times, k) : index_to_node(g, k);
}

// The paths' coordinates are interleaved, so that each path gets some of the first ones.
static NodeId read_score(const BrownianPath *path, ElementIndex k) {
    SamplingContext *context = path->context;
    ElementIndex index = context->statement->from_cube
                             ? index_flatten(context->graph, k, context->row_count, path->row)
                             : index_flatten(context->graph, path->row, path->length, k);
    return probability_get_normal_score(context, sampling_read_probability(context, index));
}

// Writes the value at time k + 1.
static void write_value(const BrownianPath *path, ElementIndex k, NodeId value) {
    SamplingContext *context = path->context;
    node_vector_write(context->graph, &context->values,
                      index_flatten(context->graph, path->row, path->length, k), value);
}

static ElementIndex get_next_index(ElementIndex k) {
    return (ElementIndex){k.node, k.offset + 1};
}

// Returns scale * sqrt(variance) * z.
static NodeId make_innovation(const BrownianPath *path, NodeId variance, NodeId z) {
    Graph *g = path->context->graph;
    return make_product(g, make_product(g, path->scale, make_sqrt(g, variance)), z);
}

static void construct_increments(BrownianPath *path) {
    SamplingContext *context = path->context;
    Graph *g = context->graph;
    NodeId value = make_constant(g, 0);
    FOR_EACH_INDEX (k, g, path->length, context->statement->is_array, &context->values.array,
                    &value) {
        NodeId duration = make_constant(g, 1);
        if (path->times.length) {
            NodeId start = read_time(path, k.index);
            duration = make_difference(g, read_time(path, get_next_index(k.index)), start);
        }
        value = make_sum(g, value, make_innovation(path, duration, read_score(path, k.index)));
        write_value(path, k.index, value);
    }
}

enum { LEFT_END, MIDPOINT, RIGHT_END, BISECTION_MEMBER_COUNT };

// Fills the time indices of the n - 1 bisections of [0, n], level by level and from the left.
static void list_bisections(Arena *arena, size_t n, NodeVector *bisections) {
    double *members[BISECTION_MEMBER_COUNT];
    for (size_t k = 0; k < BISECTION_MEMBER_COUNT; k++) {
        members[k] = ARENA_NEW(arena, double, n);
        bisections[k] = (NodeVector){n, .data = members[k]};
    }
    members[RIGHT_END][0] = (double)n;
    for (size_t next = 0, count = 1; next + 1 < n; next++) {
        double ends[] = {members[LEFT_END][next], 0, members[RIGHT_END][next]};
        ends[1] = members[MIDPOINT][next] = floor((ends[0] + ends[2]) / 2);
        for (size_t half = 0; half < 2; half++)
            if (ends[half + 1] - ends[half] > 1) {
                members[LEFT_END][count] = ends[half];
                members[RIGHT_END][count++] = ends[half + 1];
            }
    }
}

// Returns sum + weight * x by FMA, or `sum` if x is the constant 0.
static NodeId add_weighted(Graph *g, NodeId sum, NodeId weight, NodeId x) {
    return is_constant_equal(g, x, 0) ? sum : graph_make_ternary(g, OP_FMA, weight, x, sum);
}

// Samples the end, and then each midpoint given the two ends of its interval.
static void construct_bridge(BrownianPath *path) {
    SamplingContext *context = path->context;
    Graph *g = context->graph;
    bool is_array = context->statement->is_array;
    size_t n = path->length;
    NodeVector bisections[BISECTION_MEMBER_COUNT];
    list_bisections(context->scratch, n, bisections);
    NodeVector points = node_vector_new(g, context->scratch, n + 1, is_array);
    NodeId horizon = read_time(path, index_from_size(n));
    node_vector_write(g, &points, index_from_size(n),
                      make_innovation(path, horizon, read_score(path, index_from_size(0))));
    FOR_EACH_INDEX (k, g, n - 1, is_array, &points.array) {
        ElementIndex indices[BISECTION_MEMBER_COUNT];
        NodeId times[BISECTION_MEMBER_COUNT];
        for (size_t i = 0; i < BISECTION_MEMBER_COUNT; i++) {
            indices[i] = index_from_node(g, node_vector_read(g, &bisections[i], k.index));
            times[i] = read_time(path, indices[i]);
        }
        NodeId elapsed = make_difference(g, times[MIDPOINT], times[LEFT_END]);
        NodeId remaining = make_difference(g, times[RIGHT_END], times[MIDPOINT]);
        NodeId weight = make_guarded_quotient(g, elapsed, make_sum(g, elapsed, remaining));
        NodeId left = node_vector_read(g, &points, indices[LEFT_END]);
        NodeId right = node_vector_read(g, &points, indices[RIGHT_END]);
        NodeId z = read_score(path, get_next_index(k.index));
        NodeId x = make_innovation(path, make_product(g, weight, remaining), z);
        x = add_weighted(g, x, make_complement(g, weight), left);
        node_vector_write(g, &points, indices[MIDPOINT], add_weighted(g, x, weight, right));
    }
    FOR_EACH_INDEX (k, g, n, is_array, &context->values.array)
        write_value(path, k.index, node_vector_read(g, &points, get_next_index(k.index)));
}

// Returns sin(pi j / period), with the angle reduced exactly to the first quadrant.
static double compute_sine(size_t j, size_t period) {
    size_t remainder = j % period, reduced = MIN(remainder, period - remainder);
    double angle = M_PI * (double)reduced / (double)period;
    double magnitude = operation_evaluate(OP_SIN, (double[MAX_OPERANDS]){angle});
    return j / period % 2 ? -magnitude : magnitude;
}

// With m = 2n + 1, the matrix min(i, j) has the eigenvectors 2 sin((2k + 1) i pi / m) / sqrt(m),
// and the eigenvalues 1 / (2 sin((2k + 1) pi / 2m))^2.
static void compute_regular_loadings(size_t n, double *loadings) {
    size_t m = 2 * n + 1;
    g_autofree double *sines = g_new(double, 2 * m);
    for (size_t j = 0; j < 2 * m; j++)
        sines[j] = compute_sine(j, m);
    for (size_t k = 0; k < n; k++) {
        double divisor = sqrt((double)m) * compute_sine(2 * k + 1, 2 * m);
        for (size_t i = 0; i < n; i++)
            loadings[i * n + k] = sines[(2 * k + 1) * (i + 1) % (2 * m)] / divisor;
    }
}

// Decomposes the covariance min(times[i], times[j]) numerically.
static void compute_irregular_loadings(const double *times, size_t n, double *loadings) {
    g_autofree double *vectors = g_new(double, (n * n)), *eigenvalues = g_new(double, n);
    for (size_t i = 0; i < n * n; i++)
        loadings[i] = times[MIN(i / n, i % n)];
    eigen_decompose(loadings, n, eigenvalues, vectors);
    size_t first_positive = 0;
    while (first_positive + 1 < n && times[first_positive] == 0)
        first_positive++;
    for (size_t k = 0; k < n; k++) {
        double sd = copysign(sqrt(fmax(eigenvalues[k], 0)), vectors[k * n + first_positive]);
        for (size_t i = 0; i < n; i++)
            loadings[i * n + k] = sd * vectors[k * n + i];
    }
}

// The components are ordered by decreasing variance, and each starts positive.
static void construct_principal_components(BrownianPath *path) {
    SamplingContext *context = path->context;
    Graph *g = context->graph;
    size_t n = path->length;
    if (path->times.length && !path->times.data) {
        sampling_reject(context, "the construction \"pca\" needs constant times.");
        return;
    }
    if (!path->loadings) {
        graph_charge(g, n * n / ENTRIES_PER_NODE);
        graph_charge(g, path->times.length ? n * n * n / PRODUCTS_PER_NODE : 0);
        if (graph_is_exhausted(g))
            return;
        double *loadings = ARENA_NEW(context->scratch, double, n *n);
        if (path->times.length)
            compute_irregular_loadings(path->times.data + 1, n, loadings);
        else
            compute_regular_loadings(n, loadings);
        path->loadings = loadings;
    }
    NodeId *scores = ARENA_NEW(context->scratch, NodeId, n);
    for (size_t k = 0; k < n; k++)
        scores[k] = make_product(g, path->scale, read_score(path, index_from_size(k)));
    for (size_t i = 0; i < n && !graph_is_exhausted(g); i++)
        write_value(path, index_from_size(i),
                    graph_make_weighted_sum(g, &path->loadings[i * n], scores, n));
}

// Returns the construction that the statement names, or rejects it and returns null.
static PathConstruction *choose_construction(SamplingContext *context) {
    static const char *const names[] = {"bridge", "pca", "increments", nullptr};
    static PathConstruction *const constructions[] = {
        construct_bridge, construct_principal_components, construct_increments};
    const char *name = context->arguments[CONSTRUCTION_ARGUMENT].text;
    int index = name ? text_find_index(name, names) : 0;
    if (index >= 0)
        return constructions[index];
    sampling_reject(context,
                    "the construction \"%s\" is not \"bridge\", \"pca\" or \"increments\".", name);
    error_suggest_similar(context->error, name, names);
    return nullptr;
}

static void sample_regular_paths(SamplingContext *context) {
    Graph *g = context->graph;
    NodeVector *horizons = &context->arguments[TIME_ARGUMENT].values;
    if (horizons->length != 1 && horizons->length != context->row_count) {
        sampling_reject(context,
                        "T is the time of a path's end: give one number, or one for each path. "
                        "W[n] ~ brownian(T) has the times T/n, 2T/n, ... T. For other times, "
                        "write brownian(times=...).");
        return;
    }
    PathConstruction *construct = choose_construction(context);
    sampling_require_all_nonnegative(context, horizons, "T must not be negative");
    if (context->is_rejected)
        return;
    BrownianPath path = {.context = context, .length = context->column_count};
    FOR_EACH_INDEX (row, g, context->row_count, context->statement->is_array,
                    &context->values.array) {
        path.row = row.index;
        NodeId horizon =
            node_vector_read(g, horizons, horizons->length > 1 ? row.index : index_from_size(0));
        NodeId duration = make_quotient(g, horizon, make_constant(g, (double)path.length));
        path.scale = sampling_guard(context, make_sqrt(g, duration));
        construct(&path);
    }
}

// Returns 0 followed by the elements of `times`.
static NodeVector prepend_zero(SamplingContext *context, NodeVector *times) {
    Graph *g = context->graph;
    if (times->data) {
        double *padded = ARENA_NEW(context->scratch, double, times->length + 1);
        for (size_t i = 0; i < times->length; i++)
            padded[i + 1] = times->data[i];
        return (NodeVector){times->length + 1, .data = padded};
    }
    NodeVector padded = node_vector_new(g, context->scratch, times->length + 1, !times->items);
    FOR_EACH_INDEX (k, g, times->length, !times->items, &padded.array)
        node_vector_write(g, &padded, get_next_index(k.index), node_vector_read(g, times, k.index));
    return padded;
}

// Sets the times of `path` to that `row` of the argument.
static void load_times(BrownianPath *path, size_t row) {
    SamplingContext *context = path->context;
    Graph *g = context->graph;
    NodeVector times = sampling_get_argument_row(context, TIME_ARGUMENT, row);
    path->times = prepend_zero(context, &times);
    path->loadings = nullptr;
    sampling_truncate_conditions(context, 0);
    sampling_require_nonnegative(context, node_vector_find_min_increment(g, &path->times),
                                 "times must not be negative or decrease: their smallest increment "
                                 "must be at least 0");
    path->scale = sampling_guard(context, make_constant(g, 1));
}

static void sample_irregular_paths(SamplingContext *context) {
    Shape shape = context->arguments[TIME_ARGUMENT].shape;
    PathConstruction *construct = choose_construction(context);
    if (!sampling_check_broadcast(context, TIME_ARGUMENT))
        return;
    if (get_shape_column_count(shape) != context->column_count) {
        sampling_reject(context, "times has one element, but each path has %zu.",
                        context->column_count);
        return;
    }
    bool shares_times = get_shape_row_count(shape) == 1;
    BrownianPath path = {.context = context, .length = context->column_count};
    if (shares_times)
        load_times(&path, 0);
    FOR_EACH_INDEX (row, context->graph, context->row_count,
                    context->statement->is_array && shares_times, &context->values.array) {
        path.row = row.index;
        if (!shares_times)
            load_times(&path, row.index.offset);
        if (!context->is_rejected)
            construct(&path);
    }
}

const Distribution brownian_distribution = {
    "brownian",
    "brownian(T) or brownian(times=...), with an optional construction=\"bridge\", \"pca\" or "
    "\"increments\"",
    "t=T horizon=T maturity=T end=T time=times grid=times method=construction",
    SUPPORT_REAL,
    {{{"T", "construction"}, 2, .has_option = true, .sample_joint = sample_regular_paths},
     {{"times", "construction"}, 0, .has_option = true, .sample_joint = sample_irregular_paths}},
};
