-- What simulators and clients have been asked, and what they said.
--
-- A job's pilot and its main run each number their evaluations from 0. A row covers `count` of them
-- from `first`, and never crosses a multiple of 128.

-- They stay until the job's units are deleted. A later row overrides one for another input.
CREATE TABLE answers (
    id INTEGER PRIMARY KEY,
    job INTEGER NOT NULL REFERENCES jobs,
    pilot INTEGER NOT NULL, -- 1 or 0
    first INTEGER NOT NULL,
    count INTEGER NOT NULL,
    call INTEGER NOT NULL,    -- which of an evaluation's calls
    attempt INTEGER NOT NULL, -- from 0
    inputs BLOB NOT NULL,     -- for each, the low 32 bits of XXH3 over its input; little-endian
    results BLOB,             -- for each, as many little-endian doubles
    failure TEXT,             -- why there are none
    CHECK ((results IS NULL) != (failure IS NULL))
) STRICT;
CREATE INDEX answers_by_place ON answers (job, pilot, first);

CREATE TRIGGER answers_no_update BEFORE UPDATE ON answers
BEGIN SELECT RAISE(ABORT, 'an answer never changes'); END;

-- Inputs that a client was handed. A lapsed lease stays, since its values are still welcome.
CREATE TABLE leases (
    job INTEGER NOT NULL REFERENCES unfinished ON DELETE CASCADE,
    pilot INTEGER NOT NULL,
    first INTEGER NOT NULL,
    count INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (job, pilot, first, count, attempt)
) STRICT, WITHOUT ROWID;
