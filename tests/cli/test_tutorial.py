"""Runs the tutorial's commands in one shell, and compares what they print with the page.

With ESTIMAND_REWRITE=1, it writes what they print into the page instead.
"""

import os
import re
import subprocess

SEPARATOR = "=== next command ==="
ESTIMATE = re.compile(r"^value +(\S+) +(\S+) +\[", re.MULTILINE)


def parse_commands(page):
    """Returns each command of the console blocks, with its documented output."""
    session = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    command = r"(?:.*<<'END'\n(?:.*\n)*?END\n|(?:.*\\\n)*.*\n)"
    return re.findall(rf"^\$ ({command})((?:(?!\$ ).*\n)*)", session, re.MULTILINE)


def normalize_output(text):
    """Times, ids and a pilot's numbers vary, so each run of numbers becomes one placeholder."""
    text = re.sub(r"done in .*", "done", text)
    return re.sub(r"(\S*\d\S*\s*)+", "# ", " ".join(text.split())).strip()


def run_commands(commands, estimand):
    script = "set -euo pipefail\ntrap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n"
    script += "".join(f"echo '{SEPARATOR}'\n{command}" for command in commands)
    path = f"{estimand.path.parent}{os.pathsep}{os.environ['PATH']}"
    environment = estimand.environment | {"PATH": path, "no_proxy": "*"}
    run = subprocess.run(
        ["bash", "-c", script],
        cwd=estimand.working_directory,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout.split(SEPARATOR + "\n")[1:]


def test_the_tutorial(root, estimand):
    page = root / "docs/tutorial.md"
    commands = parse_commands(page.read_text())
    assert len(commands) > 10
    outputs = run_commands([command for command, _ in commands], estimand)
    for (command, expected), actual in zip(commands, outputs, strict=True):
        if os.environ.get("ESTIMAND_REWRITE"):
            page.write_text(page.read_text().replace(command + expected, command + actual, 1))
            continue
        assert normalize_output(actual) == normalize_output(expected), command
        for (actual_estimate, _), (expected_estimate, error) in zip(
            ESTIMATE.findall(actual), ESTIMATE.findall(expected), strict=True
        ):
            assert abs(float(actual_estimate) - float(expected_estimate)) <= float(error), command
