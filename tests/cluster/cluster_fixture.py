"""A daemon with --slurm, whose tasks run through a script that records them and injects faults."""

import collections
import json
import os
import shlex
import shutil

from daemon_fixture import PROGRAM, DaemonFixture, wait_until

# Each has a few chunks with any kernel set. By default the fixture makes each chunk a task.
MODEL = "x[200] ~ normal(0, 1); u ~ uniform(0, 1); y = exp(mean(x)) + u"
PAIRS = {"model": MODEL, "outputs": ["y"], "method": "antithetic", "budget": 70000, "seed": 1}
NETS = {"model": MODEL, "outputs": ["y"], "method": "rqmc", "points": 16384, "replicates": 3}
NETS["seed"] = 2

TaskStart = collections.namedtuple("TaskStart", "task node slurm_id pid")

TASK_SCRIPT = """#!/bin/sh
cd {directory}
directory=$2 task=$(($3 + SLURM_ARRAY_TASK_ID))
result=$directory/$task.result
attempt=$(($(grep -c "^$task " starts) + 1))
echo "$task $SLURMD_NODENAME ${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID $$" >>starts
wait_for_file() {{ until [ -e "$1" ]; do sleep 0.1; done; }}
estimand={program}
{lines}
exec "$estimand" "$@"
"""


class ClusterFixture:
    def __init__(self, slurm, directory):
        self.slurm, self.directory = slurm, directory
        self.shared_directory = directory / "shared; $(directory)"
        environment = {"SLURM_CONF": str(slurm.config_path)}
        self.daemon = DaemonFixture(directory / "data", ["--slurm"], environment=environment)
        (directory / "starts").touch()
        self.set_task_script("")

    def set_task_script(self, lines):
        """Sets the shell `lines` that each task runs before `estimand task`."""
        directory, program = shlex.quote(str(self.directory)), shlex.quote(str(PROGRAM))
        script = self.directory / "task_script"
        script.write_text(TASK_SCRIPT.format(lines=lines, directory=directory, program=program))
        script.chmod(0o700)

    def intercept_command(self, command, lines):
        """Replaces a Slurm command by the shell `lines`, in which $real is the original."""
        script = self.directory / "bin" / command
        script.parent.mkdir(exist_ok=True)
        script.write_text(f"#!/bin/sh\nreal={shutil.which(command)}\n{lines}\n")
        script.chmod(0o700)
        self.daemon.environment["PATH"] = f"{script.parent}:{os.environ['PATH']}"

    def release_tasks(self, file_name="release"):
        """Unblocks the tasks that run `wait_for_file FILE_NAME`."""
        (self.directory / file_name).touch()

    def list_starts(self, task=None):
        rows = map(str.split, (self.directory / "starts").read_text().splitlines())
        starts = [TaskStart(int(index), node, id, int(pid)) for index, node, id, pid in rows]
        return [start for start in starts if task in (None, start.task)]

    def configure_daemon(self, other_groups="", **settings):
        """Sets the [slurm] `settings`, omitting those that are None, and returns the daemon."""
        defaults = {
            "folder": self.shared_directory,
            "program": self.directory / "task_script",
            "poll_seconds": 0.25,
            "task_bytes": 1,
        }
        settings = defaults | settings
        lines = [f"{key} = {value}" for key, value in settings.items() if value is not None]
        self.daemon.settings = "\n".join(["[slurm]", *lines, other_groups, ""])
        return self.daemon

    def start(self, other_groups="", **settings):
        self.configure_daemon(other_groups, **settings).start()

    def list_arrays(self, job=None):
        arrays = self.daemon.read_log_events("cluster_submitted")
        return [array for array in arrays if job in (None, array["job"])]

    def wait_for_task_count(self, job=None):
        return wait_until(lambda: self.list_arrays(job))[0]["of"]

    def submit_job(self, spec, evaluator="slurm"):
        return self.daemon.request_json("POST", "/v1/jobs", spec | {"evaluator": evaluator})["id"]

    def get_job(self, job, query=""):
        return self.daemon.request_json("GET", f"/v1/jobs/{job}{query}")

    def cancel_job(self, job):
        assert self.daemon.request_json("POST", f"/v1/jobs/{job}/cancel")["state"] == "cancelled"

    def wait_for_reason(self, job, text):
        wait_until(lambda: text in (self.get_job(job)["waiting"] or ""))

    def wait_for_end(self, job):
        wait_until(lambda: self.get_job(job, "?wait=10")["ended_at"])
        return self.get_job(job)

    def wait_for_failure(self, job):
        """Returns the detail of a job's `cluster_task_failed` error, after its cleanup."""
        document = self.wait_for_end(job)
        assert (document["state"], document["result"]) == ("failed", None)
        assert document["error"]["code"] == "cluster_task_failed"
        self.wait_for_cleanup()
        return document["error"]["detail"]

    def assert_matches_local(self, job, spec, state="done"):
        """Compares the outcome and every unit of `job` with a local run. Returns its document."""
        local_job = self.submit_job(spec, "local")
        actual, expected = self.wait_for_end(job), self.wait_for_end(local_job)
        assert actual["state"] == state, actual["error"]
        for key in ("state", "result", "error", "progress"):
            text = json.dumps(actual[key]).replace('"slurm"', '"local"')
            assert text == json.dumps(expected[key])
        if spec["method"] != "pilot":
            paths = [f"/v1/jobs/{id}/units?format=csv" for id in (job, local_job)]
            actual_csv, expected_csv = (self.daemon.send_request("GET", path) for path in paths)
            is_equal = actual_csv.body == expected_csv.body  # or pytest would print megabytes
            assert is_equal and actual_csv.status == 200 and actual_csv.body.count(b"\n") > 1
        return actual

    def wait_for_cleanup(self):
        wait_until(lambda: os.listdir(self.shared_directory) == ["cluster.lock"])
        assert self.slurm.list_queue() == []
