// The store: immutable rows, atomic writes under injected failures, search and ids.
#include <errno.h>
#include <glib/gstdio.h>
#include <stdatomic.h>
#include <unistd.h>

#include "store/jobs.h"
#include "store/sql.h"
#include "support/check.h"

enum { OWNER = 1 };

static char *directory, *path;
static Store *store;

static void commit_write(void (*apply)(Db *, void *), void *context) {
    Error error;
    if (!store_write_and_wait(store, apply, context, &error))
        fail_msg("%s", error.detail);
}

static void add_owner(Db *db, [[maybe_unused]] void *context) {
    tokens_add(db, "owner", ROLE_USER, &(ApiToken){"secret"});
}

static int open_store([[maybe_unused]] void **state) {
    Error error;
    directory = g_dir_make_tmp("estimand-XXXXXX", nullptr);
    path = g_build_filename(directory, "estimand.db", nullptr);
    store = store_open(path, STORE_PRIMARY, &error);
    commit_write(add_owner, nullptr);
    return 0;
}

static int remove_store([[maybe_unused]] void **state) {
    store_close(store);
    int status = g_remove(path) | g_rmdir(directory); // fails if the close left a WAL
    g_free(path);
    g_free(directory);
    return status;
}

static JobId add_job(Db *db, const char *name, const char *problem, NameList tags) {
    return jobs_add(db, &(NewJob){.owner = OWNER,
                                  .name = name,
                                  .tags = tags,
                                  .problem_hash = problem,
                                  .protocol = {.text = "{}", .hash = "h"}});
}

static void add_finished_job(Db *db, void *id) {
    enum { BATCH_BYTES = 100000 };
    g_autoptr(GBytes) bytes = g_bytes_new_take(g_malloc0(BATCH_BYTES), BATCH_BYTES);
    JobId job = *(JobId *)id = add_job(db, "name", "problem", (NameList){});
    jobs_add_units(db, job, &(UnitBatch){0, 1, bytes});
    jobs_set_progress(db, job, (JobProgress){1, 1, BATCH_BYTES}, nullptr);
    jobs_end(db, job, &(JobCompletion){.state = JOB_DONE, .result = "{}"});
}

static void run_script(Db *db, void *sql) {
    db_run_script(db, sql);
}

TEST(stored_rows_are_immutable) {
    commit_write(add_finished_job, &(JobId){});
    const char *const changes[] = {
        "UPDATE protocols SET text = '[]'",
        "DELETE FROM protocols",
        "REPLACE INTO protocols SELECT * FROM protocols",
        "UPDATE jobs SET seed = 2",
        "DELETE FROM jobs",
        "REPLACE INTO jobs SELECT * FROM jobs",
        "UPDATE endings SET result = '[]'",
        "DELETE FROM endings",
        "REPLACE INTO endings SELECT * FROM endings",
        "UPDATE units SET bytes = x'00'",
        "DELETE FROM units",
        "REPLACE INTO units SELECT * FROM units",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        Error error;
        assert_false(store_write_and_wait(store, run_script, (void *)changes[i], &error));
        assert_contains(error.detail, "never changes");
    }
}

static void count_failure(void *failure_count, const Error *error) {
    *(int *)failure_count += error != nullptr;
}

static void add_valid_job(Db *db, [[maybe_unused]] void *context) {
    add_finished_job(db, &(JobId){});
}

static void add_invalid_job(Db *db, void *context) {
    add_valid_job(db, context);
    db_run_script(db, "DELETE FROM jobs");
}

// Runs on the writer thread, so the writes that it queues form one group.
static void queue_group([[maybe_unused]] Db *db, void *failure_count) {
    for (int i = 0; i < 10; i++)
        store_write(store, (StoreWrite){i == 4 ? add_invalid_job : add_valid_job, count_failure,
                                        failure_count, 0});
}

static int64_t count_jobs() {
    Error error;
    Db *db = store_begin_read(store);
    int64_t job_count = sql_get(db, "SELECT count(*) FROM jobs");
    assert_int_equal(sql_get(db, "SELECT count(*) FROM units"), job_count);
    assert_int_equal(sql_get(db, "SELECT count(*) FROM endings"), job_count);
    assert_true(sql_get(db, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"));
    assert_true(store_end_read(store, db, &error));
    return job_count;
}

TEST(a_failing_write_does_not_fail_its_group) {
    int failure_count = 0;
    commit_write(queue_group, &failure_count);
    store_flush(store);
    assert_int_equal(failure_count, 1);
    assert_int_equal(count_jobs(), 9);
}

static atomic_int remaining_write_count = -1; // before all writes fail; negative for no limit
static atomic_int injected_errno;

static ssize_t pwrite_with_failure(int fd, const void *bytes, size_t size, off_t offset) {
    if (remaining_write_count == 0) {
        errno = injected_errno;
        return -1;
    }
    remaining_write_count -= remaining_write_count > 0;
    return pwrite(fd, bytes, size, offset);
}

// Fails the first write to the disk, then the second, and so on until a job is committed.
static void fail_each_write(int error_number, ErrorCode code) {
    int64_t job_count = count_jobs();
    injected_errno = error_number;
    Error error;
    int allowed_write_count = 0;
    for (remaining_write_count = 0; !store_write_and_wait(store, add_valid_job, nullptr, &error);
         remaining_write_count = ++allowed_write_count) {
        assert_int_equal(error.code, code);
        assert_int_equal(count_jobs(), job_count);
    }
    remaining_write_count = -1;
    assert_true(allowed_write_count > 10);
    assert_int_equal(count_jobs(), job_count + 1);
}

TEST(a_write_that_fails_at_any_point_is_rolled_back) {
    sqlite3_vfs *vfs = sqlite3_vfs_find(nullptr);
    store_close(store);
    assert_int_equal(vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)pwrite_with_failure),
                     0);
    store = store_open(path, STORE_PRIMARY, &(Error){});
    fail_each_write(ENOSPC, ERROR_DISK_FULL);
    fail_each_write(EIO, ERROR_STORAGE);
}

enum { ATTRIBUTE_COUNT = 5, JOB_COUNT = 300 };

// Job i has attribute t if bit t of attributes[i] is set.
static JobId ids[JOB_COUNT];
static unsigned attributes[JOB_COUNT];

static NameList get_tags(unsigned bits) {
    static const char *const tags[] = {"a", "b"};
    return (NameList){tags + !(bits & 4), !!(bits & 4) + !!(bits & 8)};
}

static void add_random_jobs(Db *db, void *random) {
    for (size_t i = 0; i < JOB_COUNT; i++) {
        unsigned bits = attributes[i] = g_rand_int_range(random, 0, 1 << ATTRIBUTE_COUNT);
        ids[i] = add_job(db, bits & 1 ? "x" : nullptr, bits & 2 ? "p" : "q", get_tags(bits));
        jobs_end(db, ids[i], &(JobCompletion){.state = bits & 16 ? JOB_FAILED : JOB_DONE});
    }
}

TEST(a_search_matches_a_linear_scan) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    commit_write(add_random_jobs, random);
    Db *db = store_begin_read(store);
    for (unsigned bits = 0; bits < 1 << ATTRIBUTE_COUNT; bits++) {
        JobFilter filter = {.state = bits & 16 ? &(JobState){JOB_FAILED} : nullptr,
                            .name = bits & 1 ? "x" : nullptr,
                            .problem_hash = bits & 2 ? "p" : nullptr,
                            .tags = get_tags(bits)};
        JobId found_id = INT64_MAX;
        for (int i = JOB_COUNT - 1; i >= 0; i--) {
            if ((attributes[i] & bits) != bits)
                continue;
            found_id = jobs_search(db, &filter, found_id);
            assert_int_equal(found_id, ids[i]);
        }
        assert_int_equal(jobs_search(db, &filter, found_id), 0);
    }
    assert_true(store_end_read(store, db, &(Error){}));
}

typedef struct {
    JobId job;
    int remaining_count; // of empty writes before the deletion
} WriteChain;

static void delete_at_end_of_chain(Db *db, void *context) {
    const WriteChain *chain = context;
    if (chain->remaining_count == 0)
        jobs_delete_units(db, chain->job);
}

static void continue_chain(void *context, [[maybe_unused]] const Error *error) {
    WriteChain *chain = context;
    if (chain->remaining_count-- > 0)
        store_write(store, (StoreWrite){delete_at_end_of_chain, continue_chain, chain, 0});
}

static int64_t count_units() {
    Db *db = store_begin_read(store);
    int64_t unit_count = sql_get(db, "SELECT count(*) FROM units");
    assert_true(store_end_read(store, db, &(Error){}));
    return unit_count;
}

// Each write of a chain has a transaction of its own, so the deletion falls at each step of the
// writer's loop in turn. No later write wakes the writer.
TEST(the_last_write_is_reclaimed) {
    for (int length = 0; length < 6; length++) {
        WriteChain chain = {.remaining_count = length};
        commit_write(add_finished_job, &chain.job);
        store_flush(store);
        assert_int_equal(count_units(), 1);
        store_write(store, (StoreWrite){delete_at_end_of_chain, continue_chain, &chain, 0});
        store_flush(store);
        assert_int_equal(count_units(), 0);
    }
}

TEST(ids_round_trip_and_sort_as_text) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    JobId id = 0;
    for (int i = 0; i < 1000; i++) { // with a clock that jumps both ways
        JobId next = job_id_generate(id, (int64_t)g_rand_double_range(random, 0, 4e9 * (i + 1)));
        assert_true(strcmp(job_id_to_text(next).text, job_id_to_text(id).text) > 0);
        assert_int_equal(job_id_parse(job_id_to_text(next).text), next);
        id = next;
    }
    assert_int_equal(job_id_parse("7zzzzzzzzzzzz"), INT64_MAX);
    assert_int_equal(job_id_parse("8000000000000"), 0);
    assert_int_equal(job_id_parse("000000000000u"), 0);
}

#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, open_store, remove_store)

TEST_MAIN(STORE_TEST(stored_rows_are_immutable),
          STORE_TEST(a_failing_write_does_not_fail_its_group),
          STORE_TEST(a_write_that_fails_at_any_point_is_rolled_back),
          STORE_TEST(the_last_write_is_reclaimed), STORE_TEST(a_search_matches_a_linear_scan),
          cmocka_unit_test(ids_round_trip_and_sort_as_text))
