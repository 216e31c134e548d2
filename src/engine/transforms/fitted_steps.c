// The leading directions of a sample of gradients, and the steps that are made from them.
#include "engine/transforms/fitted_steps.h"

#include "distributions/numerics/eigen.h"
#include "engine/transforms/vectors.h"

enum { MAX_FULL_BASIS_SIZE = 32, PARTIAL_BASIS_SIZE = 8, SUBSPACE_ITERATION_COUNT = 2 };

constexpr double MIN_RELATIVE_ENERGY = 1e-14; // a direction with less is rounding error
constexpr double MIN_INVERSION_RATIO = 4;     // of two energies that are out of order

// A matrix, stored by rows.
typedef struct {
    double *values;
    size_t row_count, column_count;
} RowMatrix;

static RowMatrix make_matrix(Arena *arena, size_t row_count, size_t column_count) {
    return (RowMatrix){ARENA_NEW(arena, double, row_count *column_count), row_count, column_count};
}

static double *get_row(RowMatrix matrix, size_t index) {
    return matrix.values + index * matrix.column_count;
}

// Returns a b^T.
static RowMatrix multiply_by_transpose(Arena *arena, RowMatrix a, RowMatrix b) {
    RowMatrix product = make_matrix(arena, a.row_count, b.row_count);
    for (size_t i = 0; i < a.row_count; i++)
        for (size_t j = 0; j < b.row_count; j++)
            get_row(product, i)[j] = vector_dot(get_row(a, i), get_row(b, j), a.column_count);
    return product;
}

// Returns a b.
static RowMatrix multiply(Arena *arena, RowMatrix a, RowMatrix b) {
    RowMatrix product = make_matrix(arena, a.row_count, b.column_count);
    for (size_t i = 0; i < a.row_count; i++)
        for (size_t k = 0; k < a.column_count; k++)
            vector_add_scaled(get_row(product, i), get_row(a, i)[k], get_row(b, k), b.column_count);
    return product;
}

// Makes the rows orthonormal by modified Gram-Schmidt. A dependent row becomes 0.
static void orthonormalize_rows(RowMatrix matrix) {
    size_t length = matrix.column_count;
    for (size_t i = 0; i < matrix.row_count; i++) {
        double *row = get_row(matrix, i), original_square = vector_dot(row, row, length);
        for (size_t j = 0; j < i; j++)
            vector_add_scaled(row, -vector_dot(row, get_row(matrix, j), length), get_row(matrix, j),
                              length);
        double square = vector_dot(row, row, length);
        vector_scale(row, square > MIN_RELATIVE_ENERGY * original_square ? 1 / sqrt(square) : 0,
                     length);
    }
}

// Returns orthonormal rows that nearly span the leading right singular vectors of `gradients`.
static RowMatrix find_subspace(Arena *arena, RowMatrix gradients) {
    size_t size = gradients.column_count;
    if (size <= MAX_FULL_BASIS_SIZE) {
        RowMatrix identity = make_matrix(arena, size, size);
        for (size_t i = 0; i < size; i++)
            get_row(identity, i)[i] = 1;
        return identity;
    }
    RowMatrix basis = make_matrix(arena, PARTIAL_BASIS_SIZE, size);
    for (size_t i = 0; i < gradients.row_count; i++)
        vector_add_scaled(get_row(basis, i % PARTIAL_BASIS_SIZE), 1, get_row(gradients, i), size);
    orthonormalize_rows(basis);
    for (int iteration = 0; iteration < SUBSPACE_ITERATION_COUNT; iteration++) {
        basis = multiply(arena, multiply_by_transpose(arena, basis, gradients), gradients);
        orthonormalize_rows(basis);
    }
    return basis;
}

static RowMatrix select_columns(Arena *arena, RowMatrix matrix, CoordinateList columns) {
    RowMatrix selection = make_matrix(arena, matrix.row_count, columns.count);
    for (size_t i = 0; i < matrix.row_count; i++)
        for (size_t j = 0; j < columns.count; j++)
            get_row(selection, i)[j] = get_row(matrix, i)[(size_t)columns.items[j]];
    return selection;
}

// Appends `direction` with `energy` to `directions`.
static void add_direction(DirectionSet *directions, const double *direction, double energy) {
    size_t size = directions->coordinates.count;
    memcpy(directions->rows + directions->count * size, direction, size * sizeof *direction);
    directions->energies[(size_t)directions->coordinates.items[directions->count++]] = energy;
}

DirectionSet directions_find(const FitSample *sample, const GradientSample *gradients,
                             CoordinateList coordinates, const double *first) {
    Arena *arena = sample->arena;
    size_t size = coordinates.count, dimension = sample->dimension;
    RowMatrix rows = select_columns(
        arena, (RowMatrix){gradients->rows, gradients->row_count, dimension}, coordinates);
    double total_energy = vector_dot(rows.values, rows.values, rows.row_count * size);
    DirectionSet directions = {
        coordinates, ARENA_NEW(arena, double, (MAX_FULL_BASIS_SIZE + 1) * size),
        .energies = arena_copy(arena, gradients->energies, dimension, sizeof(double))};
    if (first) {
        RowMatrix full = {arena_copy(arena, first, dimension, sizeof *first), 1, dimension};
        const double *leading = select_columns(arena, full, coordinates).values;
        add_direction(&directions, leading, total_energy);
        for (size_t i = 0; i < rows.row_count; i++)
            vector_add_scaled(get_row(rows, i), -vector_dot(get_row(rows, i), leading, size),
                              leading, size);
    }
    RowMatrix basis = find_subspace(arena, rows);
    RowMatrix components = multiply_by_transpose(arena, basis, rows);
    RowMatrix eigenvectors = make_matrix(arena, basis.row_count, basis.row_count);
    double *eigenvalues = ARENA_NEW(arena, double, basis.row_count);
    eigen_decompose(multiply_by_transpose(arena, components, components).values, basis.row_count,
                    eigenvalues, eigenvectors.values);
    RowMatrix leading_rows = multiply(arena, eigenvectors, basis);
    double min_energy = MIN_RELATIVE_ENERGY * total_energy, energy = total_energy;
    for (size_t i = 0; directions.count < basis.row_count && eigenvalues[i] > min_energy; i++) {
        energy = eigenvalues[i];
        add_direction(&directions, get_row(leading_rows, i), energy);
    }
    // The remaining coordinates keep their order, below the last direction.
    for (size_t i = directions.count; i < size; i++)
        directions.energies[(size_t)coordinates.items[i]] =
            directions.count < basis.row_count ? min_energy : energy / 2;
    return directions;
}

Array step_parameter_make(const FitSample *sample, const double *values, Shape shape) {
    double *rounded = ARENA_NEW(sample->fit->arena, double, shape_size(shape));
    for (size_t i = 0; i < shape_size(shape); i++)
        rounded[i] = round(values[i] * 1e8) / 1e8 + 0; // adding 0 turns -0 into 0
    return (Array){shape, rounded};
}

TransformStep *steps_add(StepList *steps, const FitSample *sample, const TransformKind *kind,
                         CoordinateList coordinates) {
    TransformStep *step = &steps->items[steps->count++];
    Shape shape = {kind->parameters[0].rank, {coordinates.count}};
    *step = (TransformStep){kind, {step_parameter_make(sample, coordinates.items, shape)}};
    return step;
}

void steps_add_order(StepList *steps, const FitSample *sample, const double *energies) {
    double *keys = ARENA_NEW(sample->arena, double, sample->dimension);
    uint32_t *coordinates = ARENA_NEW(sample->arena, uint32_t, sample->dimension);
    size_t count = 0;
    double min_energy = INFINITY;
    bool has_inversion = false;
    for (uint32_t coordinate = 0; coordinate < sample->dimension; coordinate++) {
        double energy = energies[coordinate];
        if (energy == 0)
            continue;
        has_inversion |= energy > MIN_INVERSION_RATIO * min_energy;
        min_energy = fmin(min_energy, energy);
        keys[count] = -energy;
        coordinates[count++] = coordinate;
    }
    if (!has_inversion)
        return;
    uint32_t *permutation = ARENA_NEW(sample->arena, uint32_t, count);
    find_sorting_permutation(keys, count, permutation);
    CoordinateList order = {ARENA_NEW(sample->arena, double, count), count};
    for (size_t i = 0; i < count; i++)
        order.items[i] = coordinates[permutation[i]];
    steps_add(steps, sample, &order_transform, order);
}

void steps_add_rotation(StepList *steps, const FitSample *sample, const DirectionSet *directions) {
    CoordinateList coordinates = directions->coordinates;
    if (directions->count == 0 || (coordinates.count == 1 && directions->rows[0] > 0))
        return;
    steps_add(steps, sample, &rotation_transform, coordinates)->parameters[ROTATION_DIRECTIONS] =
        step_parameter_make(sample, directions->rows,
                            (Shape){2, {directions->count, coordinates.count}});
}

void steps_add_shift(StepList *steps, const FitSample *sample, CoordinateList coordinates,
                     const double *means, const double *scales) {
    if (coordinates.count == 0)
        return;
    TransformStep *step = steps_add(steps, sample, &shift_transform, coordinates);
    Shape shape = {1, {coordinates.count}};
    if (means)
        step->parameters[SHIFT_MEANS] = step_parameter_make(sample, means, shape);
    if (scales)
        step->parameters[SHIFT_SCALES] = step_parameter_make(sample, scales, shape);
}

void steps_propose(const StepList *steps, const FitSample *sample, double center,
                   TransformProposal proposal) {
    TransformFit *fit = sample->fit;
    if (steps->count == 0)
        return;
    Transform transform = {
        .steps = arena_copy(fit->arena, steps->items, steps->count, sizeof(TransformStep)),
        .step_count = steps->count};
    if (transform_is_weighted(&transform)) {
        // A center at the mean stops the weight's own variation from entering another output.
        transform.center_count = fit->model->info->output_count;
        double *centers = ARENA_NEW(fit->arena, double, transform.center_count);
        for (size_t i = 0; i < transform.center_count; i++)
            centers[i] = i == fit->output ? center : fit->means ? fit->means[i] : 0;
        transform.centers = centers;
    }
    proposal.transform = transform;
    transform_fit_add_proposal(fit, proposal);
}

void steps_propose_rotation(const FitSample *sample, const DirectionSet *directions) {
    StepList steps = {};
    steps_add_order(&steps, sample, directions->energies);
    steps_add_rotation(&steps, sample, directions);
    steps_propose(&steps, sample, 0, (TransformProposal){});
}
