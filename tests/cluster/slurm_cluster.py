"""A real Slurm of two nodes, for a process that tests/cluster/isolated has started."""

import contextlib
import os
import shutil
import subprocess

from daemon_fixture import wait_until

NODES = ("n1", "n2")
SEARCH_PATH = os.environ["PATH"] + ":/usr/sbin"


def get_skip_reason():
    if not os.environ.get("ESTIMAND_ISOLATED"):
        return "Slurm needs root, for the private network that tests/cluster/isolated makes"
    return None


class SlurmCluster:
    """Ports are fixed, because the network is private. Each node reports `cpus` virtual CPUs."""

    def __init__(self, directory, cpus, **settings):
        self.directory, self.daemons = directory, {}
        self.config_path = directory / "slurm.conf"
        self.environment = os.environ | {"SLURM_CONF": str(self.config_path)}
        settings = {
            "ClusterName": "estimand",
            "SlurmctldHost": "localhost(127.0.0.1)",
            "SlurmUser": "root",
            "AuthType": "auth/none",
            "CredType": "cred/none",
            "StateSaveLocation": directory / "state",
            "SlurmctldPidFile": directory / "controller.pid",
            "SlurmdSpoolDir": directory / "%n.spool",
            "SlurmdPidFile": directory / "%n.pid",
            "SlurmdParameters": "config_overrides",
            "ProctrackType": "proctrack/pgid",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "MailProg": "/bin/true",
            **settings,
        }
        lines = [f"{key}={value}" for key, value in settings.items()]
        for port, node in enumerate(NODES, 7001):
            address = f"NodeHostname=localhost NodeAddr=127.0.0.1 Port={port}"
            lines.append(f"NodeName={node} {address} CPUs={cpus}")
        lines += ["PartitionName=main Nodes=ALL Default=YES", "PartitionName=side Nodes=ALL"]
        self.config_path.write_text("\n".join(lines) + "\n")

    def run_command(self, *command):
        pipes = {"stdout": subprocess.PIPE, "text": True, "env": self.environment}
        return subprocess.run(command, check=True, **pipes).stdout

    def start_daemon(self, name):
        """`name` is a node name, or "controller"."""
        program, *options = ["slurmd", "-N", name] if name in NODES else ["slurmctld"]
        command = [shutil.which(program, path=SEARCH_PATH) or program, "-D", *options]
        with open(self.directory / f"{name}.log", "a") as log:
            self.daemons[name] = subprocess.Popen(
                command, stdout=log, stderr=log, env=self.environment
            )

    def stop_daemon(self, name, kill=False):
        process = self.daemons.pop(name)
        (process.kill if kill else process.terminate)()
        process.wait()

    def resume_node(self, node):
        self.run_command("scontrol", "update", f"NodeName={node}", "State=RESUME")
        self.wait_for_nodes()

    def mark_node_down(self, node):
        """Does what the controller does after SlurmdTimeout."""
        self.run_command("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=lost")

    def wait_for_nodes(self):
        def are_nodes_available():
            with contextlib.suppress(subprocess.CalledProcessError):
                states = self.run_command("sinfo", "-h", "-N", "-p", "main", "-o", "%t").split()
                return len(states) == len(NODES) and set(states) <= {"idle", "mix", "alloc"}

        wait_until(are_nodes_available)

    def list_queue(self, columns="%i", states="pending,running"):
        return self.run_command("squeue", "-h", "-r", "-t", states, "-o", columns).splitlines()

    def __enter__(self):
        for name in ("controller", *NODES):
            self.start_daemon(name)
        self.wait_for_nodes()
        return self

    def __exit__(self, *_):
        for name in list(self.daemons):
            self.stop_daemon(name, kill=True)
