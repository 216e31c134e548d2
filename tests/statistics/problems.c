// Computes the exact means of the test problems.
#include "problems.h"

#include <glib.h>
#include <math.h>
#include <string.h>

// Genz's six families, in five dimensions, with these difficulties and centres.
enum { DIMENSION = 5 };
static const double A[DIMENSION] = {1.5, 1.2, 0.9, 0.6, 0.3};
static const double W[DIMENSION] = {0.3, 0.7, 0.45, 0.6, 0.2};
#define GENZ "u[5] ~ uniform(0, 1); a = [1.5, 1.2, 0.9, 0.6, 0.3]; w = [0.3, 0.7, 0.45, 0.6, 0.2];"

static double multiply_factors(double (*factor)(double a, double w)) {
    double product = 1;
    for (int i = 0; i < DIMENSION; i++)
        product *= factor(A[i], W[i]);
    return product;
}

static double oscillatory_factor(double a, [[maybe_unused]] double w) {
    return sin(a) / a;
}

static double product_peak_factor(double a, double w) {
    return 3 * a * (atan(3 * a * (1 - w)) + atan(3 * a * w));
}

static double gaussian_factor(double a, double w) {
    return sqrt(G_PI) / (4 * a) * (erf(2 * a * (1 - w)) + erf(2 * a * w));
}

static double continuous_factor(double a, double w) {
    return (2 - exp(-3 * a * w) - exp(-3 * a * (1 - w))) / (3 * a);
}

static double discontinuous_mean() {
    double product = 1;
    for (int i = 0; i < DIMENSION; i++)
        product *= expm1(A[i] * (i < 2 ? W[i] : 1)) / A[i];
    return product;
}

// By inclusion and exclusion over the corners of the cube.
static double corner_peak_mean() {
    double sum = 0, divisor = 1;
    for (unsigned corner = 0; corner < 1U << DIMENSION; corner++) {
        double base = 1;
        for (int i = 0; i < DIMENSION; i++)
            base += corner >> i & 1 ? A[i] / 3 : 0;
        sum += (__builtin_parity(corner) ? -1 : 1) / base;
    }
    for (int i = 0; i < DIMENSION; i++)
        divisor *= (i + 1) * A[i] / 3;
    return sum / divisor;
}

static double normal_cdf(double x) {
    return erfc(-x / G_SQRT2) / 2;
}

double geometric_call_price(int steps) {
    double n = steps, drift = 0.03 * (n + 1) / (2 * n);
    double sd = 0.2 * sqrt((n + 1) * (2 * n + 1) / (6 * n * n));
    return 100 * exp(-0.05) *
           (exp(drift + sd * sd / 2) * normal_cdf(drift / sd + sd) - normal_cdf(drift / sd));
}

// The mean wait of the eleventh customer of an M/M/1 queue with service rate 1 equals the mean
// queue length at its arrival. A departure precedes the next arrival with probability 1 / (1 +
// rate).
static double mean_queue_wait(double rate) {
    enum { PREVIOUS_CUSTOMERS = 10 };
    double probabilities[PREVIOUS_CUSTOMERS + 2] = {1}, mean = 0;
    for (int customer = 0; customer < PREVIOUS_CUSTOMERS; customer++) {
        memmove(probabilities + 1, probabilities, (PREVIOUS_CUSTOMERS + 1) * sizeof *probabilities);
        probabilities[0] = 0;
        for (int queue_length = PREVIOUS_CUSTOMERS; queue_length > 0; queue_length--) {
            probabilities[queue_length - 1] += probabilities[queue_length] / (1 + rate);
            probabilities[queue_length] *= rate / (1 + rate);
        }
    }
    for (int queue_length = 1; queue_length <= PREVIOUS_CUSTOMERS; queue_length++)
        mean += queue_length * probabilities[queue_length];
    return mean;
}

size_t list_test_problems(const TestProblem **problems) {
    const TestProblem definitions[] = {
        {"Genz oscillatory", GENZ "cos(0.6*pi + 2*dot(a, u))",
         cos(0.6 * G_PI + 4.5) * multiply_factors(oscillatory_factor)},
        {"Genz product peak", GENZ "prod(1 / ((3*a)^-2 + (u - w)^2))",
         multiply_factors(product_peak_factor)},
        {"Genz corner peak", GENZ "(1 + dot(a, u)/3)^-6", corner_peak_mean()},
        {"Genz Gaussian", GENZ "exp(-sum((2*a*(u - w))^2))", multiply_factors(gaussian_factor)},
        {"Genz continuous", GENZ "exp(-sum(3*a*abs(u - w)))", multiply_factors(continuous_factor)},
        {"Genz discontinuous", GENZ "(u[0] < w[0]) * (u[1] < w[1]) * exp(dot(a, u))",
         discontinuous_mean()},
        {"Keister, 3", "z[3] ~ normal(0, 1); pi^1.5 * cos(norm(z) / sqrt(2))", 2.168309102165481},
        {"Keister, 9", "z[9] ~ normal(0, 1); pi^4.5 * cos(norm(z) / sqrt(2))", -71.63323428022507},
        {"European call", "z ~ normal(0, 1); exp(-0.05) * max(100*exp(0.03 + 0.2*z) - 100, 0)",
         geometric_call_price(1)},
        {"Asian call",
         "W[16] ~ brownian(1); t = linspace(1/16, 1, 16);"
         "exp(-0.05) * max(100*exp(mean(0.03*t + 0.2*W)) - 100, 0)",
         geometric_call_price(16)},
        {"M/M/1 queue",
         "wait = 0; for i in range(10) { s ~ exponential(rate=1); gap ~ exponential(rate=0.8);"
         "wait = max(wait + s - gap, 0) }; wait",
         mean_queue_wait(0.8)},
        {"quarter disc", "u[2] ~ uniform(0, 1); norm(u) < 1", G_PI / 4},
        {"u^2", "u ~ uniform(0, 1); u^2", 1. / 3},
        {"lognormal product", "z[3] ~ normal(0, 1); exp(dot([0.6, 0.4, 0.2], z))", exp(0.28)},
    };
    static TestProblem storage[G_N_ELEMENTS(definitions)];
    *problems = memcpy(storage, definitions, sizeof definitions);
    return G_N_ELEMENTS(definitions);
}

double logistic_posterior_mean() {
    const double successes[] = {3, 6, 11, 15, 17};
    double mass = 0, moment = 0;
    for (int i = -60; i <= 60; i++) {
        for (int j = -60; j <= 120; j++) {
            double a = 0.05 * i, b = 0.05 * j, log_density = -a * a / 2 - b * b / 8;
            for (int dose = 0; dose < 5; dose++) {
                double eta = a + b * (dose - 2) / 2;
                log_density += successes[dose] * eta - 20 * log1p(exp(eta));
            }
            mass += exp(log_density);
            moment += b * exp(log_density);
        }
    }
    return moment / mass;
}
