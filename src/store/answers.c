// SQL for answers.h. Consecutive evaluations are packed into one row.
#include "store/answers.h"

#include <string.h>
#include <xxhash.h>

#include "store/checksum.h"
#include "store/jobs.h"
#include "store/sql.h"

static_assert(G_BYTE_ORDER == G_LITTLE_ENDIAN); // numbers are stored in their memory representation

uint32_t answers_hash_input(const double *input, size_t count) {
    return (uint32_t)XXH3_64bits(input, count * sizeof *input);
}

static bool is_job_unfinished(Db *db, JobId job) {
    return sql_get(db, "SELECT 1 FROM unfinished WHERE job = ?", sql_integer(job));
}

static bool can_share_row(const CallAttempt *previous, const CallAttempt *next) {
    return next->evaluation == previous->evaluation + 1 &&
           next->evaluation % ANSWER_PAGE_EVALUATIONS != 0 &&
           next->is_pilot == previous->is_pilot && next->call_index == previous->call_index &&
           next->retry_count == previous->retry_count;
}

static bool can_share_answer_row(const StoredAnswer *previous, const StoredAnswer *next) {
    return can_share_row(&previous->attempt, &next->attempt) && !previous->reuse_key &&
           !next->reuse_key && next->value_count == previous->value_count &&
           g_strcmp0(next->failure, previous->failure) == 0;
}

static void add_answer_row(Db *db, JobId job, const StoredAnswer *answers, size_t count) {
    uint32_t hashes[ANSWER_PAGE_EVALUATIONS];
    size_t size = answers->value_count * sizeof(double);
    g_autofree char *results = g_malloc_n(count, size);
    for (size_t i = 0; i < count; i++) {
        hashes[i] = answers[i].input_hash;
        if (results)
            memcpy(results + i * size, answers[i].values, size);
    }
    CallAttempt first = answers->attempt;
    sql_run(
        db,
        "INSERT INTO answers (job, pilot, first, count, call, attempt, inputs, results, failure,"
        " reuse_key, checksum) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10,"
        " checksum(?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9))",
        sql_integer(job), sql_integer(first.is_pilot), sql_integer(first.evaluation),
        sql_integer(count), sql_integer(first.call_index), sql_integer(first.retry_count),
        sql_blob(hashes, count * sizeof *hashes),
        results ? sql_blob(results, count * size) : sql_null(), sql_text(answers->failure),
        results && answers->reuse_key ? sql_blob(answers->reuse_key, sizeof(ReuseKey))
                                      : sql_null());
}

bool answers_add(Db *db, JobId job, const StoredAnswer *answers, size_t count) {
    if (!is_job_unfinished(db, job))
        return false;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && can_share_answer_row(&answers[end - 1], &answers[end]))
            end++;
        add_answer_row(db, job, answers + first, end - first);
    }
    size_t reused_count = 0;
    for (size_t i = 0; i < count; i++)
        reused_count += answers[i].is_reused;
    if (reused_count > 0)
        sql_run(db,
                "INSERT INTO reuse_counts (job, count) VALUES (?1, ?2) "
                "ON CONFLICT DO UPDATE SET count = count + ?2",
                sql_integer(job), sql_integer(reused_count));
    return true;
}

void answers_add_late(Db *db, JobId job, const StoredAnswer *answer) {
    if (!jobs_is_deleted(db, job))
        add_answer_row(db, job, answer, 1);
}

// No checksum covers `reuse_key`, so the row's input hash, which is covered, must match too.
bool answers_find_reusable(Db *db, StoredAnswer *answer, Arena *arena) {
    g_auto(RowCursor) rows = sql_query(
        db,
        "SELECT results FROM answers WHERE reuse_key = ? AND inputs = ? AND length(results) = ? "
        "AND job NOT IN (SELECT job FROM deletions) AND " ANSWERS_ARE_INTACT " ORDER BY id DESC",
        sql_blob(answer->reuse_key, sizeof(ReuseKey)),
        sql_blob(&answer->input_hash, sizeof answer->input_hash),
        sql_integer(answer->value_count * sizeof(double)));
    if (!rows_next(&rows))
        return false;
    size_t size;
    answer->values =
        arena_copy(arena, rows_borrow_bytes(&rows, &size), answer->value_count, sizeof(double));
    return true;
}

uint64_t answers_count_reused(Db *db, JobId job) {
    return sql_get(db, "SELECT count FROM reuse_counts WHERE job = ?", sql_integer(job));
}

uint64_t answers_find_next(Db *db, JobId job, bool is_pilot, uint64_t evaluation) {
    g_auto(RowCursor) rows = sql_query(
        db,
        "SELECT first FROM answers WHERE job = ?1 AND pilot = ?2 AND first >= ?3 "
        "AND first + count > ?4 ORDER BY first",
        sql_integer(job), sql_integer(is_pilot),
        sql_integer(evaluation - evaluation % ANSWER_PAGE_EVALUATIONS), sql_integer(evaluation));
    if (!rows_next(&rows))
        return UINT64_MAX;
    uint64_t first = rows_read_integer(&rows);
    return MAX(first, evaluation);
}

void leases_add(Db *db, JobId job, const CallAttempt *attempts, size_t count, int64_t expires_at) {
    if (!is_job_unfinished(db, job))
        return;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && can_share_row(&attempts[end - 1], &attempts[end]))
            end++;
        sql_run(db,
                "REPLACE INTO leases (job, pilot, first, count, attempt, expires_at) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                sql_integer(job), sql_integer(attempts[first].is_pilot),
                sql_integer(attempts[first].evaluation), sql_integer(end - first),
                sql_integer(attempts[first].retry_count), sql_integer(expires_at));
    }
}

void leases_delete_before(Db *db, JobId job, bool is_pilot, uint64_t evaluation) {
    sql_run(db, "DELETE FROM leases WHERE job = ? AND pilot = ? AND first < ?", sql_integer(job),
            sql_integer(is_pilot), sql_integer(evaluation - evaluation % ANSWER_PAGE_EVALUATIONS));
}

// Reads the columns `first`, `count` and `attempt`, and returns the first attempt of the row.
static CallAttempt read_row_key(RowCursor *rows, bool is_pilot, uint64_t *count) {
    CallAttempt first = {is_pilot, .evaluation = rows_read_integer(rows)};
    *count = rows_read_integer(rows);
    first.retry_count = rows_read_integer(rows);
    return first;
}

static bool range_contains(EvaluationRange range, uint64_t evaluation) {
    return evaluation - range.first < range.count;
}

static void visit_answer_row(RowCursor *rows, bool is_pilot, EvaluationRange range,
                             AnswerVisitor *visit, void *context) {
    uint64_t count;
    StoredAnswer answer = {.attempt = read_row_key(rows, is_pilot, &count)};
    answer.attempt.call_index = rows_read_integer(rows);
    size_t hash_bytes, result_bytes, failure_bytes;
    const char *hashes = rows_borrow_bytes(rows, &hash_bytes);
    const void *unaligned_results = rows_borrow_bytes(rows, &result_bytes);
    g_autofree double *results = g_memdup2(unaligned_results, result_bytes);
    const char *unterminated_failure = rows_borrow_bytes(rows, &failure_bytes);
    g_autofree char *failure = g_strndup(unterminated_failure, failure_bytes);
    answer.failure = failure;
    for (size_t i = 0; i < MIN(count, hash_bytes / sizeof(uint32_t)); i++) {
        memcpy(&answer.input_hash, hashes + i * sizeof(uint32_t), sizeof(uint32_t));
        answer.value_count = result_bytes / sizeof(double) / count;
        answer.values = results ? results + i * answer.value_count : nullptr;
        if (range_contains(range, answer.attempt.evaluation))
            visit(context, &answer);
        answer.attempt.evaluation++;
    }
}

#define ROWS_IN_RANGE " WHERE job = ? AND pilot = ? AND first >= ? AND first < ? "
#define RANGE_VALUES(job, is_pilot, range)                                                         \
    sql_integer(job), sql_integer(is_pilot),                                                       \
        sql_integer((range).first / ANSWER_PAGE_EVALUATIONS * ANSWER_PAGE_EVALUATIONS),            \
        sql_integer((range).first + (range).count)

void answers_visit(Db *db, JobId job, bool is_pilot, EvaluationRange range, AnswerVisitor *visit,
                   void *context) {
    g_auto(RowCursor) rows = sql_query(db,
                                       "SELECT " ANSWERS_ARE_INTACT
                                       ", first, count, attempt, call, inputs, results, failure "
                                       "FROM answers" ROWS_IN_RANGE "ORDER BY id",
                                       RANGE_VALUES(job, is_pilot, range));
    while (rows_next_intact(&rows, "external values", job))
        visit_answer_row(&rows, is_pilot, range, visit, context);
}

void leases_visit(Db *db, JobId job, bool is_pilot, EvaluationRange range, LeaseVisitor *visit,
                  void *context) {
    g_auto(RowCursor) rows =
        sql_query(db, "SELECT first, count, attempt, expires_at FROM leases" ROWS_IN_RANGE,
                  RANGE_VALUES(job, is_pilot, range));
    while (rows_next(&rows)) {
        uint64_t count;
        CallAttempt attempt = read_row_key(&rows, is_pilot, &count);
        for (int64_t expires_at = rows_read_integer(&rows); count-- > 0; attempt.evaluation++)
            if (range_contains(range, attempt.evaluation))
                visit(context, attempt, expires_at);
    }
}
