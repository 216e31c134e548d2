"""The structural rules of CONTRIBUTING.md."""

import collections
import graphlib
import json
import pathlib
import re
import subprocess

SOURCE = pathlib.Path(__file__).resolve().parents[2] / "src"
SOURCE_FILES = sorted(SOURCE.rglob("*.[ch]"))
# The order of the subdirectories in src/meson.build is the order of the layers.
LAYERS = re.findall(r"^subdir\('(\w+)'\)", (SOURCE / "meson.build").read_text(), re.MULTILINE)
# Pairs of a layer and a lower layer that it must be independent of.
INDEPENDENT_LAYERS = {
    ("language", "backend"),
    ("backend", "language"),
    *(("stats", layer) for layer in ("ir", "distributions", "language", "backend")),
}


def find_upward_includes():
    for path in SOURCE_FILES:
        layer = path.relative_to(SOURCE).parts[0]
        for included in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE):
            is_upward = included in LAYERS and LAYERS.index(included) > LAYERS.index(layer)
            if is_upward or (layer, included) in INDEPENDENT_LAYERS:
                yield f"{path}: the layer {layer} must not include {included}"


def find_duplicate_types():
    definition = re.compile(r"^(?:\}|typedef (?:enum|struct|union) \{.*\}) (\w+);", re.MULTILINE)
    tagged_definition = re.compile(r"^struct (\w+) \{", re.MULTILINE)
    paths_by_name = collections.defaultdict(set)
    for path in SOURCE_FILES:
        text = path.read_text()
        for name in definition.findall(text) + tagged_definition.findall(text):
            paths_by_name[name].add(str(path.relative_to(SOURCE)))
    for name, paths in paths_by_name.items():
        if len(paths) > 1:
            yield f"The type {name} is defined in {' and '.join(sorted(paths))}"


def find_call_cycles(build):
    """Follows the references to functions between object files."""
    sources = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = (build / entry["file"]).resolve()
        if SOURCE in source.parents:
            sources[entry["output"]] = str(source.relative_to(SOURCE))
    defining_file, references = {}, collections.defaultdict(set)
    command = ["nm", "--portability", "--print-file-name", *sources]
    for line in subprocess.check_output(command, cwd=build, text=True).splitlines():
        object_file, symbol, kind, *_ = line.split()
        name = sources[object_file.removesuffix(":")]
        if kind == "T":
            defining_file[symbol] = name
        elif kind == "U":
            references[name].add(symbol)
    callees = {
        name: {defining_file[symbol] for symbol in symbols if symbol in defining_file}
        for name, symbols in references.items()
    }
    while True:
        try:
            graphlib.TopologicalSorter(callees).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            callees[cycle[0]].remove(cycle[1])
            yield f"Call cycle: {' -> '.join(cycle)}"
        else:
            return


def test_layers_include_only_lower_layers():
    assert not "\n".join(find_upward_includes())


def test_no_type_name_is_defined_twice():
    assert not "\n".join(find_duplicate_types())


def test_source_files_have_no_call_cycles(program):
    assert not "\n".join(find_call_cycles(pathlib.Path(program).parent))
