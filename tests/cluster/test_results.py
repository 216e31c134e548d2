"""A cluster job has the bits of a local run, or its nodes reject the tasks."""

import platform
import shlex
import subprocess

from cluster_fixture import MODEL, NETS, PAIRS
from daemon_fixture import wait_until
from pocl_fixture import PoclFixture
from slurm_cluster import NODES

FAILING = {"model": MODEL + "; z = log(u - 1e-4)", "outputs": ["z"]}
TABLES = "a ~ gamma(2.5, rate=1); b ~ beta(0.7, a); k ~ poisson(3); a + b + k"
SMALL = {"model": "u ~ uniform(0, 1); u^2", "method": "antithetic", "budget": 4000, "seed": 3}
CONTROL = {"output": "y", "control": "u", "mean": 0.5}


def get_job_ids(events):
    return {event["job"] for event in events}


def test_default_settings_run_a_job_and_its_replay(cluster):
    cluster.shared_directory = cluster.directory / "data" / "slurm"
    cluster.start(folder=None, program=None, poll_seconds=None, task_bytes=None)
    job = cluster.submit_job(NETS)
    cluster.assert_matches_local(job, NETS)
    replay = cluster.daemon.request_json("POST", f"/v1/jobs/{job}/replay", {})["id"]
    assert cluster.wait_for_end(replay)["replay"]["identical"]
    assert get_job_ids(cluster.daemon.read_log_events("cluster_task_done")) == {job, replay}


def test_pairs_and_nets_have_the_local_bits_on_nodes_with_different_kernels(cluster):
    # Tasks block until both nodes have one, which is certain with 4 CPUs per task.
    cluster.set_task_script(
        '[ "$SLURMD_NODENAME" = n2 ] && export ESTIMAND_ISA=scalar; wait_for_file release'
    )
    cluster.start(cpus_per_task=4)
    jobs = [(cluster.submit_job(spec), spec) for spec in (PAIRS, NETS)]
    wait_until(lambda: {start.node for start in cluster.list_starts()} == set(NODES))
    cluster.release_tasks()
    for job, spec in jobs:
        cluster.assert_matches_local(job, spec)
    done = cluster.daemon.read_log_events("cluster_task_done")
    assert len({task["kernels"] for task in done}) == 2
    assert {task["threads"] for task in done} == {4}
    assert len(done) == len(cluster.list_starts()) > 4
    cluster.wait_for_cleanup()


def test_every_spec_feature_matches_a_local_run(cluster):
    cluster.start(task_bytes="300 kB", cpus_per_task=2)
    specs = [
        PAIRS | {"method": "iid", "keep": "summaries"},
        PAIRS | {"quantiles": [0.1, 0.99], "derived": {"twice": "2 * y"}},
        PAIRS | {"controls": [CONTROL]},
        PAIRS | FAILING | {"on_failure": {"value": -9}},
        NETS | FAILING | {"on_failure": {"value": -9}},
        NETS | {"design": "lattice", "tent": True, "points": 64, "replicates": 900},
        NETS | {"sensitivity": True, "points": 8192},
        SMALL | {"model": TABLES},
        SMALL | {"budget": 4, "draws": [[0.25], [0.125]]},
        SMALL | {"method": "auto", "budget": 100, "target": {"absolute": 1e-3}},  # no pilot
        PAIRS | {"method": "auto", "budget": 10**6, "target": {"absolute": 1e-3}},
    ]
    jobs = [cluster.submit_job(spec) for spec in specs]
    failing = cluster.submit_job(PAIRS | FAILING)
    for job, spec in zip(jobs, specs):
        cluster.assert_matches_local(job, spec)
    assert (
        cluster.assert_matches_local(failing, PAIRS | FAILING, "failed")["error"]["code"]
        == "evaluation_failed"
    )
    assert get_job_ids(cluster.daemon.read_log_events("cluster_task_done")) == {*jobs, failing}
    assert cluster.daemon.read_log_events("cluster_task_failed") == []
    cluster.wait_for_cleanup()


def test_large_pilot_stages_run_on_the_cluster(cluster):
    cluster.start("[limits]\nnet_points = 65536", task_bytes=None, task_seconds=1)
    pilot = PAIRS | {"method": "pilot", "budget": 8000000}
    # The daemon itself runs the start of a formula's pilot, so this one must be long.
    auto = PAIRS | {"method": "auto", "budget": 4000000, "target": {"absolute": 1e-9}}
    auto["model"] = "z[200] ~ normal(0, 1); y = cos(norm(z))"
    fitted = NETS | {"controls": [CONTROL]}
    jobs = [(cluster.submit_job(spec), spec) for spec in (pilot, auto, fitted)]
    for job, spec in jobs:
        cluster.assert_matches_local(job, spec)
        assert len(cluster.list_arrays(job)) >= 2
    cluster.wait_for_cleanup()


def test_node_rejects_a_different_numerics_version(cluster):
    # To the node, the manifest is that of a different release.
    cluster.set_task_script(
        """sed -i -E 's/("numerics_version": ?)[0-9]+/\\1999/' "$directory/order.json" """
    )
    cluster.start(attempts=1)
    detail = cluster.wait_for_failure(cluster.submit_job(SMALL))
    assert "numerics version" in detail and "the daemon's has 999" in detail


def test_node_with_a_different_libm_rejects_only_non_portable_models(cluster):
    source = """#define _GNU_SOURCE
        #include <dlfcn.h>
        #include <math.h>
        double log1p(double x) {
            return nextafter(((double (*)(double))dlsym(RTLD_NEXT, "log1p"))(x), 0);
        }"""
    compiler = [
        "cc",
        "-shared",
        "-fPIC",
        "-o",
        cluster.directory / "other-libm.so",
        "-xc",
        "-",
        "-lm",
    ]
    subprocess.run(compiler, input=source, text=True, check=True)
    cluster.set_task_script(
        "export LD_PRELOAD=$PWD/other-libm.so ASAN_OPTIONS=verify_asan_link_order=0"
    )
    cluster.start(attempts=1)
    portable = SMALL | {"model": "x ~ exponential(rate=2); log1p(x)"}
    folded = SMALL | {"model": "a ~ beta(2, 3, u=0.3); u ~ uniform(0, 1); where(u < 1e-9, a, u)"}
    jobs = [cluster.submit_job(spec) for spec in (portable, SMALL | {"model": TABLES}, folded)]
    cluster.assert_matches_local(jobs[0], portable)
    for job in jobs[1:]:
        detail = cluster.wait_for_failure(job)
        assert "is not the daemon's" in detail and platform.machine() in detail


def test_node_rejects_a_model_that_differs_in_one_bit(cluster):
    cluster.set_task_script(
        """sed -i 's/u + 0.5/u + 0.5000000000000001/' "$directory/protocol.json" """
    )
    cluster.start(attempts=1)
    job = cluster.submit_job(SMALL | {"model": "u ~ uniform(0, 1); u + 0.5"})
    assert "values differ on this node" in cluster.wait_for_failure(job)


def test_cluster_has_a_separate_work_limit(cluster):
    cluster.start("[limits]\nwork_seconds = 10\ncluster_seconds = 1000")
    spec = PAIRS | {"keep": "summaries", "evaluator": "slurm", "budget": 10**9}
    assert (
        10
        < cluster.daemon.request_json("POST", "/v1/validate", spec)["cost"]["core_seconds"]
        < 1000
    )
    for change, limit in (({"evaluator": "local"}, "work"), ({"budget": 10**11}, "cluster")):
        response = cluster.daemon.send_request("POST", "/v1/jobs", spec | change)
        assert response.status == 422 and f"({limit}_seconds)" in response.json["detail"]


def test_a_dataset_reaches_the_nodes(cluster):
    cluster.start()
    dataset = cluster.daemon.request_json("POST", "/v1/datasets", b"a,b\n1,10\n2,20\n4,40\n")
    spec = SMALL | {"model": "u ~ uniform(0, 1); u^2 * sum(v) + m[2, 0]"}
    params = {
        "v": {"dataset": dataset["id"], "column": "a"},
        "m": {"dataset": dataset["id"], "columns": ["b", "a"]},
    }
    job = cluster.wait_for_end(cluster.submit_job(spec | {"params": params}))
    inline_params = {"v": [1, 2, 4], "m": [[10, 1], [20, 2], [40, 4]]}
    assert job["result"] == cluster.daemon.run_job(spec | {"params": inline_params})["result"]
    assert get_job_ids(cluster.daemon.read_log_events("cluster_task_done")) == {job["id"]}
    cluster.wait_for_cleanup()


def test_a_task_uses_the_gpu_that_it_was_allotted(cluster, tmp_path):
    spec = {"model": "u[4] ~ uniform(0, 1); log(u[0]) * sum(u)", "method": "iid", "seed": 1}
    pocl = PoclFixture(tmp_path)
    pocl.add_fault("gpu")
    spec |= {"keep": "summaries", "budget": 300_000_000}
    # A shorter run with the same kernels fills PoCL's cache, so that the task compiles nothing.
    device = pocl.run_job(spec | {"budget": 40_000_000}, "opencl")["device"]
    environment = pocl.environment | {"SLURM_GPUS_ON_NODE": "1"}
    exports = [f"export {name}={shlex.quote(value)}" for name, value in environment.items()]
    cluster.set_task_script("\n".join(exports))
    cluster.start(task_bytes=None)
    job = cluster.wait_for_end(cluster.submit_job(spec))
    assert job["device"] == device
    assert job["result"] == pocl.run_job(spec, "cpu")["result"] is not None
    assert device in {
        task.get("device") for task in cluster.daemon.read_log_events("cluster_task_done")
    }
