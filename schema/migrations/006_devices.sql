-- The last device that computed part of a job. A job that ran only on CPUs has no row.
CREATE TABLE job_devices (
    job INTEGER PRIMARY KEY REFERENCES jobs,
    name TEXT NOT NULL
) STRICT;
