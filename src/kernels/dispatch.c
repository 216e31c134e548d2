// Detects the CPU features, and selects the kernel set.
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "kernels/kernels.h"

extern const Kernels kernel_set_avx512, kernel_set_avx2, kernel_set_neon, kernel_set_scalar;

static const Kernels *selected_set;

const Kernels *const *kernels_get_available() {
#ifdef ONLY_KERNEL_SET
    static const Kernels *const sets[] = {&ONLY_KERNEL_SET, nullptr};
    return sets;
#elif defined __x86_64__
    static const Kernels *const sets[] = {&kernel_set_avx512, &kernel_set_avx2, &kernel_set_scalar,
                                          nullptr};
    // Even the scalar set needs FMA, to round as the others do.
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return sets + 3;
    bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    return has_avx512 ? sets : sets + 1;
#else
    static const Kernels *const sets[] = {&kernel_set_neon, &kernel_set_scalar, nullptr};
    return sets;
#endif
}

bool kernels_init(Error *error) {
    const Kernels *const *sets = kernels_get_available();
    if (!sets[0])
        return fail(error, ERROR_UNAVAILABLE,
                    "This CPU lacks AVX2 or FMA, which Estimand needs to give the same bits on "
                    "every machine.");
    const char *requested_name = getenv("ESTIMAND_ISA");
    for (size_t i = 0; sets[i]; i++) {
        if (!requested_name || !*requested_name || strcmp(requested_name, sets[i]->name) == 0) {
            selected_set = sets[i];
            return true;
        }
    }
    fail(error, ERROR_UNAVAILABLE, "ESTIMAND_ISA is '%s', but this CPU supports", requested_name);
    for (size_t i = 0; sets[i]; i++)
        error_append(error, " %s%c", sets[i]->name, sets[i + 1] ? ',' : '.');
    return false;
}

const Kernels *kernels_get_active() {
    return selected_set;
}

void kernels_select(const Kernels *set) {
    selected_set = set;
}
