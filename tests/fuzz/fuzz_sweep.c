// Any bytes as the request for a sweep. Every value that is accepted must be readable as params.
#include "fuzz.h"
#include "language/names.h"
#include "json/params_json.h"
#include "json/sweep_request.h"

static void check_axes(const SweepRequest *request, Arena *arena) {
    uint64_t point_count = 1;
    g_autoptr(Spec) spec = spec_new();
    for (size_t axis = 0; axis < request->axis_count; axis++) {
        NameList values = request->axes[axis];
        point_count *= values.count;
        Error error;
        for (size_t i = 0; i < values.count; i++)
            if (!spec_override_params(spec, arena_printf(arena, "{%s}", values.items[i]), &error))
                g_error("A stored value was rejected: %s", error.detail);
    }
    g_assert(point_count == request->point_count && point_count > 0);
    g_assert(spec->param_count == request->param_names.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(Arena) arena = arena_new();
    SweepRequest request;
    Error error;
    if (!sweep_request_from_json((const char *)data, size, arena, &request, &error)) {
        check_rejection(&error);
        return 0;
    }
    check_axes(&request, arena);
    g_autoptr(Spec) spec = sweep_point_from_json(
        request.spec, sweep_request_get_first_params(&request, arena), &error);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    if (spec)
        model_collect_names(spec->model, names);
    else
        check_rejection(&error);
    return 0;
}
