"""Usage: publish.py [SECTION...]

Runs the benchmarks, and writes their tables into docs/performance.md, each between its section's
markers. With no argument it runs all but `gpu`, which needs an idle machine, and root for Slurm.
ESTIMAND_BASELINE may name the program of release 0.1.0, with which `time_to_target` then compares.
"""

import os
import pathlib
import re
import subprocess
import sys

BENCH_DIRECTORY = pathlib.Path(__file__).resolve().parent
ROOT = BENCH_DIRECTORY.parents[1]
PAGE = ROOT / "docs" / "performance.md"
BUILD = pathlib.Path(os.environ.get("ESTIMAND", ROOT / "build" / "estimand")).parent
BASELINE_OPTIONS = [f"--baseline={path}" for path in [os.environ.get("ESTIMAND_BASELINE")] if path]
C_BENCHMARKS = ("compile", "gradient", "points")


def make_python_command(script, *arguments):
    return [sys.executable, BENCH_DIRECTORY / script, *arguments]


COMMANDS = {
    "compare": make_python_command("compare.py"),
    "error_against_time": make_python_command(
        "error_against_time.py", PAGE.parent / "images" / "error-against-time.png"
    ),
    "control_flow": make_python_command("control_flow.py"),
    "breadth": make_python_command("breadth.py"),
    "distributions": make_python_command("distributions.py"),
    "tolerance": make_python_command("tolerance.py"),
    "time_to_target": make_python_command("time_to_target.py", *BASELINE_OPTIONS),
    "transform_accuracy": make_python_command(
        "time_to_target.py",
        *("--accuracy", "--seeds=1000", "--cases", BENCH_DIRECTORY / "transform_accuracy.json"),
    ),
    "rare_events": make_python_command("rare_events.py"),
    "multilevel": make_python_command("multilevel.py"),
    "datasets_and_sweeps": make_python_command("datasets_and_sweeps.py"),
    "sensitivity": make_python_command("sensitivity.py"),
    **{name: [BUILD / "tests" / "bench" / f"bench_{name}"] for name in C_BENCHMARKS},
    "scaling": make_python_command("scaling.py"),
    "external": make_python_command("external.py"),
    "services": make_python_command("services.py"),
    "beyond_means": make_python_command("beyond_means.py"),
    "load": make_python_command("load.py"),
    "cluster": [ROOT / "tests" / "cluster" / "isolated", *make_python_command("cluster.py")],
    "gpu": make_python_command("gpu.py"),
}


def describe_machine():
    cpu_info = pathlib.Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpu_info)
    extension = next((name for name in ("avx512vl", "avx2") if name in cpu_info), "neon")
    kernels = {"avx512vl": "AVX-512", "avx2": "AVX2", "neon": "NEON"}[extension]
    processor = model[1] if model else os.uname().machine
    return f"{processor}, {os.cpu_count()} cores, {kernels} kernels"


def replace_section(name, text):
    start, end = f"<!-- {name} -->\n", f"<!-- end of {name} -->\n"
    before, rest = PAGE.read_text().split(start)
    _, after = rest.split(end)
    PAGE.write_text(f"{before}{start}\n{text}\n\n{end}{after}")


def main():
    names = sys.argv[1:] or [name for name in COMMANDS if name != "gpu"]
    if not set(names) <= set(COMMANDS):
        sys.exit(f"{__doc__}The sections are: {', '.join(COMMANDS)}.")
    targets = [f"tests/bench/bench_{name}" for name in (*C_BENCHMARKS, "bare_server")]
    subprocess.run(["ninja", "-C", BUILD, "--quiet", "estimand", *targets], check=True)
    failed_names = []
    for name in names:
        print(f"Running {name}", file=sys.stderr)
        process = subprocess.run(COMMANDS[name], stdout=subprocess.PIPE, text=True, check=False)
        if process.returncode == 0:
            replace_section(name, f"{process.stdout.strip()}\n\nMeasured on: {describe_machine()}.")
        else:
            failed_names.append(name)
    if failed_names:
        sys.exit(f"These benchmarks failed, and keep their earlier tables: {failed_names}")


if __name__ == "__main__":
    main()
