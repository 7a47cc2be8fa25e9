"""Uses the build's packages as a user would, outside the checkout."""

import os
import shutil
import unittest
from pathlib import Path

from testing import SOURCE, need, run, temporary_folder

BUILD = Path(os.environ["WINOFUSE_BUILD"])
CMAKE = Path(os.environ["WINOFUSE_CMAKE"])
VERSION = os.environ["WINOFUSE_VERSION"]
HAS_CUDA = os.environ["WINOFUSE_HAS_CUDA"] == "1"
NO_MODULE = "the CUDA module is not installed"

# The type of build that takes least time: no optimisation, and no debug information.
QUICK_BUILD = "None"


def publish(folder):
    """Commits the working tree, as it is, to a new repository, and returns that one's URL."""
    need("git")
    repository = folder / "winofuse.git"
    git = ("git", "--git-dir", repository, "--work-tree", SOURCE)
    run("git", "init", "--bare", "--initial-branch=main", "--template=", repository)
    (repository / "info").mkdir()
    (repository / "info/exclude").write_text(f".*\n/{os.path.relpath(BUILD, SOURCE)}\n")
    run(*git, "add", "--all", cwd=SOURCE)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run(*git, *author, "commit", "--no-gpg-sign", "--no-verify", "-m", "Snapshot")
    return repository.as_uri()


class ConsumerTest(unittest.TestCase):
    def setUp(self):
        self.folder = temporary_folder(self.addCleanup)
        self.project = shutil.copytree(Path(__file__).parent / "consumer", self.folder / "project")

    def build_project(self, *options):
        build = self.folder / "build"
        run(CMAKE, "-S", self.project, "-B", build, f"-DCMAKE_BUILD_TYPE={QUICK_BUILD}", *options)
        run(CMAKE, "--build", build, "--parallel", 2)
        return build

    def assert_works(self, program, *, static=False, has_module=HAS_CUDA):
        output = run(program, cwd="/")
        self.assertIn(f"winofuse {VERSION}: win, draw and loss sum to 1.000\n", output)
        self.assertEqual(NO_MODULE not in output, has_module, output)
        needs_library = "[libwinofuse.so.0]" in run("readelf", "--dynamic", program)
        self.assertEqual(needs_library, not static)
