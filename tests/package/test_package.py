"""The Debian package: built from a clone of the last commit, installed, and used from elsewhere."""

import json
import pathlib
import re
import shutil
import subprocess
import tempfile

import pytest

KEISTER = 2.168309102165481


def run_command(*command, **options):
    process = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert process.returncode == 0, (process.stdout + process.stderr)[-4000:]
    return process.stdout


@pytest.fixture(scope="module")
def package(root, tmp_path_factory):
    if not (root / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    directory = tmp_path_factory.mktemp("package")
    run_command("git", "clone", "--quiet", root.as_uri(), directory / "clone")
    path = run_command(
        "env", "DEB_BUILD_OPTIONS=noopt", directory / "clone/deploy/build-deb", directory
    ).strip()
    shutil.rmtree(directory / "clone")
    return path


@pytest.fixture(scope="module")
def run_installed(package, tmp_path_factory):
    """Runs shell commands on this system as it would be with the package installed."""
    home = tmp_path_factory.mktemp("home")
    # An overlay's writable layer cannot itself be on an overlay, as /tmp is in a container.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as layers:
        sandbox = ["unshare", "--mount", pathlib.Path(__file__).parent / "sandbox", layers]
        if subprocess.run([*sandbox, "true"], capture_output=True, check=False).returncode:
            pytest.skip("installing in a private mount namespace needs root")

        def run_shell(script, **options):
            environment = {"PATH": "/usr/sbin:/usr/bin"}
            return run_command(
                *sandbox, "bash", "-ec", script, cwd=home, env=environment, **options
            )

        run_shell(f"dpkg --install {package}")
        yield run_shell


def test_package_contains_the_installed_files(package):
    contents = run_command("dpkg-deb", "--contents", package)
    for path in [
        "/etc/estimand/estimand.conf",
        "/lib/systemd/system/estimand.service",
        "/pkgconfig/estimand.pc",
        "/usr/bin/estimand",
        "/usr/include/estimand/estimand.h",
        "/usr/share/doc/estimand/LICENSE\n",
        "/usr/share/doc/estimand/copyright",
        "/usr/share/doc/estimand/docs/tutorial.md\n",
        "/usr/share/doc/estimand/src/points/tables/Apache-2.0.txt\n",
        "/usr/share/doc/estimand/src/points/tables/README.md\n",
        "/usr/share/man/man1/estimand.1.gz",
    ]:
        assert path in contents
    assert "r-mathlib" in run_command("dpkg-deb", "--field", package, "Depends")


def test_the_library_exports_its_header_and_nothing_else(package, tmp_path):
    run_command("dpkg-deb", "--extract", package, tmp_path)
    (library,) = tmp_path.glob("usr/lib/*/libestimand.so")
    exported = run_command("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    header = (tmp_path / "usr/include/estimand/estimand.h").read_text()
    assert set(exported) == set(re.findall(r"\b(estimand_\w+)\(", header))
    assert not re.search("cjson|sqlite|microhttpd|curl", run_command("readelf", "-d", library))


def test_package_gives_the_same_bits_as_the_checkout(run_installed, program, root):
    spec = json.loads((root / "docs/examples/asian-nets.json").read_text()) | {"seed": 5}
    packaged = json.loads(run_installed("estimand run - --json", input=json.dumps(spec)))
    checkout = json.loads(run_command(program, "run", "-", "--json", input=json.dumps(spec)))
    assert packaged["state"] == "done"
    assert packaged["result"] == checkout["result"]


@pytest.mark.parametrize("compiler", ["cc -std=c99", "c++ -x c++"])
def test_the_example_links_against_the_library(run_installed, root, compiler):
    output = run_installed(f"""
        {compiler} -Wall -Wextra -pedantic -Werror {root}/docs/examples/keister.c \
            $(pkg-config --cflags --libs estimand) -o keister
        ./keister""")
    assert float(output.split()[0]) == pytest.approx(KEISTER, abs=1e-4)


def test_systemd_unit_is_valid_and_hardened(run_installed):
    unit = "/lib/systemd/system/estimand.service"
    assert "estimand" not in run_installed(f"systemd-analyze verify --man=no {unit} 2>&1")
    run_installed(f"systemd-analyze security --offline=true --threshold=20 {unit}")


def test_the_gpu_drop_in_keeps_the_other_hardening(run_installed):
    def list_exposures(setup):
        script = f"{setup}\nsystemd-analyze security --offline=true --json=short estimand.service"
        return {row["name"] for row in json.loads(run_installed(script)) if row["set"] is False}

    directory = "/etc/systemd/system/estimand.service.d"
    before = list_exposures("")
    after = list_exposures(f"install -D -m 644 -t {directory} /usr/share/estimand/gpu.conf")
    run_installed(f"rm -r {directory}")
    required = {"PrivateDevices=", "MemoryDenyWriteExecute="}
    assert required <= after - before <= required | {"DeviceAllow=", "SupplementaryGroups="}


def test_systemd_command_serves_a_job_as_its_own_user(run_installed):
    spec = {"model": "u ~ uniform(0, 1); u^2", "method": "antithetic", "draws": [0.25, 0.5]}
    script = """
        install --directory --owner=estimand --mode=700 /var/lib/estimand
        command=$(sed -n 's/^ExecStart=//p' /lib/systemd/system/estimand.service)
        coproc LISTEN=127.0.0.1:0 exec setpriv --reuid=estimand --regid=estimand --clear-groups \
            sh -c "exec $command"
        trap 'kill $COPROC_PID; wait' EXIT
        read -r _ _ url <&"${COPROC[0]}"
        ESTIMAND_URL=$url ESTIMAND_TOKEN=$(cat /var/lib/estimand/admin.token) \
            estimand submit - --json"""
    job = json.loads(run_installed(script, input=json.dumps(spec | {"budget": 4})))
    assert job["result"]["outputs"][0]["estimate"] == 9 / 32
