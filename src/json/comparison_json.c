// Reads estimates back from a result, and writes a comparison.
#include "json/comparison_json.h"

#include "json/documents.h"
#include "json/tree.h"
#include "json/writer.h"

static double get_number(const Json *object, const char *key) {
    return json_get_number(json_get_member(object, key));
}

static Estimate read_estimate(const Json *output, Arena *arena) {
    const char *name = json_get_string(json_get_member(output, "name"));
    const Json *low = json_get_first(json_get_member(output, "interval"));
    return (Estimate){.name = arena_copy_string(arena, name ? name : ""),
                      .estimate = get_number(output, "estimate"),
                      .mcse = get_number(output, "mcse"),
                      .interval = {json_get_number(low), json_get_number(json_get_next(low))},
                      .df = (uint64_t)fmax(get_number(output, "df"), 0),
                      .exact = json_is_true(json_get_member(output, "exact")),
                      .sd = get_number(output, "sd")};
}

static Json *parse_document(const char *text, Error *error) {
    return json_parse(text, strlen(text), JSON_ANY_SIZE, error);
}

bool compared_run_from_json(ComparedRun *run, const char *protocol_json, const char *result_json,
                            Arena *arena, Error *error) {
    g_autoptr(Json) protocol = parse_document(protocol_json, error);
    g_autoptr(Json) result = protocol ? parse_document(result_json, error) : nullptr;
    if (!result)
        return false;
    const Json *list = json_get_member(result, "outputs");
    Estimate *outputs = ARENA_NEW(arena, Estimate, json_get_length(list));
    run->output_count = 0;
    JSON_FOR_EACH (output, list)
        outputs[run->output_count++] = read_estimate(output, arena);
    run->outputs = outputs;
    run->confidence = get_number(protocol, "confidence");
    return true;
}

void comparison_to_json(GString *out, const Comparison *comparison) {
    json_begin_object(out, nullptr);
    json_write_bool(out, "paired", comparison->is_paired);
    json_write_number(out, "confidence", comparison->confidence);
    json_begin_array(out, "outputs");
    for (size_t i = 0; i < comparison->output_count; i++) {
        const OutputDifference *output = &comparison->outputs[i];
        json_begin_object(out, nullptr);
        json_write_string(out, "name", output->name);
        json_write_number(out, "estimate", output->estimate);
        json_write_number(out, "mcse", output->mcse);
        interval_to_json(out, "interval", output->interval);
        if (output->note)
            json_write_string(out, "note", output->note);
        json_end_object(out);
    }
    json_end_array(out);
    json_end_object(out);
}
