"""Unpacks the zip of a build folder, and tests it under Wine. scripts/wine runs this."""

import os
import re
import shlex
import shutil
import sys
import unittest
from pathlib import Path

from testing import SOURCE, main, missing, run, temporary_folder

BUILD = Path(sys.argv.pop(1)).resolve()
TESTS = SOURCE / "tests"

# Of tests/cli, those that are quick and ask for nothing of POSIX's, such as signals and modes.
CLI_TESTS = {
    "usage": "Help.test_version Options.test_both_spellings_in_any_order",
    "info": "Info.test_a_file BadNetworks",
    "run": "Batches Files.test_damaged_files Files.test_missing_file_and_folder",
    "chess": "Chess.test_text_is_moves_then_value_then_moves_left",
    "onnx": "",
    "uci": "WithPythonChess.test_castling_and_searchmoves "
    "AsText.test_infinite_and_ponder_hold_the_move "
    "AsText.test_commands_as_programs_and_people_type_them",
    "opencl": "OpenCl.test_chess OpenCl.test_a_device_shares_a_file_with_the_reference",
}


def launcher(program):
    """A script that tests can run in place of a Linux program."""
    script = program.with_suffix("")
    script.write_text(f'#!/bin/sh\nLC_ALL=C.UTF-8 exec wine64 {shlex.quote(str(program))} "$@"\n')
    script.chmod(0o755)
    return script


class Zip(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = temporary_folder(cls.addClassCleanup)
        (archive,) = BUILD.glob("winofuse-*.zip")
        shutil.unpack_archive(archive, cls.folder)
        cls.prefix = (cls.folder / archive.stem).rename(cls.folder / "réseau 囲碁")
        cls.program = launcher(cls.prefix / "bin/winofuse.exe")

    def mingw(self, *arguments):
        compiler = "x86_64-w64-mingw32-gcc-posix"
        run(compiler, "-std=c11", f"-I{self.prefix}/include", *arguments, cwd=self.folder)

    def link(self, source, *arguments):
        program = self.prefix / "bin" / source.with_suffix(".exe").name
        needs = (f"-I{BUILD}/needs/include", f"-L{BUILD}/needs/lib", "-lOpenCL", "-pthread")
        self.mingw(source, *arguments, *needs, "-static", "-o", program)
        return launcher(program)

    def test_it_needs_only_windows_and_the_driver(self):
        tables = run("x86_64-w64-mingw32-objdump", "-p", *self.prefix.glob("bin/*winofuse*.*"))
        self.assertEqual(
            set(re.findall(r"DLL Name: (\S+)\.dll", tables)),
            {"KERNEL32", "SHELL32", "msvcrt", "OpenCL", "libwinofuse"},
        )

    def test_the_cuda_module_looks_for_the_driver(self):
        if not (BUILD / "libwinofuse-cuda.dll").exists():
            missing("CUDA toolkit")
        self.assertRegex(run(self.program, "devices"), "no NVIDIA driver .* nvcuda.dll")

    def test_the_program(self):
        for name, tests in CLI_TESTS.items():
            with self.subTest(name):
                script = TESTS / f"cli/test_{name}.py"
                run(sys.executable, script, *tests.split(), env={"WINOFUSE": str(self.program)})

    def test_the_planner(self):
        """The quick tests, where `long` has 32 bits and the C library is Microsoft's."""
        includes = [f"-I{folder}" for folder in (TESTS / "windows", TESTS, SOURCE / "src")]
        includes += [f"-I{SOURCE}/cl", "-D_POSIX_C_SOURCE=200809L"]
        self.mingw(*includes, "-c", TESTS / "device/cases.c", TESTS / "host/go_sample.c")
        rest = (*includes, "cases.o", "go_sample.o", self.prefix / "lib/libwinofuse.a", "-lz")
        for name in ("plan", "families"):
            self.assertRegex(run(self.link(TESTS / f"host/{name}.c", *rest)), r"\d tests passed")
        env = {
            "WINOFUSE_PRINT_PLANS": str(self.link(TESTS / "plans/print_plans.c", *rest)),
            "PYTHONPATH": f"{os.environ['PYTHONPATH']}:{TESTS}/onnx",
        }
        run(sys.executable, TESTS / "plans/snapshots.py", env=env)

    def test_a_program_of_the_release(self):
        program = self.link(TESTS / "abi/release_0_1.c", self.prefix / "lib/libwinofuse.dll.a")
        run(program, self.folder / "scratch")

    def test_a_program_with_msvc_s_conventions(self):
        build = self.folder / "msvc"
        tools = Path(shutil.which("clang")).resolve().parent
        options = {
            "SYSTEM_NAME": "Windows",
            "BUILD_TYPE": "Release",
            "C_COMPILER": tools / "clang-cl",
            "RC_COMPILER": tools / "llvm-rc",
            "PREFIX_PATH": self.prefix,
        }
        defines = [f"-DCMAKE_{name}={value}" for name, value in options.items()]
        run("cmake", "-G", "Ninja", "-S", TESTS / "windows/msvc", "-B", build, *defines)
        self.assertIn("winofuse.lib", run("cmake", "--build", build, "--verbose"))
        run(launcher(Path(shutil.copy(build / "consumer.exe", self.prefix / "bin"))))


if __name__ == "__main__":
    main()
