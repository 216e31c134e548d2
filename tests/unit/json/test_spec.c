// Reading and writing specs and protocols. In the JSON here, ' is replaced by ".
#include "support/check.h"
#include "json/spec_json.h"

#define IID "'model':'u','method':'iid'"

static char *replace_quotes(const char *text) {
    return g_strdelimit(g_strdup(text), "'", '"');
}

static Spec *read_spec(const char *text, Error *error) {
    g_autofree char *json = replace_quotes(text);
    return spec_from_json(json, strlen(json), error);
}

static void assert_reads_as(const char *text, const char *canonical) {
    Error error;
    g_autoptr(Spec) spec = read_spec(text, &error);
    if (!spec)
        fail_msg("%s: %s", text, error.detail);
    g_autoptr(GString) out = g_string_new(nullptr);
    spec_to_json(out, nullptr, spec);
    g_autofree char *expected = replace_quotes(canonical);
    assert_string_equal(out->str, expected);
}

static Error expect_rejection(const char *text) {
    Error error;
    g_autoptr(Spec) spec = read_spec(text, &error);
    if (spec)
        fail_msg("accepted: %s", text);
    return error;
}

static const char every_field[] =
    "{'model':'a\\nb','params':{'m':[[1,2],[3,4]],'r':0.1,'v':[1,-0]},'outputs':['a'],"
    "'method':'auto','levels':['b','a'],'costs':[1,8],"
    "'terms':[{'level':'a','coefficient':1,'points':2,'replicates':4}],"
    "'budget':4000,'mirror':{'u':'half_shift'},'points':8,'replicates':4,"
    "'design':'faure','randomization':'shift','base':3,'generator':[1,5],'nodes':[[0],[0.5]],"
    "'tent':true,'draws':[0.25,0.5],"
    "'transform':{'steps':[{'kind':'order','coordinates':[1,0]}]},"
    "'seed':'18446744073709551615','confidence':0.9,"
    "'on_failure':{'retries':2,'value':-1},"
    "'controls':[{'output':'a','control':'b','mean':0.5,'coefficient':1}],'derived':{'d':'a/2'},"
    "'quantiles':[0.5],'expected_shortfall':[0.9],'gradient':['r'],"
    "'sensitivity':false,'target':{'relative':0.01,'outputs':['a']},"
    "'keep':'summaries','evaluator':'slurm'";

TEST(every_field_is_written_as_it_was_read) {
    g_autofree char *text = g_strconcat(every_field, ",'name':'n','tags':['t']}", nullptr);
    assert_reads_as(text, text);
    g_autoptr(Spec) spec = read_spec(text, &(Error){});
    assert_int_equal(spec->given, (1U << SPEC_FIELD_COUNT) - 1);
}

TEST(r_wraps_every_scalar) {
    assert_reads_as("{'model':['u'],'params':{'r':[0.05]},'method':['iid'],'budget':[1000],"
                    "'mirror':{'u':['keep']},'tent':[true],'seed':['7'],'confidence':[0.9],"
                    "'on_failure':{'retries':[1],'value':{}},'derived':{'d':['a']},"
                    "'controls':[{'output':['a'],'control':['b'],'mean':[0]}],"
                    "'target':{'absolute':[0.1]},'keep':{},'base':[null],'name':['n']}",
                    "{'model':'u','params':{'r':0.05},'method':'iid','budget':1000,"
                    "'mirror':{'u':'keep'},'tent':true,'seed':'7','confidence':0.9,"
                    "'on_failure':{'retries':1,'value':null},"
                    "'controls':[{'output':'a','control':'b','mean':0}],'derived':{'d':'a'},"
                    "'target':{'absolute':0.1},'name':'n'}");
}

TEST(matlab_unwraps_every_list_of_one) {
    assert_reads_as("{" IID ",'outputs':'a','budget':1.0E+6,'generator':1,'draws':0.5,'nodes':[],"
                    "'controls':{'output':'a','control':'b','mean':0,'coefficient':[]},"
                    "'quantiles':0.5,'target':{'relative':0.1,'outputs':'a'},'tags':'t'}",
                    "{'model':'u','outputs':['a'],'method':'iid','budget':1000000,'generator':[1],"
                    "'draws':[0.5],'controls':[{'output':'a','control':'b','mean':0}],"
                    "'quantiles':[0.5],'target':{'relative':0.1,'outputs':['a']},'tags':['t']}");
}

TEST(any_optional_field_may_be_empty) {
    static const char *const empty_values[] = {"null", "{}", "[]"};
    for (SpecField field = 0; field < SPEC_FIELD_COUNT; field++) {
        for (size_t i = 0; i < 3 && field != FIELD_MODEL && field != FIELD_METHOD; i++) {
            g_autofree char *text =
                g_strdup_printf("{" IID ",'%s':%s}", spec_field_names[field], empty_values[i]);
            assert_reads_as(text, "{" IID "}");
            g_autoptr(Spec) spec = read_spec(text, &(Error){});
            assert_false(spec_has_field(spec, field));
        }
    }
}

TEST(go_writes_nulls_and_escapes) {
    assert_reads_as("{'model':'u \\u003c 1','method':'iid','name':'','tags':null,'params':null}",
                    "{'model':'u < 1','method':'iid'}");
}

TEST(windows_adds_a_byte_order_mark_and_carriage_returns) {
    assert_reads_as("\xEF\xBB\xBF{\r\n\t'model': ['a', 'b'],\r\n\t'method': 'iid',\r\n"
                    "\t'budget': 4000.0\r\n}\r\n",
                    "{'model':'a\\nb','method':'iid','budget':4000}");
}

TEST(the_order_of_params_and_repeated_tags_do_not_matter) {
    assert_reads_as("{'tags':['b','','a','b'],'params':{'z':1,'a':2}," IID "}",
                    "{'model':'u','params':{'a':2,'z':1},'method':'iid','tags':['b','a']}");
}

TEST(the_largest_seed_as_a_number_is_exact) {
    assert_reads_as("{" IID ",'seed':9007199254740991}", "{" IID ",'seed':'9007199254740991'}");
}

TEST(a_rejection_names_the_field_and_the_cause) {
    static const struct {
        const char *member;
        ErrorCode code;
        const char *field, *cause;
    } cases[] = {
        {"'budjet':1", ERROR_UNKNOWN_FIELD, "budjet", "Did you mean 'budget'?"},
        {"'Budget':1", ERROR_UNKNOWN_FIELD, "Budget", "Did you mean 'budget'?"},
        {"'zzz':null", ERROR_UNKNOWN_FIELD, "zzz", "Choose from: model, params"},
        {"'at':[0.5]", ERROR_UNKNOWN_FIELD, "at", "not a known field"},
        {"'frozen':{}", ERROR_UNKNOWN_FIELD, "frozen", "saved protocol"},
        {"'target':{'absolut':1}", ERROR_UNKNOWN_FIELD, "target.absolut", "'absolute'"},
        {"'method':'iid'", ERROR_DUPLICATE_FIELD, "method", "twice"},
        {"'controls':[{'output':'a','control':'b'}]", ERROR_MISSING_FIELD, "controls[0].mean", ""},
        {"'budget':'1000'", ERROR_INVALID_VALUE, "budget", "without quotes"},
        {"'budget':10.5", ERROR_INVALID_VALUE, "budget", "whole number"},
        {"'budget':-2", ERROR_INVALID_VALUE, "budget", "0 or more"},
        {"'budget':[1,2]", ERROR_INVALID_VALUE, "budget", "a list of 2"},
        {"'budget':1e16", ERROR_LIMIT_EXCEEDED, "budget", "2^53"},
        {"'budget':1e999", ERROR_INVALID_VALUE, "budget", "too large"},
        {"'params':{'a':[1,-1e999]}", ERROR_INVALID_VALUE, "params.a[1]", "too large"},
        {"'params':{'a':[1,null]}", ERROR_INVALID_VALUE, "params.a[1]", "not null"},
        {"'params':{'a':[1,'NA']}", ERROR_INVALID_VALUE, "params.a[1]", "\"NA\""},
        {"'params':{'a':[[1,2],[3]]}", ERROR_INVALID_VALUE, "params.a[1]", "one length"},
        {"'params':{'a':[[[1,2]]]}", ERROR_INVALID_VALUE, "params.a[0][0]", "a number"},
        {"'params':[1,2]", ERROR_INVALID_VALUE, "params", "an object"},
        {"'seed':9007199254740992", ERROR_INVALID_VALUE, "seed", "in quotes"},
        {"'seed':'18446744073709551616'", ERROR_INVALID_VALUE, "seed", "2^64 - 1"},
        {"'seed':'-1'", ERROR_INVALID_VALUE, "seed", "2^64 - 1"},
        {"'seed':''", ERROR_INVALID_VALUE, "seed", "2^64 - 1"},
        {"'tent':'true'", ERROR_INVALID_VALUE, "tent", "true or false"},
        {"'keep':'summary'", ERROR_INVALID_VALUE, "keep", "summaries"},
        {"'mirror':{'u':'reflct'}", ERROR_INVALID_VALUE, "mirror.u", "'reflect'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strdup_printf("{" IID ",%s}", cases[i].member);
        Error error = expect_rejection(text);
        assert_contains(error.detail, cases[i].cause);
        assert_string_equal(error.field, cases[i].field);
        assert_int_equal(error.code, cases[i].code);
    }
    assert_string_equal(expect_rejection("{'method':'iid'}").field, "model");
    assert_string_equal(expect_rejection("{'model':'u','method':null}").field, "method");
    assert_contains(expect_rejection("[{" IID "},{" IID "}]").detail, "one object");
}

static ErrorCode get_label_error_code(size_t name_length, size_t tag_length, int tags) {
    g_autoptr(GString) text = g_string_new("{" IID ",'name':'");
    for (size_t i = 0; i < name_length; i++)
        g_string_append(text, "\xC3\xA9");
    g_string_append(text, "','tags':[");
    for (int i = 0; i < tags; i++)
        g_string_append_printf(text, "%s'%0*d'", i ? "," : "", (int)tag_length, i);
    Error error = {};
    spec_free(read_spec(g_string_append(text, "]}")->str, &error));
    return error.code;
}

TEST(labels_have_limits) {
    assert_int_equal(get_label_error_code(256, 128, 32), ERROR_NONE);
    assert_int_equal(get_label_error_code(257, 128, 32), ERROR_LIMIT_EXCEEDED);
    assert_int_equal(get_label_error_code(256, 129, 32), ERROR_LIMIT_EXCEEDED);
    assert_int_equal(get_label_error_code(256, 128, 33), ERROR_LIMIT_EXCEEDED);
}

TEST(a_protocol_reads_back_to_equal_bytes) {
    g_autofree char *text = g_strconcat(
        every_field,
        ",'frozen':{'stream_version':1,'numerics_version':2,'dimension':3,'random_digits':52,"
        "'simulators':[{'name':'beam','version':null,'config':'{}','input_sizes':[2],"
        "'output_size':1,'deterministic':false}],'chosen_by':'sha256:0','pilot_evaluations':64}}",
        nullptr);
    g_strdelimit(text, "'", '"');
    g_autoptr(Spec) protocol = protocol_from_json(text, strlen(text), &(Error){});
    assert_non_null(protocol);
    protocol->name = "labels are no part of it";
    g_autoptr(Spec) copy = spec_copy(protocol);
    g_autoptr(GBytes) bytes = protocol_to_json(copy);
    assert_string_equal(g_bytes_get_data(bytes, nullptr), text);
    assert_int_equal(g_bytes_get_size(bytes), strlen(text));

    g_autofree char *hash = protocol_compute_hash(bytes);
    g_autofree char *digits = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    assert_true(g_str_has_prefix(hash, "sha256:"));
    assert_string_equal(hash + strlen("sha256:"), digits);
}

TEST_MAIN(cmocka_unit_test(every_field_is_written_as_it_was_read),
          cmocka_unit_test(r_wraps_every_scalar),
          cmocka_unit_test(matlab_unwraps_every_list_of_one),
          cmocka_unit_test(any_optional_field_may_be_empty),
          cmocka_unit_test(go_writes_nulls_and_escapes),
          cmocka_unit_test(windows_adds_a_byte_order_mark_and_carriage_returns),
          cmocka_unit_test(the_order_of_params_and_repeated_tags_do_not_matter),
          cmocka_unit_test(the_largest_seed_as_a_number_is_exact),
          cmocka_unit_test(a_rejection_names_the_field_and_the_cause),
          cmocka_unit_test(labels_have_limits),
          cmocka_unit_test(a_protocol_reads_back_to_equal_bytes))
