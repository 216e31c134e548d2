-- Times are milliseconds since 1970. A list of names is a BLOB of UTF-8 strings, each ended by NUL.

CREATE TABLE owners (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    stored_bytes INTEGER NOT NULL DEFAULT 0 -- the units of their ended jobs, less those deleted
) STRICT;

CREATE TABLE tokens (
    hash BLOB PRIMARY KEY, -- BLAKE2b-256 of the token's text
    owner INTEGER NOT NULL REFERENCES owners,
    role TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER
) STRICT, WITHOUT ROWID;

-- A job freezes again when its pilot has chosen, and when an upgrade makes it start again.
CREATE TABLE protocols (
    id INTEGER PRIMARY KEY,
    job INTEGER NOT NULL,
    hash TEXT NOT NULL,
    evaluations INTEGER NOT NULL,
    unit TEXT NOT NULL,
    outputs BLOB NOT NULL, -- names, one for each number of a unit's value
    text TEXT NOT NULL     -- the frozen bytes
) STRICT;

-- A job as it was accepted. It also has a row in `unfinished` or in `endings`, never in both.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY, -- grows with time
    owner INTEGER NOT NULL REFERENCES owners,
    created_at INTEGER NOT NULL,
    protocol INTEGER NOT NULL REFERENCES protocols, -- the first
    problem_hash TEXT NOT NULL,
    seed INTEGER NOT NULL, -- its 64 bits
    runs INTEGER NOT NULL, -- of the problem, up to this job and replays aside
    replay_of INTEGER REFERENCES jobs,
    name TEXT,
    tags BLOB NOT NULL -- names
) STRICT;
CREATE INDEX jobs_by_owner ON jobs (owner);
CREATE INDEX jobs_by_problem ON jobs (problem_hash, id, runs); -- `runs` spares a visit to the row
CREATE INDEX jobs_by_stream ON jobs (problem_hash, seed) WHERE replay_of IS NULL;
CREATE INDEX jobs_by_name ON jobs (name) WHERE name IS NOT NULL;

CREATE TABLE tags (
    tag TEXT NOT NULL,
    job INTEGER NOT NULL REFERENCES jobs,
    PRIMARY KEY (tag, job)
) STRICT, WITHOUT ROWID;

CREATE TABLE idempotency_keys (
    owner INTEGER NOT NULL REFERENCES owners,
    key TEXT NOT NULL,
    fingerprint TEXT NOT NULL, -- of the request
    job INTEGER NOT NULL REFERENCES jobs,
    PRIMARY KEY (owner, key)
) STRICT, WITHOUT ROWID;

-- Where each job resumes. Its progress, checkpoint and units are always committed together.
CREATE TABLE unfinished (
    job INTEGER PRIMARY KEY REFERENCES jobs,
    protocol INTEGER NOT NULL REFERENCES protocols, -- the latest
    reserved_bytes INTEGER NOT NULL,
    recoveries INTEGER NOT NULL DEFAULT 0, -- since it last made progress
    started_at INTEGER,
    evaluations_done INTEGER NOT NULL DEFAULT 0,
    units INTEGER NOT NULL DEFAULT 0,
    unit_bytes INTEGER NOT NULL DEFAULT 0,
    checkpoint BLOB -- only the protocol's numerics version can read it
) STRICT;

CREATE TABLE endings (
    job INTEGER PRIMARY KEY REFERENCES jobs,
    protocol INTEGER NOT NULL REFERENCES protocols, -- the last
    state TEXT NOT NULL,
    started_at INTEGER,
    ended_at INTEGER NOT NULL,
    evaluations_done INTEGER NOT NULL,
    units INTEGER NOT NULL,
    unit_bytes INTEGER NOT NULL,
    replay_identical INTEGER,
    replay_note TEXT,
    timings TEXT, -- these three are JSON
    error TEXT,
    result TEXT
) STRICT;
CREATE INDEX endings_by_state ON endings (state);

CREATE TABLE units (
    job INTEGER NOT NULL REFERENCES jobs,
    first INTEGER NOT NULL,
    bytes BLOB NOT NULL, -- a batch of consecutive units, which describes itself
    UNIQUE (job, first)
) STRICT;

CREATE TABLE deletions (
    job INTEGER PRIMARY KEY REFERENCES endings,
    deleted_at INTEGER NOT NULL
) STRICT;

-- Deleted jobs whose units are still being removed, a slice at a time.
CREATE TABLE sweeps (job INTEGER PRIMARY KEY REFERENCES deletions) STRICT;

-- The record only grows. REPLACE fires no delete trigger, so inserts are guarded too.
CREATE TRIGGER protocols_no_update BEFORE UPDATE ON protocols
BEGIN SELECT RAISE(ABORT, 'a protocol never changes'); END;
CREATE TRIGGER protocols_no_delete BEFORE DELETE ON protocols
BEGIN SELECT RAISE(ABORT, 'a protocol never changes'); END;
CREATE TRIGGER protocols_no_replace BEFORE INSERT ON protocols
WHEN EXISTS (SELECT 1 FROM protocols WHERE id = new.id)
BEGIN SELECT RAISE(ABORT, 'a protocol never changes'); END;

CREATE TRIGGER jobs_no_update BEFORE UPDATE ON jobs
BEGIN SELECT RAISE(ABORT, 'a job never changes'); END;
CREATE TRIGGER jobs_no_delete BEFORE DELETE ON jobs
BEGIN SELECT RAISE(ABORT, 'a job never changes'); END;
CREATE TRIGGER jobs_no_replace BEFORE INSERT ON jobs
WHEN EXISTS (SELECT 1 FROM jobs WHERE id = new.id)
BEGIN SELECT RAISE(ABORT, 'a job never changes'); END;

CREATE TRIGGER endings_no_update BEFORE UPDATE ON endings
BEGIN SELECT RAISE(ABORT, 'a result never changes'); END;
CREATE TRIGGER endings_no_delete BEFORE DELETE ON endings
BEGIN SELECT RAISE(ABORT, 'a result never changes'); END;
CREATE TRIGGER endings_no_replace BEFORE INSERT ON endings
WHEN EXISTS (SELECT 1 FROM endings WHERE job = new.job)
BEGIN SELECT RAISE(ABORT, 'a result never changes'); END;

CREATE TRIGGER units_no_update BEFORE UPDATE ON units
BEGIN SELECT RAISE(ABORT, 'a unit never changes'); END;
CREATE TRIGGER units_no_silent_delete BEFORE DELETE ON units
WHEN EXISTS (SELECT 1 FROM endings WHERE job = old.job)
AND NOT EXISTS (SELECT 1 FROM deletions WHERE job = old.job)
BEGIN SELECT RAISE(ABORT, 'a unit never changes, unless its job is deleted'); END;
CREATE TRIGGER units_no_late_insert BEFORE INSERT ON units
WHEN EXISTS (SELECT 1 FROM endings WHERE job = new.job)
BEGIN SELECT RAISE(ABORT, 'a unit never changes'); END;
