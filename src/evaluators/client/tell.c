// The tell request: stores a client's results atomically. Duplicates are compared with the stored
// answers on the store's writer thread, so of two concurrent requests exactly one is first.
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "evaluators/client/attempt_id.h"
#include "evaluators/client/clients.h"
#include "evaluators/client/job_handle.h"
#include "json/reader.h"
#include "json/writer.h"

typedef struct {
    StoredAnswer answer;
    size_t request_index;
    size_t submitted_value_count; // including values that are null or not finite
    bool is_leased;               // the broker expected it when the request arrived
    bool is_duplicate;            // the store has the same outcome
    bool is_conflict;             // the store has a different outcome
} TellResult;

typedef struct {
    Arena *arena; // owns this struct
    ClientJobHandle job;
    TellResult *results; // sorted by attempt
    size_t result_count;
    StoredAnswer *new_answers;
    size_t new_answer_count;
    Error error; // set by write_answers; ERROR_NONE if the request is accepted
    GString *out;
    Completion done;
} TellOperation;

static bool read_values(const JsonReader *reader, const Json *value, void *out) {
    StoredAnswer *answer = out;
    answer->values = json_read_list(reader, value, json_read_nullable_number, sizeof(double),
                                    &answer->value_count);
    return answer->values;
}

// Unlike json_get_member, this also finds a member whose value is null.
static bool has_member(const Json *object, const char *key) {
    JSON_FOR_EACH (member, object)
        if (g_str_equal(json_get_key(member), key))
            return true;
    return false;
}

static bool read_result(const JsonReader *reader, const Json *value, void *out) {
    static const JsonField fields[] = {
        {"id", json_read_attempt_id, offsetof(StoredAnswer, attempt),
         "Use the id that `ask` returned."},
        {"values", read_values, 0, nullptr},
        {"error", json_read_text, offsetof(StoredAnswer, failure), nullptr},
        {},
    };
    TellResult *result = out;
    StoredAnswer *answer = &result->answer;
    if (!json_read_object(reader, value, fields, answer))
        return false;
    if (!answer->failure && !has_member(json_unwrap(value), "values"))
        return json_reject(reader, value, ERROR_MISSING_FIELD, "requires `values` or `error`.");
    bool has_error = answer->failure && *answer->failure; // Go encodes no error as ""
    result->submitted_value_count = has_error ? 0 : answer->value_count;
    char reason[FAILURE_TEXT_SIZE];
    if (has_error)
        text_copy(reason, answer->failure, sizeof reason);
    answer->failure = nullptr;
    if (has_error || !all_finite(answer->values, answer->value_count) || !answer->values)
        *answer = (StoredAnswer){.attempt = answer->attempt,
                                 .failure = has_error ? arena_copy_string(reader->arena, reason)
                                                      : "a value was null or not finite"};
    return true;
}

static bool read_results(const JsonReader *reader, const Json *value, void *out) {
    TellOperation *tell = out;
    tell->results =
        json_read_list(reader, value, read_result, sizeof(TellResult), &tell->result_count);
    return tell->results;
}

static bool parse_request(TellOperation *tell, const GString *body, Error *error) {
    static const JsonField fields[] = {{"results", read_results, 0, nullptr}, {}};
    g_autoptr(Json) root = json_parse(body->str, body->len, JSON_NAN_IS_NULL, error);
    if (!root || !json_read_object(&(JsonReader){root, tell->arena, error}, root, fields, tell))
        return false;
    return has_member(root, "results") ||
           fail_field(error, ERROR_MISSING_FIELD, "results",
                      "`results` is missing. It must be a list of {\"id\", \"values\"}.");
}

// Sets `error` to a sentence whose subject is the evaluation, and whose predicate is `format`.
G_GNUC_PRINTF(4, 5)
static bool reject_result(Error *error, ErrorCode code, const TellResult *result,
                          const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *predicate = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *field = g_strdup_printf("results[%zu]", result->request_index);
    return fail_field(error, code, field, "The evaluation \"%s\" %s Nothing was stored.",
                      attempt_id_format(result->answer.attempt).text, predicate);
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

// Also compares TellResults, which start with their attempts.
static int compare_attempts(const void *first, const void *second) {
    const CallAttempt *a = first, *b = second;
    return a->is_pilot != b->is_pilot       ? COMPARE(a->is_pilot, b->is_pilot)
           : a->evaluation != b->evaluation ? COMPARE(a->evaluation, b->evaluation)
                                            : COMPARE(a->retry_count, b->retry_count);
}

// Any two failures are equal, because their messages may contain a timestamp or a host name.
static bool have_equal_outcomes(const StoredAnswer *a, const StoredAnswer *b) {
    bool is_equal = a->value_count == b->value_count;
    for (size_t i = 0; is_equal && i < a->value_count; i++)
        is_equal = a->values[i] == b->values[i];
    return is_equal;
}

// Sorts the results, and merges those with the same id.
static bool deduplicate_results(TellOperation *tell, Error *error) {
    TellResult *results = tell->results;
    for (size_t i = 0; i < tell->result_count; i++)
        results[i].request_index = i;
    if (tell->result_count > 0)
        qsort(results, tell->result_count, sizeof *results, compare_attempts);
    size_t unique_count = 0;
    for (size_t i = 0; i < tell->result_count; i++) {
        if (unique_count == 0 || compare_attempts(&results[unique_count - 1], &results[i]) != 0)
            results[unique_count++] = results[i];
        else if (!have_equal_outcomes(&results[unique_count - 1].answer, &results[i].answer))
            return reject_result(error, ERROR_CONFLICT, &results[i],
                                 "occurs twice, with different values.");
    }
    tell->result_count = unique_count;
    return true;
}

// Polls, because after a restart the broker may not yet have reloaded the leased calls.
static bool match_leased_calls(TellOperation *tell, Error *error) {
    ClientJobHandle *job = &tell->job;
    for (size_t i = 0; i < tell->result_count; i++) {
        TellResult *result = &tell->results[i];
        ExternalCall call = {};
        do
            result->is_leased =
                job->broker && broker_find_leased(job->broker, result->answer.attempt, &call);
        while (!result->is_leased && job_handle_poll(job));
        result->answer.input_hash = call.input_hash;
        size_t value_count = result->submitted_value_count;
        if (result->is_leased && value_count > 0 && value_count != call.value_count)
            return reject_result(error, ERROR_INVALID_VALUE, result,
                                 "requires a value for each of the job's `outputs`: %" PRIu32
                                 ", not %zu.",
                                 call.value_count, value_count);
    }
    return true;
}

static void compare_with_answer(void *context, const StoredAnswer *stored) {
    TellOperation *tell = context;
    TellResult *result = bsearch(&stored->attempt, tell->results, tell->result_count,
                                 sizeof(TellResult), compare_attempts);
    if (!result || (result->is_leased && result->answer.input_hash != stored->input_hash))
        return;
    result->is_duplicate = have_equal_outcomes(stored, &result->answer);
    result->is_conflict = !result->is_duplicate;
}

// Sets `is_duplicate` and `is_conflict`, reading each page of stored answers once.
static void compare_with_store(Db *db, TellOperation *tell) {
    for (size_t i = 0; i < tell->result_count; i++)
        tell->results[i].is_duplicate = tell->results[i].is_conflict = false;
    CallAttempt page = {.evaluation = UINT64_MAX};
    for (size_t i = 0; i < tell->result_count; i++) {
        CallAttempt attempt = tell->results[i].answer.attempt;
        uint64_t first = attempt.evaluation - attempt.evaluation % ANSWER_PAGE_EVALUATIONS;
        if (first == page.evaluation && attempt.is_pilot == page.is_pilot)
            continue;
        page = (CallAttempt){attempt.is_pilot, .evaluation = first};
        answers_visit(db, tell->job.id, page.is_pilot,
                      (EvaluationRange){first, ANSWER_PAGE_EVALUATIONS}, compare_with_answer, tell);
    }
}

static bool reject_for_ended_job(TellOperation *tell, const TellResult *result) {
    return reject_result(&tell->error, ERROR_CONFLICT, result, "is not needed: the job has ended.");
}

static bool validate_result(TellOperation *tell, const TellResult *result) {
    if (result->is_conflict)
        return reject_result(&tell->error, ERROR_CONFLICT, result,
                             "already has a different outcome, which cannot be replaced.");
    if (result->is_duplicate || result->is_leased)
        return true;
    if (!tell->job.is_quiescent)
        return reject_result(&tell->error, ERROR_UNAVAILABLE, result,
                             "cannot be accepted until the job has resumed. Retry the request.");
    if (!tell->job.broker)
        return reject_for_ended_job(tell, result);
    return reject_result(&tell->error, ERROR_INVALID_VALUE, result,
                         "has not been leased from this job.");
}

static void write_answers(Db *db, void *context) {
    TellOperation *tell = context;
    tell->error.code = ERROR_NONE;
    tell->new_answer_count = 0;
    compare_with_store(db, tell);
    const TellResult *last_new = nullptr;
    for (size_t i = 0; i < tell->result_count; i++) {
        const TellResult *result = &tell->results[i];
        if (!validate_result(tell, result))
            return;
        if (!result->is_duplicate)
            tell->new_answers[tell->new_answer_count++] = (last_new = result)->answer;
    }
    if (last_new && !answers_add(db, tell->job.id, tell->new_answers, tell->new_answer_count))
        reject_for_ended_job(tell, last_new);
}

static void finish_tell(void *context, const Error *error) {
    TellOperation *tell = context;
    if (!error && tell->error.code != ERROR_NONE)
        error = &tell->error;
    if (!error) {
        if (tell->job.broker)
            broker_add_answers(tell->job.broker, tell->new_answers, tell->new_answer_count);
        json_begin_object(tell->out, nullptr);
        json_write_integer(tell->out, "remaining", job_handle_count_remaining(&tell->job));
        json_end_object(tell->out);
    }
    job_handle_close(&tell->job);
    completion_invoke(tell->done, error);
    arena_free(tell->arena);
}

void service_tell(Service *service, AskTellRequest request) {
    Arena *arena = arena_new();
    TellOperation *tell = ARENA_NEW(arena, TellOperation, 1);
    *tell = (TellOperation){.arena = arena, .out = request.reply, .done = request.done};
    Error error;
    if (!job_handle_open(&tell->job, service, request.job_id, &error) ||
        !parse_request(tell, request.body, &error) || !deduplicate_results(tell, &error) ||
        !match_leased_calls(tell, &error)) {
        finish_tell(tell, &error);
        return;
    }
    tell->new_answers = ARENA_NEW(arena, StoredAnswer, tell->result_count);
    store_write(service_get_store(service),
                (StoreWrite){write_answers, finish_tell, tell, .bulk_bytes = 0});
}
