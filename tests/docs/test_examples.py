"""The docs' examples in C, CMake and Python, and their links."""

import os
import re
import sys
import unittest
from pathlib import Path

from pages import anchors, examples, links, pages
from testing import SOURCE, main, run, temporary_folder
from workplace import BUILD, furnish

CUDA_HEADERS = [
    f"-I{folder}" for folder in os.environ["WINOFUSE_CUDA_HEADERS"].split(":") if folder
]
DEFINES_A_FUNCTION = re.compile(r"^(?!if|for|while|switch)\w[^=\n]*\) \{$", re.MULTILINE)
PYTHON_CONTEXT = "import numpy, winofuse\nplanes = numpy.load('positions.npy')\n"
CMAKE_CONTEXT = """cmake_minimum_required(VERSION 3.18)
project(engine C)
add_executable(engine engine.c)
"""


def c_file(example):
    """Statements go into a function, after the declarations of context.inc."""
    headers = sorted(SOURCE.glob("include/winofuse/*.h"))
    includes = [f"#include <winofuse/{header.name}>" for header in headers]
    includes += re.findall(r"^#include.*", example.text, re.MULTILINE)
    body = re.sub(r"^#include.*", "", example.text, flags=re.MULTILINE)
    if not DEFINES_A_FUNCTION.search(body):
        body = f"void example(void) {{\n{body}}}"
    return "\n".join([*includes, f'#include "{Path(__file__).with_name("context.inc")}"', body])


class Examples(unittest.TestCase):
    def setUp(self):
        self.folder = temporary_folder(self.addCleanup)
        self.environment = furnish(self.folder)

    def each(self, language):
        found = list(examples(language))
        self.assertTrue(found)
        return found

    def run_here(self, *command, **options):
        return run(*command, cwd=self.folder, env=self.environment, **options)

    def test_c_compiles(self):
        flags = ["-std=c11", "-Wall", "-Werror", "-Wno-unused", f"-I{SOURCE}/include", "-xc"]
        flags += ["-DWITH_CUDA", *CUDA_HEADERS] if CUDA_HEADERS else []
        for example in self.each("c"):
            if re.search(r"\bcuda[A-Z]", example.text) and not CUDA_HEADERS:
                print(f"not compiled, for want of the CUDA toolkit: {example}")
                continue
            with self.subTest(str(example)):
                run(os.environ["CC"], "-fsyntax-only", *flags, "-", input=c_file(example))

    def test_python_runs(self):
        for example in self.each("python"):
            with self.subTest(str(example)):
                compile(example.text, example.page, "exec")
                if "torch." in example.text and "model" in example.text:
                    print(f"only parsed, as it needs the reader's PyTorch model: {example}")
                else:
                    self.run_here(sys.executable, "-c", PYTHON_CONTEXT + example.text)

    def test_cmake_configures(self):
        """A folder stands in for git here. tests/package fetches and builds such projects."""
        self.run_here("cmake", "--install", BUILD, "--prefix", "prefix")
        options = [f"-DCMAKE_PREFIX_PATH={self.folder}/prefix", "-Durl=url", "-Dcommit=main"]
        options += [f"-DFETCHCONTENT_SOURCE_DIR_WINOFUSE={SOURCE}", "-DWINOFUSE_CUDA=OFF"]
        for example in self.each("cmake"):
            with self.subTest(str(example)):
                (self.folder / "CMakeLists.txt").write_text(CMAKE_CONTEXT + example.text)
                self.run_here("cmake", "-S", ".", "-B", "engine-build", *options)

    def test_links_lead_somewhere(self):
        for page in pages():
            for link in links(page):
                with self.subTest(page=page.name, link=link):
                    file, _, anchor = link.partition("#")
                    target = page.parent / file if file else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))


if __name__ == "__main__":
    main()
