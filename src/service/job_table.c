// The job table: a hash table under a mutex.
#include "service/job_table.h"

#include "base/thread.h"

struct JobTable {
    Job *(*ref)(Job *job);
    void (*unref)(Job *job);
    pthread_mutex_t mutex; // protects `jobs`
    GHashTable *jobs;
};

JobTable *job_table_new(Job *(*ref)(Job *job), void (*unref)(Job *job)) {
    JobTable *table = g_new(JobTable, 1);
    *table = (JobTable){
        .ref = ref,
        .unref = unref,
        .jobs = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)unref),
    };
    pthread_mutex_init(&table->mutex, nullptr);
    return table;
}

void job_table_free(JobTable *table) {
    g_hash_table_destroy(table->jobs);
    pthread_mutex_destroy(&table->mutex);
    g_free(table);
}

void job_table_insert(JobTable *table, JobId id, Job *job) {
    LOCK_GUARD(&table->mutex);
    g_hash_table_insert(table->jobs, g_memdup2(&id, sizeof id), table->ref(job));
}

void job_table_remove(JobTable *table, JobId id) {
    LOCK_GUARD(&table->mutex);
    g_hash_table_remove(table->jobs, &id);
}

Job *job_table_find(JobTable *table, JobId id) {
    LOCK_GUARD(&table->mutex);
    Job *job = g_hash_table_lookup(table->jobs, &id);
    return job ? table->ref(job) : nullptr;
}

GPtrArray *job_table_list(JobTable *table) {
    GPtrArray *jobs = g_ptr_array_new_with_free_func((GDestroyNotify)table->unref);
    LOCK_GUARD(&table->mutex);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, table->jobs);
    for (void *job; g_hash_table_iter_next(&iterator, nullptr, &job);)
        g_ptr_array_add(jobs, table->ref(job));
    return jobs;
}
