"""pip install into a new virtual environment, of a wheel that is built from a git URL."""

import os
import site
import sys
import unittest
import zipfile
from pathlib import Path

from harness import CMAKE, HAS_CUDA, NO_MODULE, QUICK_BUILD, VERSION, publish
from testing import main, run, temporary_folder

USE = """
import numpy, winofuse
outputs = winofuse.load("random:8x1", "reference")(numpy.ones((2, 112, 8, 8)))
print(winofuse.__file__, winofuse.__version__, round(float(outputs["value"].sum()), 3))
"""

TYPED_USE = """
import numpy, winofuse
net = winofuse.load("demo", precision="fp4")
reveal_type(net(numpy.ones(1))["value"].dtype)
"""


class Pip(unittest.TestCase):
    def setUp(self):
        """The new environment borrows pip, numpy and the build backend, to need no network."""
        self.folder = temporary_folder(self.addCleanup)
        self.venv = self.folder / "venv"
        run(sys.executable, "-m", "venv", "--without-pip", self.venv)
        (self.packages,) = self.venv.glob("lib/python*/site-packages")
        (self.packages / "outer.pth").write_text("\n".join(site.getsitepackages()))
        self.url = publish(self.folder)

    def python(self, *arguments):
        env = {
            "PYTHONPATH": "",
            "PATH": f"{CMAKE.parent}:{os.environ['PATH']}",
            "SKBUILD_CMAKE_BUILD_TYPE": QUICK_BUILD,
        }
        return run(self.venv / "bin/python", *arguments, cwd=self.folder, env=env)

    def pip(self, command, *arguments):
        offline = ("--no-index", "--no-build-isolation", "--disable-pip-version-check")
        self.python("-m", "pip", command, *offline, "--no-cache-dir", *arguments)

    def assert_works(self):
        package = self.packages / "winofuse"
        self.assertEqual(self.python("-c", USE).split(), [f"{package}/__init__.py", VERSION, "2.0"])
        self.assertEqual(NO_MODULE not in run(self.venv / "bin/winofuse", "devices"), HAS_CUDA)
        self.assertEqual(self.python("-m", "winofuse", "--version"), f"winofuse {VERSION}\n")
        with self.assertRaisesRegex(AssertionError, "exited with 2"):
            run(self.venv / "bin/winofuse", "fly")

    def test_wheel(self):
        """pip clones the URL and builds that folder, as it does for every source."""
        self.pip("wheel", "--no-deps", f"git+{self.url}")
        (wheel,) = self.folder.glob(f"winofuse-{VERSION}-*.whl")
        self.assertEqual("-abi3-" in wheel.name, sys.version_info >= (3, 11), wheel.name)
        with zipfile.ZipFile(wheel) as archive:
            folders = {Path(name).parts[0] for name in archive.namelist()}
        self.assertEqual(folders, {"winofuse", f"winofuse-{VERSION}.dist-info"})

        self.pip("install", wheel)
        self.assert_works()
        with self.assertRaisesRegex(
            AssertionError, r"(?s)error: .*fp4.*Revealed type.*(float32|_32Bit)"
        ):
            self.python("-m", "mypy", "--cache-dir", os.devnull, "-c", TYPED_USE)


if __name__ == "__main__":
    main()
