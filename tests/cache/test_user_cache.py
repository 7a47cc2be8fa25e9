"""The program and the Python package use the user's cache, on a device that gains by it."""

import json
import os
import sys
import unittest

from testing import main, run, temporary_folder

PROGRAM = os.environ["WINOFUSE"]
NET = "random:8x1"
NOT_CACHED = ("Portable Computing Language", "Oclgrind")


class UserCache(unittest.TestCase):
    def test_the_program_and_python_share_one_folder(self):
        best = json.loads(run(PROGRAM, "devices", "--json"))["devices"][0]
        if best["kind"] == "reference" or best["driver"].startswith(NOT_CACHED):
            self.skipTest("kernels are not cached for this device")
        home = temporary_folder(self.addCleanup)
        program = (PROGRAM, "info", NET, "--plan", "--gemm", "native", "--input-type", "float32")
        python = (sys.executable, "-c", f"import winofuse; winofuse.load('{NET}', gemm='native')")

        def entries_after(command):
            """An entry that is written again is a new file."""
            run(*command, env={"XDG_CACHE_HOME": str(home), "WINOFUSE_CACHE": ""})
            return {path: path.stat().st_ino for path in home.glob("winofuse/*")}

        written = entries_after(program)
        self.assertTrue(written)
        self.assertEqual(entries_after(program), written)
        lost, _ = written.popitem()
        lost.unlink()
        restored = entries_after(python)
        self.assertIn(lost, restored)
        del restored[lost]
        self.assertEqual(restored, written)


if __name__ == "__main__":
    main()
