// Conversion between a CallAttempt and its id.
#include "evaluators/client/attempt_id.h"

#include "json/writer.h"

AttemptId attempt_id_format(CallAttempt attempt) {
    AttemptId id = {{attempt.is_pilot ? 'p' : 'e'}};
    char *end = id.text + 1 + integer_to_text(id.text + 1, attempt.evaluation);
    if (attempt.retry_count > 0)
        g_snprintf(end, id.text + sizeof id.text - end, "r%" PRIu32, attempt.retry_count);
    return id;
}

bool attempt_id_parse(const char *text, CallAttempt *attempt) {
    if (!*text)
        return false;
    char *end;
    *attempt =
        (CallAttempt){.is_pilot = *text == 'p', .evaluation = g_ascii_strtoull(text + 1, &end, 10)};
    if (*end == 'r')
        attempt->retry_count = g_ascii_strtoull(end + 1, nullptr, 10);
    return attempt->evaluation < INT64_MAX / 2 &&
           g_str_equal(attempt_id_format(*attempt).text, text);
}

bool json_read_attempt_id(const JsonReader *reader, const Json *value, void *out) {
    const char *text = json_get_string(json_unwrap(value));
    return (text && attempt_id_parse(text, out)) ||
           json_reject_type(reader, value, "an id that `ask` returned, such as \"e17\"");
}
