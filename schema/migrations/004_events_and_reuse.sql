-- The order in which jobs ended, and the reuse of deterministic simulators' values.

-- One row for each row of `endings`. An id exceeds every earlier one, and is at least the time of
-- the job's end times 1024, so it also exceeds the ids that restoring a backup has discarded.
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    job INTEGER NOT NULL REFERENCES endings
) STRICT;
INSERT INTO events (id, job) SELECT row_number() OVER (ORDER BY ended_at, job), job FROM endings;

CREATE TRIGGER events_no_update BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'an event never changes'); END;
CREATE TRIGGER events_no_delete BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'an event never changes'); END;

-- Null unless the row is one value of a deterministic simulator. See src/store/answers.h. A job
-- that reuses a value stores a copy of it, so no job's rows depend on another's.
ALTER TABLE answers ADD COLUMN reuse_key BLOB;
CREATE INDEX answers_by_reuse_key ON answers (reuse_key) WHERE reuse_key IS NOT NULL;

-- How many of a job's answers were copied. It outlives them.
CREATE TABLE reuse_counts (
    job INTEGER PRIMARY KEY REFERENCES jobs,
    count INTEGER NOT NULL
) STRICT;
