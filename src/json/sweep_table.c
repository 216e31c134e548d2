// Selects and flattens the members of result documents.
#include "json/sweep_table.h"

#include <math.h>
#include <string.h>

#include "base/csv_writer.h"
#include "base/text.h"
#include "json/tree.h"
#include "json/writer.h"

// The lists of further estimates in an output.
static const struct {
    const char *member, *label_member, *column_name;
} estimate_lists[] = {
    {"quantiles", "p", "quantile"},
    {"expected_shortfall", "p", "expected_shortfall"},
    {"gradient", "param", "gradient"},
};

// The adjacent columns of one estimate.
typedef struct {
    const char *name;
    bool has_mcse;
    const Json *value; // in the row that is being written, or null
} EstimateColumns;

struct SweepColumns {
    Arena *arena;
    const Json *param_names;
    GPtrArray *estimates;         // of EstimateColumns, in order
    GHashTable *estimates_by_key; // the key is the output's name, a line break, and the suffix
    GString *key;
};

typedef void EstimateVisitor(SweepColumns *columns, const Json *estimate, bool has_mcse);

static Json *parse_stored(const char *text) {
    return text ? json_parse(text, strlen(text), JSON_ANY_SIZE, &(Error){}) : nullptr;
}

static void write_outputs(GString *out, const Json *outputs) {
    json_begin_array(out, "outputs");
    JSON_FOR_EACH (output, outputs) {
        json_begin_object(out, nullptr);
        JSON_FOR_EACH (member, output)
            if (!g_str_equal(json_get_key(member), "histogram"))
                json_write_value(out, json_get_key(member), member);
        json_end_object(out);
    }
    json_end_array(out);
}

void sweep_row_to_json(GString *out, const SweepRow *row) {
    g_autoptr(Json) result = parse_stored(row->result_json);
    json_begin_object(out, nullptr);
    json_write_integer(out, "point", row->point);
    json_write_raw(out, "params", row->params_json);
    json_write_string(out, "job", row->job);
    json_write_string(out, "state", row->state);
    if (result)
        write_outputs(out, json_get_member(result, "outputs"));
    else
        json_write_raw(out, "outputs", nullptr);
    json_begin_array(out, "diagnostics");
    JSON_FOR_EACH (diagnostic, json_get_member(result, "diagnostics"))
        json_write_value(out, nullptr, diagnostic);
    json_end_array(out);
    json_write_raw(out, "error", row->error_json);
    json_end_object(out);
}

SweepColumns *sweep_columns_new(const char *param_names, Arena *arena) {
    SweepColumns *columns = ARENA_NEW(arena, SweepColumns, 1);
    *columns = (SweepColumns){
        .arena = arena,
        .param_names = arena_adopt(arena, parse_stored(param_names), (GDestroyNotify)json_free),
        .estimates = arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref),
        .estimates_by_key = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal),
                                        (GDestroyNotify)g_hash_table_unref),
        .key = arena_new_string(arena),
    };
    return columns;
}

// Calls `visit` for each estimate in `result`, with its key in `columns->key`.
static void visit_estimates(SweepColumns *columns, const Json *result, EstimateVisitor *visit) {
    GString *key = columns->key;
    JSON_FOR_EACH (output, json_get_member(result, "outputs")) {
        g_string_assign(key, json_get_string(json_get_member(output, "name")));
        size_t prefix_length = g_string_append_c(key, '\n')->len;
        visit(columns, output, true);
        for (size_t i = 0; i < G_N_ELEMENTS(estimate_lists); i++) {
            JSON_FOR_EACH (estimate, json_get_member(output, estimate_lists[i].member)) {
                const Json *label = json_get_member(estimate, estimate_lists[i].label_member);
                NumberText probability = text_number(json_get_number(label));
                const char *param = json_get_string(label);
                g_string_append_printf(g_string_truncate(key, prefix_length), ".%s(%s)",
                                       estimate_lists[i].column_name,
                                       param ? param : probability.text);
                visit(columns, estimate, param);
            }
        }
    }
}

static void add_estimate(SweepColumns *columns, [[maybe_unused]] const Json *estimate,
                         bool has_mcse) {
    const char *key = columns->key->str, *suffix = strrchr(key, '\n') + 1;
    if (g_hash_table_contains(columns->estimates_by_key, key))
        return;
    EstimateColumns *added = ARENA_NEW(columns->arena, EstimateColumns, 1);
    added->name = arena_printf(columns->arena, "%.*s%s", (int)(suffix - 1 - key), key, suffix);
    added->has_mcse = has_mcse;
    g_ptr_array_add(columns->estimates, added);
    g_hash_table_insert(columns->estimates_by_key, arena_copy_string(columns->arena, key), added);
}

void sweep_columns_add_result(SweepColumns *columns, const char *result_json) {
    g_autoptr(Json) result = parse_stored(result_json);
    visit_estimates(columns, result, add_estimate);
}

void sweep_columns_write_header(GString *out, const SweepColumns *columns) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(names, g_strdup("point"));
    JSON_FOR_EACH (name, columns->param_names)
        g_ptr_array_add(names, g_strdup(json_get_string(name)));
    g_ptr_array_add(names, g_strdup("job"));
    g_ptr_array_add(names, g_strdup("state"));
    g_ptr_array_add(names, g_strdup("diagnostics"));
    g_ptr_array_add(names, g_strdup("error"));
    for (size_t i = 0; i < columns->estimates->len; i++) {
        const EstimateColumns *estimate = columns->estimates->pdata[i];
        g_ptr_array_add(names, g_strdup(estimate->name));
        if (estimate->has_mcse)
            g_ptr_array_add(names, g_strconcat(estimate->name, ".mcse", nullptr));
        g_ptr_array_add(names, g_strconcat(estimate->name, ".low", nullptr));
        g_ptr_array_add(names, g_strconcat(estimate->name, ".high", nullptr));
    }
    csv_write_header(out, (const char *const *)names->pdata, names->len);
}

// A param that is not a number is written as its JSON text.
static void write_param_cells(GString *out, const SweepColumns *columns, const char *params_json) {
    g_autoptr(Json) params = parse_stored(params_json);
    JSON_FOR_EACH (name, columns->param_names) {
        const Json *value = json_get_member(params, json_get_string(name));
        if (!value || json_get_type(value) == JSON_NUMBER) {
            csv_write_number(out, json_get_number(value));
            continue;
        }
        g_autoptr(GString) text = g_string_new(nullptr);
        json_write_value(text, nullptr, value);
        csv_write_text(out, text->str);
    }
}

static void set_estimate_value(SweepColumns *columns, const Json *estimate,
                               [[maybe_unused]] bool has_mcse) {
    EstimateColumns *found = g_hash_table_lookup(columns->estimates_by_key, columns->key->str);
    if (found)
        found->value = estimate;
}

static void write_estimate_cells(GString *out, SweepColumns *columns, const Json *result) {
    visit_estimates(columns, result, set_estimate_value);
    for (size_t i = 0; i < columns->estimates->len; i++) {
        EstimateColumns *estimate = columns->estimates->pdata[i];
        const Json *value = g_steal_pointer(&estimate->value);
        const Json *low = json_get_first(json_get_member(value, "interval"));
        csv_write_number(out, json_get_number(json_get_member(value, "estimate")));
        if (estimate->has_mcse)
            csv_write_number(out, json_get_number(json_get_member(value, "mcse")));
        csv_write_number(out, json_get_number(low));
        csv_write_number(out, json_get_number(json_get_next(low)));
    }
}

void sweep_columns_write_row(GString *out, SweepColumns *columns, const SweepRow *row) {
    g_autoptr(Json) result = parse_stored(row->result_json);
    g_autoptr(Json) error = parse_stored(row->error_json);
    csv_write_integer(out, row->point);
    write_param_cells(out, columns, row->params_json);
    csv_write_text(out, row->job);
    csv_write_text(out, row->state);
    g_autoptr(GString) codes = g_string_new(nullptr);
    JSON_FOR_EACH (diagnostic, json_get_member(result, "diagnostics"))
        g_string_append_printf(codes, "%s%s", codes->len > 0 ? " " : "",
                               json_get_string(json_get_member(diagnostic, "code")));
    csv_write_text(out, codes->str);
    csv_write_text(out, json_get_string(json_get_member(error, "detail")));
    write_estimate_cells(out, columns, result);
    csv_end_row(out);
}
