// Prints how long models take to compile, and how long those past a limit take to be rejected.
// Its arguments are models; with none, it times a few of each kind.
#include <math.h>
#include <stdio.h>

#include "language/model.h"
#include "timing.h"

#define WALK(steps)                                                                                \
    "x = 0; for i in range(" #steps ") { z ~ normal(0, 1); x = x + sin(x) / 9 + z }; x"
#define REPEAT(body) "u ~ uniform(0, 1); v = ones(1e4); for i in range(1e6) { " body " }; 1"

static const char *const default_models[] = {
    "z[8] ~ normal(0, 1); pi^4 * cos(sqrt(sum(z^2) / 2))",
    "W[64] ~ brownian(1); max(mean(exp(0.03 * linspace(1/64, 1, 64) + 0.2 * W)) - 1, 0)",
    WALK(1000),
    WALK(3000000),
    "for i in range(1e9) { }; 1",
    REPEAT("for j in range(1e4) { }"),
    REPEAT("w = v[::-1]"),
    REPEAT("w = 1e300 % v"),
    REPEAT("v[u] = 0"),
    REPEAT("w ~ poisson(1e6 + i, u=u)"),
    "x ~ uniform(0, 1); for i in range(3e6) { x = sin(x) }; x",
    "v = arange(2e6); for i in range(99) { v = v + 0.37 }; 1",
    nullptr,
};

static void time_model(const char *text) {
    double best = INFINITY, start = get_thread_seconds();
    bool compiled;
    do {
        Error error;
        double before = get_thread_seconds();
        g_autoptr(Model) model =
            model_compile(&(ModelSource){.text = text}, &DEFAULT_LIMITS, &error);
        best = fmin(best, get_thread_seconds() - before);
        compiled = model != nullptr;
    } while (get_thread_seconds() - start < 0.1);
    printf("| `%s` | %s | %.3f |\n", text, compiled ? "compiled" : "rejected", 1e3 * best);
}

int main(int argc, char **argv) {
    require_kernels();
    puts("| model | outcome | compile time, ms |\n|---|---|---|");
    for (const char *const *text = argc > 1 ? (const char *const *)argv + 1 : default_models; *text;
         text++)
        time_model(*text);
    return 0;
}
