"""Jobs on devices: the choice of one, sharing, recomputation, cancellation and recovery."""

import json
import os
import pathlib
import signal
import time

import pytest
from daemon_fixture import wait_until

# One kernel serves all sizes and seeds, so PoCL compiles it once.
MODEL = "u[4] ~ uniform(0, 1); y = log(u[0] - shift) * sum(u)"
SHORT = {"model": MODEL, "params": {"shift": 1e-5}, "outputs": ["y"], "method": "iid", "seed": 1}
SHORT |= {"budget": 300_001, "on_failure": {"value": 0}}
LONG = SHORT | {"budget": 60_000_000, "keep": "summaries"}
ENDLESS = LONG | {"budget": 10**12}
FAULTS = [
    "no_driver",
    "known_answer",
    "compile_error",
    "compile_timeout",
    "out_of_memory",
    "device_lost",
    "driver_crash",
    "driver_timeout",
]


def count_faults(daemon):
    counts = {name: daemon.read_metric(f'device_faults_total{{fault="{name}"}}') for name in FAULTS}
    return {name: count for name, count in counts.items() if count}


def assert_only_fault(daemon, fault):
    assert count_faults(daemon).keys() == {fault}
    events = wait_until(lambda: daemon.read_log_events("device_fault"))
    assert {event["fault"] for event in events} == {fault}
    return events[0]


def wait_for_device(daemon, job_id):
    """Blocks until a device's chunks of the job have been committed."""
    wait_until(lambda: daemon.get_job(job_id)["device"] != "cpu")


def assert_cpu_result(pocl, daemon, job_id, spec):
    job = daemon.get_job(job_id, 60)
    assert job["result"] == pocl.run_job(spec, "cpu")["result"] is not None
    return job


def is_running(pid):
    try:
        return "\nState:\tZ" not in pathlib.Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_devices_are_listed_and_tested(pocl):
    (device,) = json.loads(pocl.run_program("devices", "--json").stdout)["devices"]
    assert device["platform"] == "Portable Computing Language"
    assert (device["type"], device["usable"], device["problem"]) == ("other", True, None)
    assert device["name"] in pocl.run_program("devices").stdout
    assert pocl.run_job(SHORT, "opencl")["device"] == device["name"]

    pocl.environment["OCL_ICD_VENDORS"] = str(pocl.directory / "faults")
    process = pocl.run_program("devices")
    assert (process.returncode, process.stdout) == (0, "")
    assert "No OpenCL driver" in process.stderr
    process = pocl.run_program("run", "-", "--device", "opencl", spec=SHORT)
    assert process.returncode == 0
    assert "no_driver" in process.stderr


@pytest.mark.parametrize("command", [["run", "-"], ["serve", "--data", "unused"]])
def test_an_unknown_device_is_a_usage_error(pocl, command):
    process = pocl.run_program(*command, "--device", "gpu", spec=SHORT)
    assert process.returncode == 2
    assert "opencl" in process.stderr


def test_units_and_substitutions_equal_the_cpus(pocl, device_daemon):
    daemon = device_daemon.start()
    job = assert_cpu_result(pocl, daemon, daemon.submit_job(SHORT), SHORT)
    assert daemon.read_metric("device_evaluations_total") == SHORT["budget"]
    assert 0 < daemon.read_metric("device_recomputed_blocks_total") <= job["result"]["failed_units"]
    units_path = pocl.directory / "units.csv"
    pocl.run_program("run", "-", "--device", "cpu", "--units-file", units_path, spec=SHORT)
    reply = daemon.send_request("GET", f"/v1/jobs/{job['id']}/units?format=csv")
    assert reply.body == units_path.read_bytes()

    failing = SHORT | {"on_failure": {"value": None}}
    assert daemon.run_job(failing)["error"] == pocl.run_job(failing, "cpu")["error"] is not None
    assert daemon.read_metric("device_compilations_total") == 1
    assert daemon.read_metric("device_cache_hits_total") == 1
    assert not count_faults(daemon)


def test_nets_and_quantiles_are_summarized_on_the_device(pocl):
    """The run is long enough for summaries, and each chunk holds several stored nets."""
    spec = {"model": "u ~ uniform(0, 1); u * (1 - u)", "method": "rqmc", "seed": 1}
    spec |= {"randomization": "linear", "points": 4096, "replicates": 16896, "quantiles": [0.9]}
    jobs, paths = [], [pocl.directory / f"{device}.csv" for device in ("opencl", "cpu")]
    for path in paths:
        options = "--json", "--device", path.stem, "--units-file", path
        process = pocl.run_program("run", "-", *options, spec=spec)
        assert process.stderr == ""
        jobs.append(json.loads(process.stdout))
    assert jobs[0]["device"] != "cpu"
    assert jobs[0]["result"] == jobs[1]["result"] is not None
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_auto_ignores_short_jobs_and_devices_that_are_not_gpus(pocl, device_daemon):
    daemon = device_daemon.start(options=[], workers=1)
    assert daemon.run_job(SHORT)["device"] == "cpu"
    assert not count_faults(daemon)
    job_id = daemon.submit_job(ENDLESS)
    wait_until(lambda: count_faults(daemon))
    assert "GPU" in assert_only_fault(daemon, "no_driver")["detail"]
    assert daemon.get_job(job_id)["device"] == "cpu"
    wait_until(lambda: not daemon.list_driver_processes())


def test_workers_run_while_a_program_compiles(pocl, device_daemon):
    pocl.add_fault("gpu")
    pocl.add_fault("compile_hang")
    daemon = device_daemon.start(options=[], workers=1)
    job_id = daemon.submit_job(ENDLESS)
    wait_until(lambda: daemon.read_metric("devices") == 1)
    count = daemon.read_metric("evaluations_total")
    wait_until(lambda: daemon.read_metric("evaluations_total") > count + 10**7)
    assert daemon.get_job(job_id)["device"] == "cpu"


def test_workers_and_two_gpus_share_one_job(pocl, device_daemon):
    pocl.add_fault("gpu")
    pocl.environment["POCL_DEVICES"] = "pthread pthread"
    daemon = device_daemon.start(options=[], workers=1)
    endless_id = daemon.submit_job(ENDLESS)  # until both have compiled the program
    wait_until(lambda: len(daemon.read_log_events("device_prepared")) == 2)
    daemon.request_json("POST", f"/v1/jobs/{endless_id}/cancel")
    job = assert_cpu_result(pocl, daemon, daemon.submit_job(LONG), LONG)
    prepared = [event["job"] for event in daemon.read_log_events("device_prepared")]
    assert prepared.count(job["id"]) == 2
    assert job["device"] != "cpu"
    assert daemon.read_metric("device_evaluations_total") < daemon.read_metric("evaluations_total")
    assert not count_faults(daemon)


def test_users_share_a_device_equally(device_daemon):
    daemon = device_daemon.start()
    many = [daemon.submit_job(ENDLESS) for _ in range(7)]
    single = daemon.submit_job(ENDLESS, token=daemon.create_token("other"))
    for job_id in [*many, single]:
        wait_for_device(daemon, job_id)

    def count_evaluations(job_ids):
        return sum(daemon.get_job(i)["progress"]["evaluations_done"] for i in job_ids)

    start = count_evaluations(many), count_evaluations([single])
    wait_until(lambda: count_evaluations(many) > start[0] + 2 * 10**7)
    # If jobs had equal shares, the single one would have a seventh.
    assert count_evaluations([single]) - start[1] > 0.4 * (count_evaluations(many) - start[0])


def test_cancel_and_stop_do_not_wait_for_a_launch(pocl, device_daemon):
    daemon = device_daemon.start(settings="[server]\ndevice_launch_seconds = 1000")
    job_id = daemon.submit_job(ENDLESS)
    wait_for_device(daemon, job_id)
    pocl.add_fault("hang")
    time.sleep(0.1)
    assert daemon.request_json("POST", f"/v1/jobs/{job_id}/cancel")["state"] == "cancelled"
    (driver,) = daemon.list_driver_processes()
    daemon.stop()
    assert not is_running(driver)
    assert not daemon.read_log_events("device_fault")


@pytest.mark.parametrize(("before", "after"), [("opencl", "cpu"), ("cpu", "opencl")])
def test_a_killed_daemon_resumes_on_the_other_device(pocl, device_daemon, before, after):
    spec = LONG if before == "opencl" else LONG | {"budget": 200_000_000}
    daemon = device_daemon.start(options=["--device", before], workers=1)
    job_id = daemon.submit_job(spec)
    wait_until(lambda: daemon.get_job(job_id)["progress"]["evaluations_done"] > 0)
    drivers = daemon.list_driver_processes()
    daemon.kill()
    wait_until(lambda: not any(map(is_running, drivers)))
    daemon.start(options=["--device", after])
    assert assert_cpu_result(pocl, daemon, job_id, spec)["device"] != "cpu"
    assert 0 < daemon.read_metric("evaluations_total") < spec["budget"]


@pytest.mark.parametrize(
    ("injected", "fault", "detail"),
    [
        (None, "no_driver", "No OpenCL driver"),
        ("wrong_answer", "known_answer", "square root"),
        ("wrong_model", "known_answer", "differs from the CPU's"),
        ("compile_error", "compile_error", "an injected fault"),
        ("compile_hang", "compile_timeout", "within 3 s"),
        ("compile_crash", "driver_crash", "exited"),
        ("no_memory", "out_of_memory", "clCreateBuffer"),
    ],
)
def test_a_fault_before_the_first_batch_leaves_the_job_on_the_cpu(
    pocl, device_daemon, injected, fault, detail
):
    if injected:
        pocl.add_fault(injected)
    else:
        pocl.environment["OCL_ICD_VENDORS"] = str(pocl.directory / "faults")
    settings = "[server]\ndevice_compile_seconds = 3" if injected == "compile_hang" else ""
    daemon = device_daemon.start(settings=settings)
    assert assert_cpu_result(pocl, daemon, daemon.submit_job(SHORT), SHORT)["device"] == "cpu"
    event = assert_only_fault(daemon, fault)
    assert detail in event["detail"]
    assert event["level"] == "warning"


@pytest.mark.parametrize(
    ("injected", "fault"),
    [
        ("lost", "device_lost"),
        ("crash", "driver_crash"),
        ("hang", "driver_timeout"),
    ],
)
def test_a_fault_in_mid_job_leaves_it_on_the_cpu(pocl, device_daemon, injected, fault):
    settings = "[server]\ndevice_launch_seconds = 3" if injected == "hang" else ""
    daemon = device_daemon.start(settings=settings)
    job_id = daemon.submit_job(LONG)
    wait_until(lambda: daemon.read_metric("device_evaluations_total") > 0)
    pocl.add_fault(injected)
    wait_until(lambda: count_faults(daemon))
    pocl.remove_fault(injected)
    assert_cpu_result(pocl, daemon, job_id, LONG)
    assert assert_only_fault(daemon, fault)["job"] == job_id
    assert daemon.read_metric("device_evaluations_total") < LONG["budget"]
    if injected == "lost":  # the driver is started again
        wait_until(lambda: daemon.run_job(SHORT)["device"] != "cpu")


def test_a_job_that_keeps_crashing_the_driver_loses_the_device(pocl, device_daemon):
    daemon = device_daemon.start(workers=1)
    job_id = daemon.submit_job(ENDLESS)
    for count in (1, 2):
        wait_until(lambda n=count: len(daemon.read_log_events("device_prepared")) == n)
        os.kill(*daemon.list_driver_processes(), signal.SIGKILL)
    wait_until(lambda: count_faults(daemon) == {"driver_crash": 2})
    wait_until(lambda: daemon.run_job(SHORT)["device"] != "cpu")
    assert [event["job"] for event in daemon.read_log_events("device_prepared")].count(job_id) == 2
    assert daemon.get_job(job_id)["state"] == "running"


@pytest.mark.parametrize("has_gpu", [False, True])
def test_a_slurm_job_uses_a_gpu_only_if_it_was_allotted_one(pocl, device_daemon, has_gpu):
    pocl.add_fault("gpu")
    pocl.environment |= {"SLURM_JOB_ID": "1"} | ({"SLURM_GPUS_ON_NODE": "1"} if has_gpu else {})
    daemon = device_daemon.start(options=[], workers=1)
    job_id = daemon.submit_job(ENDLESS)
    wait_until(lambda: daemon.get_job(job_id)["progress"]["evaluations_done"] > 0)
    assert bool(daemon.list_driver_processes()) == has_gpu
