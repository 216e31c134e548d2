// Finds the first difference between two results, and explains it.
#include "job/replay.h"

#include <math.h>
#include <string.h>

#include "json/tree.h"

typedef struct {
    bool is_strict; // both documents are results of the same numerics version
    // The first difference: a value of the original or, if only the replay has it, of the replay.
    const Json *difference;
} DocumentDiff;

static Json *parse_document(const char *text) {
    return text ? json_parse(text, strlen(text), JSON_ANY_SIZE, &(Error){}) : nullptr;
}

static bool is_ignored_member(const DocumentDiff *diff, const Json *object, const Json *member) {
    static const char *const message_keys[] = {"message", "reason",  "detail",
                                               "title",   "excerpt", nullptr};
    // A pilot's result contains specs. Their labels are not in the protocol, and their `keep`
    // follows the operator's storage limit.
    static const char *const unfrozen_spec_keys[] = {"name", "tags", "keep", nullptr};
    const char *parent_key = json_get_key(object), *key = json_get_key(member);
    if (g_strcmp0(parent_key, "spec") == 0 || g_strcmp0(parent_key, "recommended") == 0)
        return g_strv_contains(unfrozen_spec_keys, key);
    return !diff->is_strict && json_get_string(member) && g_strv_contains(message_keys, key);
}

static bool are_values_equal(DocumentDiff *diff, const Json *original, const Json *replay);

// Returns a table from the keys of `object` to its members, so that comparing takes linear time.
static GHashTable *index_members(const Json *object) {
    GHashTable *members = g_hash_table_new(g_str_hash, g_str_equal);
    JSON_FOR_EACH (member, object)
        g_hash_table_insert(members, (void *)json_get_key(member), (void *)member);
    return members;
}

// An absent member equals a null one.
static bool are_objects_equal(DocumentDiff *diff, const Json *original, const Json *replay) {
    g_autoptr(GHashTable) unmatched = index_members(replay);
    JSON_FOR_EACH (member, original) {
        const Json *counterpart = g_hash_table_lookup(unmatched, json_get_key(member));
        g_hash_table_remove(unmatched, json_get_key(member));
        if (!is_ignored_member(diff, original, member) &&
            !are_values_equal(diff, member, counterpart))
            return false;
    }
    JSON_FOR_EACH (member, replay) {
        if (diff->is_strict && json_get_type(member) != JSON_NULL &&
            g_hash_table_contains(unmatched, json_get_key(member)) &&
            !is_ignored_member(diff, replay, member)) {
            diff->difference = member;
            return false;
        }
    }
    return true;
}

static bool are_arrays_equal(DocumentDiff *diff, const Json *original, const Json *replay) {
    if (json_get_length(original) != json_get_length(replay))
        return false;
    const Json *counterpart = json_get_first(replay);
    JSON_FOR_EACH (item, original) {
        if (!are_values_equal(diff, item, counterpart))
            return false;
        counterpart = json_get_next(counterpart);
    }
    return true;
}

static bool are_contents_equal(DocumentDiff *diff, const Json *original, const Json *replay) {
    switch (json_get_type(original)) {
    case JSON_OBJECT:
        return are_objects_equal(diff, original, replay);
    case JSON_ARRAY:
        return are_arrays_equal(diff, original, replay);
    case JSON_STRING:
        return g_str_equal(json_get_string(original), json_get_string(replay));
    case JSON_NUMBER:
        return json_get_number(original) == json_get_number(replay);
    default:
        return json_is_true(original) == json_is_true(replay);
    }
}

static bool are_values_equal(DocumentDiff *diff, const Json *original, const Json *replay) {
    if (json_get_type(original) == json_get_type(replay) &&
        are_contents_equal(diff, original, replay))
        return true;
    if (!diff->difference)
        diff->difference = original;
    return false;
}

static void append_first_difference(GString *note, const char *root_name, const Json *original,
                                    const Json *replay, const Json *difference) {
    g_autofree char *original_path = json_find_path(original, difference);
    g_autofree char *replay_path = json_find_path(replay, difference);
    const char *path = *original_path ? original_path : replay_path;
    g_string_append_printf(note, "The first difference is in `%s%s%s`.", root_name,
                           *path ? "." : "", path);
}

static void append_largest_change(GString *note, const Json *original, const Json *replay) {
    const Json *changed = nullptr;
    const Json *counterpart = json_get_first(json_get_member(replay, "outputs"));
    double max_change = 0;
    JSON_FOR_EACH (output, json_get_member(original, "outputs")) {
        double change = fabs(json_get_number(json_get_member(output, "estimate")) -
                             json_get_number(json_get_member(counterpart, "estimate")));
        if (change > max_change) {
            max_change = change;
            changed = counterpart;
        }
        counterpart = json_get_next(counterpart);
    }
    if (changed)
        g_string_append_printf(note,
                               " The estimate of '%s' changed most, by %.3g; its MCSE is %.3g.",
                               json_get_string(json_get_member(changed, "name")), max_change,
                               json_get_number(json_get_member(changed, "mcse")));
    else
        g_string_append(note, " No estimate of a mean changed.");
}

// Appends the reason, if one is known, why `plan` may not repeat a run of `original_version`.
static void append_cause(GString *note, unsigned original_version, const Plan *plan) {
    const PlanInfo *info = plan_get_info(plan);
    unsigned version = info->protocol->frozen.numerics_version;
    if (original_version && original_version != version)
        g_string_append_printf(note,
                               " The original ran under numerics version %u and the replay under "
                               "%u. Both use the same points, but rounding, the order of summation "
                               "and the computation of intervals may differ between versions.",
                               original_version, version);
    else if (info->has_external_calls)
        g_string_append(note, " The external evaluator may have returned different values.");
}

// Returns 0 if the protocol has no valid version.
static unsigned read_numerics_version(const char *protocol_json) {
    g_autoptr(Json) protocol = parse_document(protocol_json);
    double version =
        json_get_number(json_get_member(json_get_member(protocol, "frozen"), "numerics_version"));
    return version >= 1 && version <= UINT_MAX ? (unsigned)version : 0;
}

ReplayComparison job_compare_replay(const OriginalJob *original, const Plan *plan,
                                    const JobReport *report, Arena *arena) {
    bool had_result = original->result_json, has_result = report->result_json;
    g_autoptr(Json) expected =
        parse_document(had_result ? original->result_json : original->error_json);
    if (!had_result && !json_get_member(expected, "unit"))
        return (ReplayComparison){
            .note = "The original has no result and no failed evaluation to compare with."};
    g_autoptr(Json) actual = parse_document(has_result ? report->result_json : report->error_json);

    unsigned original_version = read_numerics_version(original->protocol_json);
    // The message of a failure quotes external evaluators, whose text may vary between runs.
    DocumentDiff diff = {.is_strict = had_result &&
                                      original_version ==
                                          plan_get_info(plan)->protocol->frozen.numerics_version};
    g_autoptr(GString) note = g_string_new(nullptr);
    if (had_result != has_result)
        g_string_printf(note, "Only the %s failed.", had_result ? "replay" : "original");
    else if (are_values_equal(&diff, expected, actual))
        return (ReplayComparison){.is_comparable = true, .is_identical = true};
    else
        append_first_difference(note, had_result ? "result" : "error", expected, actual,
                                diff.difference);
    if (had_result && json_get_member(actual, "outputs"))
        append_largest_change(note, expected, actual);
    append_cause(note, original_version, plan);
    return (ReplayComparison){.is_comparable = true, .note = arena_copy_string(arena, note->str)};
}

ReplayComparison job_compare_digest(const char *expected_digest, unsigned numerics_version,
                                    const Plan *plan, const Outcome *outcome, Arena *arena) {
    if (outcome->result && g_str_equal(outcome->result->digest, expected_digest))
        return (ReplayComparison){.is_comparable = true, .is_identical = true};
    g_autoptr(GString) note = g_string_new(nullptr);
    g_string_printf(note, "The expected digest is %s.", expected_digest);
    append_cause(note, numerics_version, plan);
    return (ReplayComparison){.is_comparable = true, .note = arena_copy_string(arena, note->str)};
}
