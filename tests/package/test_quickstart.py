"""deploy/quickstart, given the program that is already built."""

import json
import os
import re
import signal
import subprocess


def test_quickstart_prices_the_option_and_prints_working_commands(root, program, tmp_path):
    data = tmp_path / "my lab"
    environment = os.environ | {"ESTIMAND": str(program), "ESTIMAND_DATA": str(data)}

    def run_command(*command):
        return subprocess.check_output(command, env=environment, cwd=tmp_path, text=True)

    try:
        first = run_command(root / "deploy/quickstart", "0")
        assert "pairs" in first
        assert "nets" in first

        instructions = re.findall(r"^  .*", first.partition("== Next steps")[2], re.MULTILINE)
        reply = run_command("bash", "-ec", "\n".join(instructions))
        square = json.loads(reply[reply.rindex("\n{") :])["result"]["outputs"][0]
        assert abs(square["estimate"] - 1 / 3) < 6 * square["mcse"]

        second = run_command(root / "deploy/quickstart", "0")
        assert second.splitlines()[-1] == first.splitlines()[-1]
    finally:
        os.kill(int((data / "daemon.pid").read_text()), signal.SIGTERM)
