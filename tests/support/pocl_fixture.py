"""PoCL as the only OpenCL driver, under the layer of tests/device/fault_layer.c."""

import json
import os
import pathlib
import subprocess

from daemon_fixture import PROGRAM

POCL_ICD = pathlib.Path("/etc/OpenCL/vendors/pocl.icd")
BUILD_DIRECTORY = PROGRAM.parent / "tests" / "device"


class PoclFixture:
    """The environment of one test's programs, and the faults that their drivers have."""

    def __init__(self, directory):
        assert POCL_ICD.exists(), "install pocl-opencl-icd, as tests/setup does"
        self.directory = directory
        (directory / "faults").mkdir()
        self.environment = {
            "OCL_ICD_VENDORS": str(POCL_ICD),
            "OPENCL_LAYERS": str(BUILD_DIRECTORY / "libfault_layer.so"),
            "ESTIMAND_TEST_FAULTS": str(directory / "faults"),
            # PoCL takes seconds to compile a program, so all tests share its cache.
            "POCL_CACHE_DIR": str(BUILD_DIRECTORY / "pocl-cache"),
            "POCL_MAX_PTHREAD_COUNT": "2",
        }

    def add_fault(self, name):
        (self.directory / "faults" / name).touch()

    def remove_fault(self, name):
        (self.directory / "faults" / name).unlink()

    def run_program(self, *arguments, spec=None):
        return subprocess.run(
            [PROGRAM, *arguments],
            input=json.dumps(spec),
            env=os.environ | self.environment,
            capture_output=True,
            text=True,
            check=False,
        )

    def run_job(self, spec, device):
        """Returns the job document of `estimand run`, which must report no fault."""
        process = self.run_program("run", "-", "--json", "--device", device, spec=spec)
        assert "The CPU took over" not in process.stderr
        return json.loads(process.stdout)
