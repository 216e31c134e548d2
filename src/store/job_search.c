// Job search by a leapfrog join. Each condition of a filter has an index that ends in the job's id.
// Each in turn seeks down to its next match until all agree, so the cost depends on the most
// selective condition, and not on the number of jobs or on the query planner.
#include "store/jobs.h"
#include "store/sql.h"

// Returns the greatest id, at most `id`, of a job in `state`; or 0.
static JobId seek_state(Db *db, JobState state, JobId id) {
    if (!job_state_has_ended(state))
        return sql_get(db, "SELECT max(job) FROM unfinished WHERE job <= ?", sql_integer(id));
    return sql_get(db, "SELECT max(job) FROM endings WHERE state = ? AND job <= ?",
                   sql_text(job_state_names[state]), sql_integer(id));
}

// Seeks down from `id` once in the index of each condition. Returns the last match, or 0.
static JobId seek_each_condition(Db *db, const JobFilter *filter, JobId id) {
    if (filter->state)
        id = seek_state(db, *filter->state, id);
    if (filter->name)
        id = sql_get(db, "SELECT max(id) FROM jobs WHERE name = ? AND id <= ?",
                     sql_text(filter->name), sql_integer(id));
    if (filter->problem_hash)
        id = sql_get(db, "SELECT max(id) FROM jobs WHERE problem_hash = ? AND id <= ?",
                     sql_text(filter->problem_hash), sql_integer(id));
    if (filter->owner_name)
        id = sql_get(db,
                     "SELECT max(id) FROM jobs "
                     "WHERE owner = (SELECT id FROM owners WHERE name = ?) AND id <= ?",
                     sql_text(filter->owner_name), sql_integer(id));
    if (filter->sweep)
        id = sql_get(db, "SELECT max(job) FROM sweep_points WHERE sweep = ? AND job <= ?",
                     sql_integer(filter->sweep), sql_integer(id));
    for (size_t i = 0; i < filter->tags.count; i++)
        id = sql_get(db, "SELECT max(job) FROM tags WHERE tag = ? AND job <= ?",
                     sql_text(filter->tags.items[i]), sql_integer(id));
    return id;
}

bool jobs_match_filter(Db *db, const JobFilter *filter, JobId id) {
    return seek_each_condition(db, filter, id) == id;
}

JobId jobs_search(Db *db, const JobFilter *filter, JobId before) {
    JobId id = sql_get(db, "SELECT max(id) FROM jobs WHERE id < ?", sql_integer(before));
    for (JobId previous_id = 0; id != 0 && id != previous_id;) {
        previous_id = id;
        id = seek_each_condition(db, filter, id);
    }
    return id;
}
