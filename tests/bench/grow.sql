-- Grows a database to :total jobs by copying its first, which would take many minutes to post. The
-- copies are spread over 1,000 names, 100 tags and 50,000 problems, and one in 50 is cancelled.
CREATE TEMP TABLE copies AS
WITH RECURSIVE numbers (n) AS (
    SELECT count(*) + 1 FROM jobs UNION ALL SELECT n + 1 FROM numbers WHERE n < :total
)
SELECT n, (SELECT max(id) FROM jobs) + n AS copy,
    printf('sha256:%064x', n % 50000 * 2654435761 % 4294967296) AS copy_problem,
    n / 50000 + 1 AS copy_runs,
    'name' || (n % 1000) AS copy_name,
    CAST('tag' || (n % 100) || x'00' AS BLOB) AS copy_tags,
    iif(n % 50, 'done', 'cancelled') AS copy_state
FROM numbers;

INSERT INTO protocols
SELECT n, copy, hash, evaluations, unit, outputs, text,
    checksum(copy, hash, evaluations, unit, outputs, text)
FROM copies, protocols WHERE id = 1;

INSERT INTO jobs
SELECT copy, owner, created_at, n, copy_problem, n, copy_runs, NULL, copy_name, copy_tags,
    checksum(copy, owner, created_at, n, copy_problem, n, copy_runs, NULL, copy_name, copy_tags)
FROM copies, jobs WHERE id = (SELECT min(id) FROM jobs);

INSERT INTO tags SELECT 'tag' || (n % 100), copy FROM copies;

INSERT INTO units
SELECT copy, first, bytes, checksum(copy, first, bytes)
FROM copies, units WHERE job = (SELECT min(id) FROM jobs);

INSERT INTO endings
SELECT copy, n, copy_state, started_at, ended_at, evaluations_done, units, unit_bytes,
    NULL, NULL, NULL, NULL, iif(n % 50, result, NULL),
    checksum(copy, n, started_at, evaluations_done, units, unit_bytes, copy_state, ended_at,
             NULL, NULL, NULL, NULL, iif(n % 50, result, NULL))
FROM copies, endings WHERE job = (SELECT min(id) FROM jobs);
