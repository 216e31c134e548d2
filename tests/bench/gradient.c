// Prints the time of a value with its full gradient, beside the time of the value alone. An
// argument selects the models whose name contains it.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "backend/backend.h"
#include "points/points.h"
#include "support/gradient_program.h"
#include "timing.h"

static const struct {
    const char *name, *text;
} models[] = {
    {"Keister, 8 dimensions", "z[8] ~ normal(0, a); cos(sqrt(sum(z^2) * b))"},
    {"Asian option, 64 dates", "W[64] ~ brownian(1); max(mean(a * exp(b * W)) - 1, 0)"},
    {"Heston, 128 steps",
     "x = 0; v = 0.04; for i in range(128) { z[2] ~ normal(0, 1); p = max(v, 0); s = sqrt(p / 128);"
     "x += s * z[0] - p / 256; v += a * (0.04 - p) / 128 + b * s * (0.7 * z[1] - 0.7 * z[0]) };"
     "max(exp(x) - 1, 0)"},
    {"queue, 500 customers",
     "w = 0; t = 0; for i in range(500) { x ~ exponential(rate=1); s ~ gamma(2.5, scale=b);"
     "w = max(w + s - a * x, 0); t += w }; t"},
    {"first passage, with `break`",
     "x = 0; for i in range(400) { z ~ normal(b, 1); x += a * z; if x > 50 { break } }; x"},
    {"ODE, 200 steps with no inputs in the loop",
     "r ~ lognormal(0, 0.2); s = 0.99; y = 0.01; for t in range(200) { n = 0.1 * a * r * s * y;"
     "s -= n; y += n - 0.1 * b * y }; s"},
    {"gamma with a random shape", "v ~ uniform(1, 5); x[8] ~ gamma(a * v, rate=b); sum(x)"},
};

static void draw_coordinate(void *cursor, uint32_t coordinate, size_t first, size_t count,
                            double *out) {
    points_draw(cursor, coordinate, first, count, out);
}

// Returns the minimum nanoseconds per evaluation of `program`.
static double time_program(const Program *program, const ModelInfo *info) {
    Error error;
    PointSpec spec = {.dimension = info->dimension, .points = 1, .units = BLOCK_POINTS};
    g_autoptr(PointSet) set = point_set_new(&spec, &error);
    g_autoptr(PointCursor) cursor = point_cursor_new(set);
    g_autoptr(Executable) executable = backend_compile(program);
    g_autoptr(Executor) executor =
        executor_new(executable, &(ExecutorOptions){.parameters = info->parameters});
    double best = INFINITY;
    for (double first_start = get_thread_seconds(), start = first_start; start - first_start < 0.2;
         start = get_thread_seconds()) {
        executor_evaluate(executor, BLOCK_POINTS,
                          &(ExecutorHooks){.draw = draw_coordinate, .context = cursor});
        best = fmin(best, get_thread_seconds() - start);
    }
    return 1e9 * best / BLOCK_POINTS;
}

int main(int argc, char **argv) {
    require_kernels();
    puts("| model | derivatives | value, ns | value and gradient, ns | ratio |\n"
         "|---|---|---|---|---|");
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
        if (argc > 1 && !strstr(models[i].name, argv[1]))
            continue;
        g_autoptr(Model) model = compile_with_runtime_params(models[i].text);
        const ModelInfo *info = model_get_info(model);
        g_autoptr(Program) value = program_new(info->graph, info->output_nodes, 1);
        g_autoptr(Program) gradient = compile_gradient(info);
        double value_time = time_program(value, info), gradient_time = time_program(gradient, info);
        printf("| %s | %zu | %.1f | %.1f | %.2f |\n", models[i].name,
               info->parameter_count + info->dimension, value_time, gradient_time,
               gradient_time / value_time);
    }
    return 0;
}
