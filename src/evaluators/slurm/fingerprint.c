// Digests of the math libraries and of a model, from their values at fixed sample points.
#include "evaluators/slurm/fingerprint.h"

#include <gnu/libc-version.h>
#include <inttypes.h>
#include <math.h>
#include <sys/utsname.h>
#include <xxhash.h>

#define MATHLIB_STANDALONE
#include <Rmath.h>

#include "base/version.h"

enum { LIBRARY_SAMPLE_COUNT = 256, MODEL_SAMPLE_COUNT = 4 };

// NaNs are canonicalized, because their sign depends on the architecture and affects no result.
static uint64_t update_digest(uint64_t digest, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        digest = XXH3_64bits_withSeed(&(double){isnan(values[i]) ? NAN : values[i]}, sizeof(double),
                                      digest);
    return digest;
}

// Returns a pseudo-random number in (0, 1) that depends only on `index`.
static double get_sample(uint64_t index) {
    return ((double)(XXH3_64bits(&index, sizeof index) >> 12) + 0.5) * 0x1p-52;
}

// Samples the functions that distributions call, because a version number does not identify a
// patched or preloaded library.
static uint64_t compute_library_digest() {
    uint64_t digest = 0;
    for (uint64_t i = 0; i < LIBRARY_SAMPLE_COUNT; i++) {
        double u = get_sample(3 * i), a = 20 * get_sample(3 * i + 1),
               b = 20 * get_sample(3 * i + 2);
        const double values[] = {
            exp(a - b),
            expm1(-u),
            log(a),
            log1p(u),
            pow(a, u),
            cos(a),
            tanh(u),
            hypot(a, b),
            lbeta(a, b),
            lgamma1p(a),
            ppois(a, b, 1, 0),
            pbinom(a, 20, u, 1, 0),
            qnorm(u, 0, 1, 1, 0),
            pgamma(a, b, 1, 1, 0),
            pbeta(u, a, b, 1, 0),
        };
        digest = update_digest(digest, values, G_N_ELEMENTS(values));
    }
    return digest;
}

static uint64_t compute_model_digest(const PlanInfo *info) {
    size_t dimension = model_get_info(info->model)->dimension;
    g_autofree double *point = g_new(double, dimension + 1);
    uint64_t digest = XXH3_64bits_withSeed(&info->chunks, sizeof info->chunks, info->evaluations);
    for (size_t row = 0; row < MODEL_SAMPLE_COUNT; row++) {
        for (size_t i = 0; i < dimension; i++)
            point[i] = get_sample(row * dimension + i);
        g_autoptr(Arena) arena = arena_new();
        NamedArray *variables;
        size_t count = model_evaluate_variables(info->model, point, arena, &variables);
        for (size_t i = 0; i < count; i++)
            digest = update_digest(digest, variables[i].array.values,
                                   shape_size(variables[i].array.shape));
    }
    return digest;
}

NumericsFingerprint fingerprint_compute(const Plan *plan) {
    const PlanInfo *info = plan_get_info(plan);
    NumericsFingerprint fingerprint = {.numerics_version = NUMERICS_VERSION};
    g_snprintf(fingerprint.model, sizeof fingerprint.model, "%016" PRIx64,
               compute_model_digest(info));
    // A sample cannot show that every table entry and every rare path of a solver rounds
    // identically, so a model that is not portable requires an identical system.
    struct utsname host;
    if (!model_get_info(info->model)->portable && uname(&host) == 0)
        g_snprintf(fingerprint.system, sizeof fingerprint.system, "%s, glibc %s, maths %016" PRIx64,
                   host.machine, gnu_get_libc_version(), compute_library_digest());
    return fingerprint;
}

bool fingerprint_check_version(unsigned expected, Error *error) {
    return expected == NUMERICS_VERSION ||
           fail(error, ERROR_VERSION_MISMATCH,
                "This node's Estimand has numerics version %d, and the daemon's has %u, so their "
                "bits would differ. Install the daemon's release on the node.",
                NUMERICS_VERSION, expected);
}

bool fingerprint_check(const Plan *plan, const NumericsFingerprint *expected, Error *error) {
    NumericsFingerprint actual = fingerprint_compute(plan);
    if (!g_str_equal(actual.system, expected->system))
        return fail(error, ERROR_VERSION_MISMATCH,
                    "The last bits of this model's distributions depend on the system, and this "
                    "node's (%s) is not the daemon's (%s). Restrict the tasks to matching "
                    "nodes with `[slurm] partition`, or --constraint in `options`.",
                    actual.system, expected->system);
    return g_str_equal(actual.model, expected->model) ||
           fail(error, ERROR_VERSION_MISMATCH,
                "The model's values differ on this node and the daemon. Install the daemon's "
                "build of Estimand and its libraries on the node.");
}
