// The `rotation` step: the listed normal scores x become Q x, where the first columns of Q are the
// rows of `directions`, made orthonormal in order. Q is a product of one Householder reflection for
// each direction, so it is orthogonal to rounding whatever they are, and the step has no weight.
#include "distributions/formulas.h"
#include "engine/transforms/steps.h"
#include "engine/transforms/transform_builder.h"
#include "engine/transforms/vectors.h"

enum { MAX_DIRECTION_COUNT = 64 };

constexpr double MIN_SQUARED_NORM = 1e-200; // a shorter vector counts as 0

static bool check_rotation(const TransformCheck *check) {
    size_t count = transform_step_count_values(check->step, ROTATION_COORDINATES);
    size_t direction_count = check->step->parameters[ROTATION_DIRECTIONS].shape.lengths[0];
    return transform_check_coordinates(check, ROTATION_COORDINATES) &&
           transform_check_shape(check, ROTATION_DIRECTIONS,
                                 CLAMP(direction_count, 1, MIN(count, MAX_DIRECTION_COUNT)),
                                 count) &&
           transform_check_range(check, ROTATION_DIRECTIONS, -1, 1);
}

// Q = I - sum over j of normals[j] projections[j]^T. Both have `rank` rows of `size`.
typedef struct {
    size_t size, rank;
    double *normals, *projections;
} Rotation;

// Replaces `vector` by the unit normal of the reflection that maps axis `index` to the direction of
// its elements from `index` on, or by 0 if that is the identity. The leading element is computed
// without cancellation (Golub and Van Loan, algorithm 5.1.1).
static void make_reflection(double *vector, size_t index, size_t size) {
    memset(vector, 0, index * sizeof *vector);
    double head = vector[index];
    vector[index] = 0;
    double tail_square = vector_dot(vector, vector, size), norm = sqrt(head * head + tail_square);
    vector[index] = head > 0 ? -tail_square / (head + norm) : head - norm;
    double square = tail_square + vector[index] * vector[index];
    vector_scale(vector, square > MIN_SQUARED_NORM ? 1 / sqrt(square) : 0, size);
}

static Rotation factor_rotation(Array directions, Arena *arena) {
    size_t rank = directions.shape.lengths[0], size = directions.shape.lengths[1];
    Rotation rotation = {size, rank,
                         arena_copy(arena, directions.values, rank * size, sizeof(double)),
                         ARENA_NEW(arena, double, rank *size)};
    for (size_t j = 0; j < rank; j++) {
        double *normal = rotation.normals + j * size;
        for (const double *earlier = rotation.normals; earlier < normal; earlier += size)
            vector_add_scaled(normal, -2 * vector_dot(earlier, normal, size), earlier, size);
        make_reflection(normal, j, size);
    }
    for (size_t j = rank; j-- > 0;) {
        const double *normal = rotation.normals + j * size;
        double *projection = rotation.projections + j * size;
        vector_add_scaled(projection, 2, normal, size);
        for (size_t later = j + 1; later < rank; later++)
            vector_add_scaled(projection,
                              -2 * vector_dot(normal, rotation.normals + later * size, size),
                              rotation.projections + later * size, size);
    }
    return rotation;
}

// Writes the first `count` elements of row `index` of Q to `row`.
static void get_row(const Rotation *rotation, size_t index, size_t count, double *row) {
    for (size_t i = 0; i < count; i++)
        row[i] = i == index;
    for (size_t j = 0; j < rotation->rank; j++)
        vector_add_scaled(row, -rotation->normals[j * rotation->size + index],
                          rotation->projections + j * rotation->size, count);
}

// Writes Q x without the term of x[0] to `sums`, from the rows of Q. The size is at least 2.
static void multiply_dense(Graph *graph, const Rotation *rotation, const NodeId *scores,
                           NodeId *sums) {
    g_autofree double *row = g_new(double, rotation->size);
    for (size_t i = 0; i < rotation->size; i++) {
        get_row(rotation, i, rotation->size, row);
        sums[i] = graph_make_weighted_sum(graph, row + 1, scores + 1, rotation->size - 1);
    }
}

// As multiply_dense, from the factors of Q.
static void multiply_factored(Graph *graph, const Rotation *rotation, const NodeId *scores,
                              NodeId *sums) {
    size_t size = rotation->size, rank = rotation->rank;
    NodeId terms[MAX_DIRECTION_COUNT + 1];
    double weights[MAX_DIRECTION_COUNT + 1];
    for (size_t j = 0; j < rank; j++)
        terms[j] = graph_make_weighted_sum(graph, rotation->projections + j * size + 1, scores + 1,
                                           size - 1);
    weights[rank] = 1;
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < rank; j++)
            weights[j] = -rotation->normals[j * size + i];
        terms[rank] = scores[i];
        sums[i] = graph_make_weighted_sum(graph, weights, terms, i == 0 ? rank : rank + 1);
    }
}

// The first score is added last, so that the trial values of an alignment share all other nodes.
static void apply_rotation(const TransformStep *step, TransformBuilder *builder) {
    Graph *graph = transform_builder_get_graph(builder);
    g_autoptr(Arena) arena = arena_new();
    Rotation rotation = factor_rotation(step->parameters[ROTATION_DIRECTIONS], arena);
    const double *coordinates = step->parameters[ROTATION_COORDINATES].values;
    NodeId *scores = ARENA_NEW(arena, NodeId, rotation.size);
    NodeId *sums = ARENA_NEW(arena, NodeId, rotation.size);
    for (size_t i = 0; i < rotation.size; i++)
        scores[i] = transform_builder_get_score(builder, (size_t)coordinates[i]);
    if (rotation.size == 1)
        sums[0] = make_constant(graph, 0);
    else if (2 * rotation.rank + 2 >= rotation.size)
        multiply_dense(graph, &rotation, scores, sums);
    else
        multiply_factored(graph, &rotation, scores, sums);
    for (size_t i = 0; i < rotation.size; i++) {
        double first_element;
        get_row(&rotation, i, 1, &first_element);
        transform_builder_set_score(
            builder, (size_t)coordinates[i],
            make_sum(graph, sums[i], make_scaled(graph, first_element, scores[0])));
    }
}

const TransformKind rotation_transform = {
    .name = "rotation",
    .parameters = {[ROTATION_COORDINATES] = {"coordinates", .rank = 1},
                   [ROTATION_DIRECTIONS] = {"directions", .rank = 2}},
    .check = check_rotation,
    .apply = apply_rotation,
};
