"""usage: abi.py check|refresh LIBRARY COMPILER

Compares the headers and the library with abi.txt. `refresh` records what was added, but refuses
whatever would break a program that was written or built for the recorded interface."""

import re
import struct
import sys
import tempfile
from pathlib import Path

import headers
from testing import SKIPPED_STATUS, SOURCE, run

RECORD = Path(__file__).with_name("abi.txt")
REFRESH = "cmake --build build --target abi"
HEADING = f"# The public interface, on 64-bit systems. `{REFRESH}` adds to it.\n"

# Only the library makes these, so they may grow, as may those that begin with `size`.
LIBRARY_OWNED = {
    "wf_device_info",
    "wf_model_info",
    "wf_pass_profile",
    "wf_tensor_info",
    "wf_tune_trial",
}


def describe(library, compiler):
    with tempfile.TemporaryDirectory() as folder:
        facts = headers.describe(SOURCE / "include", [compiler], Path(folder))
    facts["library soname"] = re.search(r"soname: \[(.*)\]", run("readelf", "-d", library))[1]
    for line in run("nm", "--dynamic", "--defined-only", library).splitlines():
        facts[f"symbol {line.split()[-1]}"] = "exported"
    return facts


def recorded():
    lines = RECORD.read_text().splitlines() if RECORD.exists() else []
    return dict(line.split(": ", 1) for line in lines if not line.startswith("#"))


def numbers(fact):
    return [int(number) for number in re.findall(r" (\d+)", f" {fact}")]


def is_sized(name, facts):
    return ", at 0," in facts.get(f"field {name}.size", "")


def may_grow(name, old):
    return name in LIBRARY_OWNED or is_sized(name, old)


def padding(name, facts):
    fields = [fact for key, fact in facts.items() if key.startswith(f"field {name}.")]
    return numbers(facts[f"struct {name}"])[0] - sum(numbers(fact)[-1] for fact in fields)


def has_grown(key, old, new):
    kind, name = key.split()
    if kind != "struct" or not may_grow(name, old):
        return False
    (size, alignment), (new_size, new_alignment) = numbers(old[key]), numbers(new[key])
    return new_size > size and new_alignment == alignment


def has_gained_padding(key, old, new):
    kind, name = key.split()
    return kind == "struct" and is_sized(name, old) and padding(name, new) > padding(name, old)


def breaks(old, new):
    for key, fact in old.items():
        if key not in new:
            yield f"{key} was removed"
        elif new[key] != fact and not has_grown(key, old, new):
            yield f"{key} was '{fact}' and is now '{new[key]}'"
        elif has_gained_padding(key, old, new):
            yield f"{key} gained padding, which older libraries would take for a setting"
    for key in new:
        field = re.fullmatch(r"field (\w+)\.\w+", key)
        if key in old or not field or f"struct {field[1]}" not in old:
            continue
        if not may_grow(field[1], old):
            yield f"{key} was added to a struct that callers make and that has no `size`"
        elif numbers(new[key])[-2] < numbers(old[f"struct {field[1]}"])[0]:
            yield f"{key} was added within the struct's old size, where old callers have no value"


def main(action, library, compiler):
    if struct.calcsize("P") != 8:
        print("the interface is recorded for 64-bit systems only")
        return SKIPPED_STATUS
    old, new = recorded(), describe(library, compiler)
    if broken := list(breaks(old, new)):
        print("These changes would break existing programs:", *broken, sep="\n  ")
        print(f"Undo them. Only with a new SOVERSION may {RECORD.name} be deleted and made anew.")
        return 1
    if action == "refresh":
        RECORD.write_text(HEADING + "".join(f"{key}: {fact}\n" for key, fact in new.items()))
    elif added := [f"{key}: {fact}" for key, fact in new.items() if old.get(key) != fact]:
        print("These additions are compatible, but not recorded:", *added, sep="\n  ")
        print(f"Run `{REFRESH}` and commit {RECORD.name}.")
        return 1
    print(f"{len(new)} facts are recorded")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
