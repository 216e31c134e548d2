"""Fixtures that run the program, and that validate documents against the OpenAPI description."""

import contextlib
import dataclasses
import json
import os
import pty
import subprocess

import jsonschema
import pytest


@dataclasses.dataclass
class CommandResult:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    def find_row(self, first):
        """Returns the words after `first`, on the first line that starts with it."""
        lines = (line.split() for line in self.stdout.splitlines())
        return next(words[1:] for words in lines if words[:1] == [first])


@dataclasses.dataclass
class Program:
    path: str
    working_directory: os.PathLike
    environment: dict

    def start(self, *arguments, **streams):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        command = [self.path, *map(str, arguments)]
        return subprocess.Popen(
            command, cwd=self.working_directory, env=self.environment, **streams
        )

    def __call__(self, *arguments, stdin=b"", status=0):
        """A dict for `stdin` is sent as JSON."""
        if not isinstance(stdin, bytes):
            stdin = (stdin if isinstance(stdin, str) else json.dumps(stdin)).encode()
        with self.start(*arguments) as process:
            stdout, stderr = process.communicate(stdin)
        run = CommandResult(process.returncode, stdout.decode(), stderr.decode())
        assert run.status == status, run
        return run

    def with_environment(self, **environment):
        return Program(self.path, self.working_directory, self.environment | environment)

    def run_on_terminal(self, *arguments):
        """Runs with a pseudo-terminal as standard output, and returns what it received."""
        controller, terminal = pty.openpty()
        output = b""
        with self.start(*arguments, stdout=terminal) as process:
            os.close(terminal)
            with open(controller, "rb", buffering=0) as reader, contextlib.suppress(OSError):
                while chunk := reader.read(4096):  # Linux raises EIO once the program exits
                    output += chunk
        assert process.returncode == 0
        return output.decode()

    def wait_for_progress_bar(self, *arguments):
        """Returns the process, its terminal's output and that terminal, once a bar is drawn."""
        controller, terminal = pty.openpty()
        process = self.with_environment(TERM="xterm").start(*arguments, stderr=terminal)
        os.close(terminal)
        screen = b""
        while b"% of " not in screen:
            screen += os.read(controller, 4096)
        return process, screen.decode(), open(controller, "rb", buffering=0)


@pytest.fixture
def estimand(program, tmp_path):
    """The program in an empty directory, with no daemon configured."""
    daemon_variables = ("ESTIMAND_URL", "ESTIMAND_TOKEN", "ESTIMAND_CACERT")
    return Program(
        program, tmp_path, {k: v for k, v in os.environ.items() if k not in daemon_variables}
    )


@pytest.fixture
def client(estimand, daemon):
    return estimand.with_environment(ESTIMAND_URL=daemon.url, ESTIMAND_TOKEN=daemon.token)


@pytest.fixture(scope="session")
def openapi(root):
    return json.loads((root / "schema/openapi.json").read_text())


@pytest.fixture(scope="session")
def validate_document(openapi):
    """`validate_document(document, schema)` takes a schema, or the name of one of the API's."""

    def check(document, schema):
        if isinstance(schema, str):
            schema = {"$ref": f"#/components/schemas/{schema}"}
        resolvable_schema = schema | {"components": openapi["components"]}
        jsonschema.Draft202012Validator(resolvable_schema).validate(document)
        return document

    return check
