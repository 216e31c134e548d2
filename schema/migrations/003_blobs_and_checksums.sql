-- Large values are stored once, rows carry checksums, and a job can be purged.
--
-- The daemon defines two SQL functions. checksum(...) is described in src/store/checksum.h, and
-- pack_document(...) in src/store/documents.h.

-- Content-addressed values. A row exists while it has a reference.
CREATE TABLE blobs (
    id INTEGER PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE, -- BLAKE2b-256 of `bytes`, in hexadecimal
    checksum INTEGER NOT NULL,
    bytes BLOB NOT NULL
) STRICT;

CREATE TRIGGER blobs_no_update BEFORE UPDATE ON blobs
BEGIN SELECT RAISE(ABORT, 'a stored value never changes'); END;

-- `owners.stored_bytes` counts a blob once, however many of the owner's jobs refer to it.
CREATE TABLE blob_references (
    blob INTEGER NOT NULL REFERENCES blobs,
    owner INTEGER NOT NULL REFERENCES owners,
    job INTEGER NOT NULL REFERENCES jobs DEFERRABLE INITIALLY DEFERRED,
    PRIMARY KEY (blob, owner, job)
) STRICT, WITHOUT ROWID;
CREATE INDEX blob_references_by_job ON blob_references (job);

ALTER TABLE deletions ADD COLUMN purged_at INTEGER;

-- One row, which ties the write-ahead log to its database file. See src/store/wal.h.
CREATE TABLE wal_generation (
    current TEXT NOT NULL, -- random, in upper-case hexadecimal
    previous TEXT          -- in lower case, so that a search of the page for a `current` skips it
) STRICT;
INSERT INTO wal_generation (current) VALUES (hex(randomblob(16)));

DROP TRIGGER jobs_no_update;
ALTER TABLE jobs ADD COLUMN checksum INTEGER;
UPDATE jobs SET checksum =
    checksum(id, owner, created_at, protocol, problem_hash, seed, runs, replay_of, name, tags);
CREATE TRIGGER jobs_no_update BEFORE UPDATE ON jobs
BEGIN SELECT RAISE(ABORT, 'a job never changes'); END;

-- `text` becomes a packed document. Only a purge may change it afterwards.
DROP TRIGGER protocols_no_update;
ALTER TABLE protocols ADD COLUMN checksum INTEGER;
UPDATE protocols SET text = pack_document('protocol', job, text);
UPDATE protocols SET checksum = checksum(job, hash, evaluations, unit, outputs, text);
CREATE TRIGGER protocols_no_update BEFORE UPDATE ON protocols
WHEN NOT EXISTS (SELECT 1 FROM deletions WHERE job = old.job AND purged_at IS NOT NULL)
OR (new.id, new.job, new.hash) IS NOT (old.id, old.job, old.hash)
BEGIN SELECT RAISE(ABORT, 'a protocol never changes, unless its job is purged'); END;

-- The same for `result`. A purge also changes `error`, which quotes the model.
DROP TRIGGER endings_no_update;
ALTER TABLE endings ADD COLUMN checksum INTEGER;
UPDATE endings SET result = pack_document('result', job, result) WHERE result IS NOT NULL;
UPDATE endings SET checksum =
    checksum(job, protocol, started_at, evaluations_done, units, unit_bytes, state, ended_at,
             replay_identical, replay_note, timings, error, result);
CREATE TRIGGER endings_no_update BEFORE UPDATE ON endings
WHEN NOT EXISTS (SELECT 1 FROM deletions WHERE job = old.job AND purged_at IS NOT NULL)
OR (new.job, new.protocol, new.state) IS NOT (old.job, old.protocol, old.state)
BEGIN SELECT RAISE(ABORT, 'a result never changes, unless its job is purged'); END;

-- It applies only while `checkpoint` is not null.
ALTER TABLE unfinished ADD COLUMN checksum INTEGER;
UPDATE unfinished SET checksum = checksum(job, evaluations_done, units, unit_bytes, checkpoint);

DROP TRIGGER answers_no_update;
ALTER TABLE answers ADD COLUMN checksum INTEGER;
UPDATE answers SET checksum =
    checksum(job, pilot, first, count, call, attempt, inputs, results, failure);
CREATE TRIGGER answers_no_update BEFORE UPDATE ON answers
BEGIN SELECT RAISE(ABORT, 'an answer never changes'); END;

-- Updating the existing units would copy all of them to the write-ahead log, and need as much free
-- disk as they occupy. Their `checksum` stays null, and the value goes in a table of its own.
ALTER TABLE units ADD COLUMN checksum INTEGER;
CREATE TABLE migrated_unit_checksums (
    job INTEGER NOT NULL,
    first INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (job, first),
    FOREIGN KEY (job, first) REFERENCES units (job, first) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
INSERT INTO migrated_unit_checksums SELECT job, first, checksum(job, first, bytes) FROM units;
