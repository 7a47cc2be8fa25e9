"""cmake --install, to a prefix that is then moved."""

import os
import re
import shlex

from harness import BUILD, CMAKE, HAS_CUDA, VERSION, ConsumerTest
from testing import SOURCE, main, need, run, temporary_folder

CC = os.environ["CC"]


def symbols(*arguments):
    return set(run("nm", "--defined-only", "--format=just-symbols", *arguments).split())


class Install(ConsumerTest):
    @classmethod
    def setUpClass(cls):
        folder = temporary_folder(cls.addClassCleanup)
        run(CMAKE, "--install", BUILD, "--prefix", folder / "first")
        cls.prefix = (folder / "first").rename(folder / "moved")
        cls.program = cls.prefix / "bin/winofuse"
        cls.lib = next(cls.prefix.rglob("libwinofuse.a")).parent
        cls.headers = sorted(cls.prefix.glob("include/winofuse/*.h"))

    def pkg_config(self, *options):
        need("pkg-config")
        env = {"PKG_CONFIG_PATH": str(self.lib / "pkgconfig")}
        return shlex.split(run("pkg-config", *options, "winofuse", env=env))

    def compile(self, *flags):
        program = self.folder / "consumer"
        run(CC, self.project / "consumer.c", "-o", program, *flags)
        return program

    def test_the_program_finds_its_library(self):
        self.assertEqual(run(self.program, "--version"), f"winofuse {VERSION}\n")
        self.assertRegex(run("ldd", self.program), f"libwinofuse.so.0 => {self.prefix}/")

    def test_find_package(self):
        build = self.build_project(f"-DCMAKE_PREFIX_PATH={self.prefix}", "-DCOMPONENTS=static")
        self.assert_works(build / "shared")
        self.assert_works(build / "static", static=True)

    def test_the_shared_library_needs_no_other_package(self):
        without = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("OpenCL", "ZLIB")]
        build = self.build_project(f"-DCMAKE_PREFIX_PATH={self.prefix}", *without)
        self.assert_works(build / "shared")

    def test_an_unknown_component_is_refused(self):
        with self.assertRaisesRegex(AssertionError, "has no component 'vulkan'"):
            self.build_project(f"-DCMAKE_PREFIX_PATH={self.prefix}", "-DCOMPONENTS=vulkan")

    def test_pkg_config(self):
        self.assertEqual(self.pkg_config("--modversion"), [VERSION])
        flags = self.pkg_config("--cflags", "--libs")
        self.assert_works(self.compile(*flags, f"-Wl,-rpath,{self.lib}"))

    def test_pkg_config_static(self):
        flags = self.pkg_config("--cflags", "--libs", "--static")
        self.assert_works(self.compile("-l:libwinofuse.a", "-Wl,--as-needed", *flags), static=True)

    def test_a_static_program_finds_the_module_beside_itself(self):
        flags = [f for f in self.pkg_config("--cflags", "--libs", "--static") if "rpath" not in f]
        program = self.compile("-l:libwinofuse.a", "-Wl,--as-needed", *flags)
        self.assert_works(program, static=True, has_module=False)
        if HAS_CUDA:
            (self.folder / "libwinofuse-cuda.so").symlink_to(self.lib / "libwinofuse-cuda.so")
            self.assert_works(program, static=True)

    def test_no_text_file_names_a_folder_of_this_machine(self):
        files = [*self.lib.glob("cmake/winofuse/*"), self.lib / "pkgconfig/winofuse.pc"]
        for file in files:
            for folder in (SOURCE, BUILD, self.prefix.parent):
                self.assertNotIn(str(folder), file.read_text(), file)

    def test_the_library_exports_what_the_headers_declare(self):
        text = "".join(header.read_text() for header in self.headers)
        declared = set(re.findall(r"^WF_API [^(]*?(\w+)\(", text, re.MULTILINE))
        self.assertIn("wf_net_run", declared)
        self.assertEqual(symbols("--dynamic", self.lib / "libwinofuse.so"), declared)

    def test_every_global_name_has_the_prefix(self):
        names = symbols("--extern-only", self.lib / "libwinofuse.a")
        if HAS_CUDA:
            names |= symbols("--dynamic", self.lib / "libwinofuse-cuda.so")
        self.assertEqual({name for name in names if not name.startswith("wf_")}, set())

    def test_each_header_compiles_alone_as_c99_and_as_cpp(self):
        need("c++")
        public = sorted(header.name for header in SOURCE.glob("include/winofuse/*.h"))
        self.assertEqual([header.name for header in self.headers], public)
        flags = ("-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", "-")
        for header in self.headers:
            initialisers = re.findall(r"#define (WF_\w+)_INIT\b", header.read_text())
            source = f"#include <winofuse/{header.name}>\n" * 2 + "".join(
                f"{name.lower()} a_{name} = {name}_INIT;\n" for name in initialisers
            )
            for compiler in ((CC, "-xc", "-std=c99"), ("c++", "-xc++", "-std=c++11")):
                with self.subTest(header=header.name, compiler=compiler):
                    run(*compiler, f"-I{self.prefix}/include", *flags, input=source)
            self.assertIn('extern "C"', header.read_text(), header.name)

    def test_opencl_h_leaves_the_version_to_the_application(self):
        include, target = "#include <winofuse/opencl.h>\n", "#define CL_TARGET_OPENCL_VERSION 120\n"
        old = "void old(void) { clCreateCommandQueue(0, 0, 0, 0); clEnqueueTask(0, 0, 0, 0, 0); }\n"
        new = "void new(void) { clSVMFree(0, 0); clSetContextDestructorCallback(0, 0, 0); }\n"
        hidden = "#ifdef CL_VERSION_2_0\n#error\n#endif\n"
        flags = (f"-I{self.prefix}/include", "-fsyntax-only", "-Wall", "-Werror", "-xc", "-")
        for source in (include + new, target + include + hidden, include + target):
            self.assertEqual(run(CC, *flags, input=source + old), "")

    def test_the_man_page_has_all_of_the_help(self):
        need("groff")
        page = self.prefix / "share/man/man1/winofuse.1"
        text = run("sh", "-c", 'groff -man -ww -Tascii -P-cbou "$0" 2>&1', page)
        self.assertNotIn("warning", text)
        self.assertNotRegex(page.read_text(), r"(?m)^ +\\-", "an option is no item of its own")
        commands = re.findall(r"^  (\w+)", run(self.program, "--help"), re.MULTILINE)
        self.assertIn("bench", commands)
        for command in commands:
            words = run(self.program, command, "--help").split()
            words = [word for word in words if word not in ("Usage:", "Options:")]
            self.assertIn(" ".join(words), " ".join(text.split()))


if __name__ == "__main__":
    main()
