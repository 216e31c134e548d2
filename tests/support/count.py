"""Totals the test cases in Meson's logs, names those not passed, and fails if any failed."""

import argparse
import json
import pathlib
import re
import sys


def extract_failure_output(program):
    """Returns the diagnostic lines of a TAP program, which Meson does not print."""
    lines = [line for line in program["stdout"].splitlines() if not line.startswith("ok ")]
    return [line[:400] for line in lines[-120:]]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("logs", nargs="*", type=pathlib.Path, help="testlog.json files")
parser.add_argument("--failed-step", action="append", default=[], help="another failure")
arguments = parser.parse_args()

passed, failed, skipped = 0, arguments.failed_step, []
for log in arguments.logs:
    for line in log.read_text().splitlines():
        program = json.loads(line)
        location = f"{program['name']} in {log.parts[0]}"
        cases = re.findall(r"^(not )?ok \d+[ -]*(.*)", program["stdout"], re.MULTILINE)
        for negation, title in cases:
            if re.search(r"#\s*SKIP", title, re.IGNORECASE):
                skipped.append(f"{location}: {title}")
            elif negation:
                failed.append(f"{location}: {title}")
            else:
                passed += 1
        if program["result"] not in ("OK", "SKIP"):
            print(f"---- {location}", *extract_failure_output(program), sep="\n")
        # A program can crash, leak or time out even though every case that it reported passed.
        if program["result"] not in ("OK", "SKIP") and not any(negation for negation, _ in cases):
            failed.append(f"{location}: {program['result']}")
        elif not cases and program["result"] == "SKIP":
            skipped.append(f"{location}: {program['stdout'].strip()}")
        elif not cases:
            passed += 1

for title in skipped:
    print("Skipped:", title)
for title in failed:
    print("Failed:", title)
print(f"{passed} passed, {len(failed)} failed" + (f", {len(skipped)} skipped" if skipped else ""))
sys.exit(1 if failed or not passed else 0)
