// Weighted moments with shrinkage: thresholding and James-Stein for the mean, and the
// Marchenko-Pastur edges for the eigenvalues of the covariance.
#include "engine/transforms/mixture_moments.h"

#include <stdlib.h>

#include "distributions/numerics/eigen.h"
#include "engine/transforms/vectors.h"

enum { MAX_BASIS_SIZE = 16, MIN_TEMPERED_COUNT = 16, BISECTION_COUNT = 10 };

constexpr double MIN_VARIANCE = 1e-16;
constexpr double NEGLIGIBLE_WEIGHT = 1e-6; // as a fraction of the total
constexpr double EDGE_WIDENING = 1.5;      // of the Marchenko-Pastur interval, for small samples

// The moments of each coordinate.
typedef struct {
    double *means, *variances;
    double total_weight, effective_count, mean_variance;
} AxisMoments;

double weights_count_effective(const double *weights, size_t count) {
    double max_weight = 0, sum = 0, square_sum = 0;
    for (size_t i = 0; i < count; i++)
        max_weight = MAX(max_weight, weights[i]);
    for (size_t i = 0; i < count && max_weight > 0; i++) {
        double scaled = weights[i] / max_weight;
        sum += scaled;
        square_sum += scaled * scaled;
    }
    return max_weight > 0 ? sum * sum / square_sum : 0;
}

bool weights_temper(double *weights, size_t count, double min_fraction) {
    g_autofree double *logs = g_new(double, count);
    g_autofree double *powers = g_new(double, count);
    size_t positive_count = 0;
    double max_weight = 0;
    for (size_t i = 0; i < count; i++) {
        max_weight = MAX(max_weight, weights[i]);
        if (weights[i] > 0)
            logs[positive_count++] = weights[i];
    }
    double min_count = fmax(min_fraction * (double)positive_count,
                            fmin(0.75 * (double)positive_count, MIN_TEMPERED_COUNT));
    if (weights_count_effective(logs, positive_count) >= min_count)
        return false;
    vector_apply(OP_LOG, logs, positive_count);
    double max_log = scalar_log(max_weight), low = -20, high = 0; // logarithms of the power
    for (int iteration = 0; iteration < BISECTION_COUNT; iteration++) {
        double middle = (low + high) / 2, power = scalar_exp(middle);
        for (size_t i = 0; i < positive_count; i++)
            powers[i] = power * (logs[i] - max_log);
        vector_apply(OP_EXP, powers, positive_count);
        *(weights_count_effective(powers, positive_count) >= min_count ? &low : &high) = middle;
    }
    for (size_t i = 0, k = 0; i < count; i++)
        weights[i] = weights[i] > 0 ? powers[k++] : 0;
    return true;
}

// Returns the share of point `index` in the moments, which is 0 if it is negligible.
static double get_share(WeightedPoints sample, size_t index, double total_weight) {
    double share = sample.weights[index] / total_weight;
    return share < NEGLIGIBLE_WEIGHT / (double)sample.count ? 0 : share;
}

static AxisMoments compute_axis_moments(WeightedPoints sample, Arena *arena) {
    size_t dimension = sample.dimension;
    AxisMoments moments = {ARENA_NEW(arena, double, dimension), ARENA_NEW(arena, double, dimension),
                           .effective_count =
                               weights_count_effective(sample.weights, sample.count)};
    double *restrict means = moments.means, *restrict variances = moments.variances;
    for (size_t i = 0; i < sample.count; i++)
        moments.total_weight += sample.weights[i];
    for (size_t i = 0; i < sample.count; i++) {
        double share = get_share(sample, i, moments.total_weight);
        const double *point = sample.points + i * dimension;
        for (size_t k = 0; k < dimension && share > 0; k++) {
            means[k] += share * point[k];
            variances[k] += share * point[k] * point[k];
        }
    }
    // The variance that the estimated mean absorbs is that of the standard normal distribution.
    for (size_t k = 0; k < dimension; k++) {
        variances[k] = fmax(variances[k] - means[k] * means[k], 0) + 1 / moments.effective_count;
        moments.mean_variance += variances[k] / (double)dimension;
    }
    return moments;
}

// Returns the value that the largest of `dimension` squared normal scores rarely exceeds.
static double get_significance_threshold(size_t dimension) {
    return 2 * scalar_log((double)dimension) + 4;
}

// Writes the sample's mean to `mean`. Of its difference from `center`, or from 0 if that is null,
// the significant coordinates are kept, and the others shrink together. Returns the expected
// squared error, in units of the variance of one coordinate's mean.
static double shrink_toward(const AxisMoments *moments, const double *center, size_t dimension,
                            double *mean) {
    double noise = moments->mean_variance / moments->effective_count;
    double threshold = get_significance_threshold(dimension) * noise, square_sum = 0,
           shrunk_count = 0;
    for (size_t k = 0; k < dimension; k++) {
        mean[k] = moments->means[k] - (center ? center[k] : 0);
        if (mean[k] * mean[k] <= threshold) {
            square_sum += mean[k] * mean[k];
            shrunk_count++;
        }
    }
    // Within two standard deviations of pure noise, the other coordinates are taken to be 0.
    bool is_noise = square_sum <= noise * (shrunk_count + 2 * sqrt(2 * shrunk_count));
    double factor = is_noise ? 0 : 1 - noise * shrunk_count / square_sum;
    for (size_t k = 0; k < dimension; k++)
        mean[k] =
            (mean[k] * mean[k] <= threshold ? factor : 1) * mean[k] + (center ? center[k] : 0);
    return (double)dimension - shrunk_count * (1 - factor);
}

// Shrinks the mean toward 0 or toward the prior mean, whichever promises the smaller error.
static void shrink_mean(WeightedPoints sample, const AxisMoments *moments, double *mean) {
    double error = shrink_toward(moments, nullptr, sample.dimension, mean);
    if (sample.prior_mean &&
        shrink_toward(moments, sample.prior_mean, sample.dimension, mean) > error)
        shrink_toward(moments, nullptr, sample.dimension, mean);
}

double weighted_points_estimate_mean(WeightedPoints sample, double *mean) {
    g_autoptr(Arena) scratch = arena_new();
    AxisMoments moments = compute_axis_moments(sample, scratch);
    shrink_mean(sample, &moments, mean);
    return moments.mean_variance;
}

typedef struct {
    size_t index;
    double score;
} RankedIndex;

// Orders by descending score, and then by index.
static int compare_ranked_indices(const void *first, const void *second) {
    const RankedIndex *a = first, *b = second;
    return a->score != b->score ? (a->score < b->score) - (a->score > b->score)
                                : (a->index > b->index) - (a->index < b->index);
}

// Returns twice the Kullback-Leibler divergence between normal distributions with equal means,
// whose variances have `ratio`.
static double measure_variance_ratio(double ratio) {
    return ratio - 1 - scalar_log(ratio);
}

// Writes orthonormal rows to the zeroed `basis`, and returns their count: the coordinates whose
// moments are significant, and the remainder of `mean`.
static size_t choose_basis(const AxisMoments *moments, const double *mean, size_t dimension,
                           double *basis) {
    g_autofree RankedIndex *axes = g_new(RankedIndex, dimension);
    for (size_t k = 0; k < dimension; k++)
        axes[k] =
            (RankedIndex){k, mean[k] * mean[k] + measure_variance_ratio(moments->variances[k] /
                                                                        moments->mean_variance)};
    qsort(axes, dimension, sizeof *axes, compare_ranked_indices);
    double min_score = get_significance_threshold(dimension) / moments->effective_count;
    size_t size = 0;
    for (; size < dimension; size++) {
        if (dimension > MAX_BASIS_SIZE &&
            (size == MAX_BASIS_SIZE - 1 || axes[size].score < min_score))
            break;
        basis[size * dimension + axes[size].index] = 1;
    }
    if (size == dimension)
        return size;
    double *remainder = memcpy(basis + size * dimension, mean, dimension * sizeof *mean);
    for (size_t j = 0; j < size; j++)
        remainder[axes[j].index] = 0;
    double norm = sqrt(vector_dot(remainder, remainder, dimension));
    if (!(norm > 0))
        return size;
    vector_scale(remainder, 1 / norm, dimension);
    return size + 1;
}

// Writes the covariance of the projections of `sample` on the `size` rows of `basis`.
static void compute_covariance(WeightedPoints sample, const AxisMoments *moments,
                               const double *basis, size_t size, double *covariance) {
    size_t dimension = sample.dimension;
    g_autofree double *offset = g_new(double, dimension);
    double projections[MAX_BASIS_SIZE];
    for (size_t i = 0; i < sample.count; i++) {
        double share = get_share(sample, i, moments->total_weight);
        if (share == 0)
            continue;
        for (size_t k = 0; k < dimension; k++)
            offset[k] = sample.points[i * dimension + k] - moments->means[k];
        for (size_t j = 0; j < size; j++)
            projections[j] = vector_dot(basis + j * dimension, offset, dimension);
        for (size_t j = 0; j < size; j++)
            vector_add_scaled(covariance + j * size, share * projections[j], projections, size);
    }
}

// Writes the indices of the significant ones among `size` descending `eigenvalues` to `order`: the
// narrowest first, and then by their divergence from `reference`. Returns their count.
static size_t select_eigenvalues(const double *eigenvalues, size_t size, double reference,
                                 double effective_count, RankedIndex *order) {
    double spread = EDGE_WIDENING * sqrt((double)size / effective_count);
    size_t count = 0;
    for (size_t j = 0; j < size; j++) {
        double ratio = fmax(eigenvalues[j], MIN_VARIANCE) / reference;
        if (fabs(sqrt(ratio) - 1) > spread)
            order[count++] = (RankedIndex){
                j, j == size - 1 && ratio < 1 ? INFINITY : measure_variance_ratio(ratio)};
    }
    qsort(order, count, sizeof *order, compare_ranked_indices);
    return MIN(count, MAX_FITTED_RANK);
}

// Returns the square root of `variance`, moved toward 1 on a logarithmic scale, as if there were
// `prior_count` more points from the standard normal distribution.
static double shrink_scale(double variance, double effective_count, double prior_count) {
    double trust = effective_count / (effective_count + prior_count);
    return scalar_exp(0.5 * trust * scalar_log(fmax(variance, MIN_VARIANCE)));
}

FittedNormal weighted_points_fit_normal(WeightedPoints sample, Arena *arena) {
    g_autoptr(Arena) scratch = arena_new();
    size_t dimension = sample.dimension;
    AxisMoments moments = compute_axis_moments(sample, scratch);
    FittedNormal normal = {.mean = ARENA_NEW(arena, double, dimension),
                           .directions = ARENA_NEW(arena, double, MAX_FITTED_RANK *dimension)};
    shrink_mean(sample, &moments, normal.mean);
    double *basis = ARENA_NEW(scratch, double, MAX_BASIS_SIZE *dimension);
    size_t size = choose_basis(&moments, normal.mean, dimension, basis);
    double covariance[MAX_BASIS_SIZE * MAX_BASIS_SIZE] = {}, eigenvalues[MAX_BASIS_SIZE] = {},
                                       vectors[MAX_BASIS_SIZE * MAX_BASIS_SIZE];
    RankedIndex order[MAX_BASIS_SIZE] = {};
    if (size > 0) {
        compute_covariance(sample, &moments, basis, size, covariance);
        eigen_decompose(covariance, size, eigenvalues, vectors);
        normal.rank = select_eigenvalues(eigenvalues, size,
                                         size == dimension ? fmax(eigenvalues[size / 2], 1)
                                                           : moments.mean_variance,
                                         moments.effective_count, order);
    }
    double other_variance = moments.mean_variance * (double)dimension;
    for (size_t j = 0; j < normal.rank; j++) {
        double *direction = normal.directions + j * dimension;
        for (size_t k = 0; k < size; k++)
            vector_add_scaled(direction, vectors[order[j].index * size + k], basis + k * dimension,
                              dimension);
        double variance = eigenvalues[order[j].index];
        normal.scales[j] = shrink_scale(variance, moments.effective_count, (double)size + 2);
        other_variance -= variance + 1 / moments.effective_count;
        // Along a narrow direction the sample's mean is accurate, and shrinking it is harmful.
        vector_add_scaled(normal.mean,
                          vector_dot(direction, moments.means, dimension) -
                              vector_dot(direction, normal.mean, dimension),
                          direction, dimension);
    }
    normal.other_scale = normal.rank < dimension
                             ? shrink_scale(other_variance / (double)(dimension - normal.rank),
                                            moments.effective_count, 4)
                             : 1;
    return normal;
}
