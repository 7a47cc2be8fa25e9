"""What the Python tests share: running programs, and reporting skips."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
SKIPPED_STATUS = 77


def run(*command, env=None, **options):
    """Returns stdout. A failure shows all that the command printed."""
    words = list(map(str, command))
    result = subprocess.run(
        words, env=os.environ | (env or {}), capture_output=True, text=True, check=False, **options
    )
    if result.returncode:
        raise AssertionError(
            f"{shlex.join(words)} exited with {result.returncode}\n{result.stdout}{result.stderr}"
        )
    return result.stdout


def missing(what):
    """Skips the test, unless the environment requires every tool."""
    if os.environ.get("WINOFUSE_REQUIRE_TOOLS") == "1":
        raise AssertionError(f"there is no {what}, and WINOFUSE_REQUIRE_TOOLS is 1")
    raise unittest.SkipTest(f"there is no {what}")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            missing(program)


def temporary_folder(add_cleanup):
    temporary = tempfile.TemporaryDirectory(prefix="winofuse-")
    add_cleanup(temporary.cleanup)
    return Path(temporary.name)


def main():
    """A file in which anything was skipped counts as a skip, never as a pass."""
    result = unittest.main(exit=False, verbosity=2).result
    sys.exit(1 if not result.wasSuccessful() else SKIPPED_STATUS if result.skipped else 0)
