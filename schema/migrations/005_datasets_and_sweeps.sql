-- Datasets, and sweeps. The queue of deleted jobs gives up that name.
ALTER TABLE sweeps RENAME TO unreclaimed_jobs;

-- A dataset is stored once, and exists while it has an owner.
CREATE TABLE datasets (
    id INTEGER PRIMARY KEY, -- grows with time
    hash TEXT UNIQUE,       -- its public id; null during its upload, and after its deletion
    row_count INTEGER,
    column_count INTEGER,
    checksum INTEGER
) STRICT;

-- `owners.stored_bytes` counts the values of each dataset that the owner has uploaded.
CREATE TABLE dataset_owners (
    dataset INTEGER NOT NULL REFERENCES datasets,
    owner INTEGER NOT NULL REFERENCES owners,
    PRIMARY KEY (dataset, owner)
) STRICT, WITHOUT ROWID;

CREATE TABLE dataset_columns (
    dataset INTEGER NOT NULL REFERENCES datasets,
    position INTEGER NOT NULL, -- from 0
    name TEXT NOT NULL,
    invalid_row INTEGER, -- the first that is not a number, in the file of the latest upload
    invalid_cell TEXT,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (dataset, position)
) STRICT, WITHOUT ROWID;

-- All columns of a dataset are divided at the same rows.
CREATE TABLE dataset_chunks (
    dataset INTEGER NOT NULL REFERENCES datasets,
    position INTEGER NOT NULL,
    first_row INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    bytes BLOB NOT NULL, -- little-endian doubles
    UNIQUE (dataset, position, first_row)
) STRICT;

CREATE TRIGGER dataset_chunks_no_update BEFORE UPDATE ON dataset_chunks
BEGIN SELECT RAISE(ABORT, 'a dataset never changes'); END;

-- Deleted datasets and abandoned uploads whose chunks are still being removed, a slice at a time.
CREATE TABLE unreclaimed_datasets (
    dataset INTEGER PRIMARY KEY REFERENCES datasets ON DELETE CASCADE
) STRICT;

CREATE TABLE sweeps (
    id INTEGER PRIMARY KEY, -- grows with time
    owner INTEGER NOT NULL REFERENCES owners,
    created_at INTEGER NOT NULL,
    name TEXT,
    seed INTEGER NOT NULL,     -- its 64 bits
    param_names TEXT NOT NULL, -- a JSON list
    point_count INTEGER NOT NULL,
    request_bytes INTEGER NOT NULL, -- of its spec and values, which `owners.stored_bytes` counts
    point_bytes INTEGER NOT NULL,   -- of its spec and the values of its largest point
    checksum INTEGER NOT NULL,      -- of the columns above, which never change
    idempotency_key TEXT,
    fingerprint TEXT,
    done_count INTEGER NOT NULL DEFAULT 0,
    failed_count INTEGER NOT NULL DEFAULT 0,
    cancelled_count INTEGER NOT NULL DEFAULT 0,
    recoveries INTEGER NOT NULL DEFAULT 0, -- since a point was last added
    cancelled_at INTEGER,
    ended_at INTEGER,
    deleted_at INTEGER,
    purged_at INTEGER
) STRICT;
CREATE UNIQUE INDEX sweeps_by_key ON sweeps (owner, idempotency_key)
WHERE idempotency_key IS NOT NULL;
CREATE INDEX unfinished_sweeps ON sweeps (id) WHERE ended_at IS NULL;

-- This table and the next two hold the request, until it is purged.
CREATE TABLE sweep_specs (
    sweep INTEGER PRIMARY KEY REFERENCES sweeps,
    checksum INTEGER NOT NULL,
    text TEXT NOT NULL -- with its seed
) STRICT;

-- Point p takes from each axis the value at position p / stride % length. A grid has one axis for
-- each param, and a list of rows is a single axis.
CREATE TABLE sweep_axes (
    sweep INTEGER NOT NULL REFERENCES sweeps,
    axis INTEGER NOT NULL,
    stride INTEGER NOT NULL,
    length INTEGER NOT NULL,
    PRIMARY KEY (sweep, axis)
) STRICT, WITHOUT ROWID;

CREATE TABLE sweep_values (
    sweep INTEGER NOT NULL REFERENCES sweeps,
    axis INTEGER NOT NULL,
    position INTEGER NOT NULL,
    checksum INTEGER NOT NULL, -- also covers the stride and length of its axis
    members TEXT NOT NULL,     -- of a JSON object, without its braces
    PRIMARY KEY (sweep, axis, position)
) STRICT, WITHOUT ROWID;

-- The points that have been started. A point's row is committed together with its job.
CREATE TABLE sweep_points (
    sweep INTEGER NOT NULL REFERENCES sweeps,
    point INTEGER NOT NULL,
    job INTEGER REFERENCES jobs, -- null if the point's spec was rejected
    checksum INTEGER NOT NULL,   -- of the columns above
    error TEXT,                  -- why it was rejected, as JSON
    PRIMARY KEY (sweep, point)
) STRICT, WITHOUT ROWID;
CREATE INDEX sweep_points_by_job ON sweep_points (job);
CREATE INDEX sweep_jobs ON sweep_points (sweep, job);

-- The unfinished jobs and sweeps that need a dataset.
CREATE TABLE dataset_uses (
    dataset INTEGER NOT NULL REFERENCES datasets,
    job INTEGER REFERENCES unfinished ON DELETE CASCADE,
    sweep INTEGER REFERENCES sweeps,
    CHECK ((job IS NULL) != (sweep IS NULL))
) STRICT;
CREATE INDEX dataset_uses_by_dataset ON dataset_uses (dataset);
CREATE INDEX dataset_uses_by_job ON dataset_uses (job);
