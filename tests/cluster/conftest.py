"""One Slurm cluster for the session, and a daemon on it for each test."""

import pytest
from cluster_fixture import ClusterFixture
from slurm_cluster import SlurmCluster, get_skip_reason


@pytest.fixture(scope="session")
def slurm(tmp_path_factory):
    if get_skip_reason():
        pytest.skip(get_skip_reason())
    directory = tmp_path_factory.mktemp("slurm")
    prolog = directory / "prolog"
    prolog.write_text(f"#!/bin/sh\n! /bin/rm {directory}/fail-the-next-prolog\n")
    prolog.chmod(0o700)
    settings = {
        "MaxArraySize": 6,
        "Prolog": prolog,
        "RequeueExitHold": 42,  # this exit status leaves a task in SPECIAL_EXIT
        "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1",
        "AuthInfo": "cred_expire=5",  # the delay of a requeued task
        "KillWait": 1,
        "MessageTimeout": 30,  # or nodes would time out on a loaded machine
        "BatchStartTimeout": 60,
    }
    with SlurmCluster(directory, cpus=8, **settings) as slurm:
        yield slurm


@pytest.fixture
def cluster(slurm, tmp_path):
    cluster = ClusterFixture(slurm, tmp_path)
    yield cluster
    cluster.daemon.stop()
    print(cluster.daemon.read_log_tail())
    slurm.run_command("scancel", "--me")
