"""Runs the docs' commands, and lists those that it does not run, with the reason. Of those, it
checks that the program and its options exist. WINOFUSE_DOCS=full leaves out what shortens a run."""

import os
import re
import shlex
import unittest

from pages import VARIABLES, commands, pages
from testing import SOURCE, main, missing, need, run, temporary_folder
from workplace import BUILD, MAIA, furnish

PROGRAM = r"(?:build/)?winofuse"
PLACEHOLDER = r"(?<![\w$=/.-])[A-Z][A-Z0-9]+\b(?!=\S+ (?!\.))|\.\.\."

# The first reason that fits keeps a command from being run.
REASONS = [
    (r"\b(sudo|apt-get|pip install|micromamba)\b", "it installs packages"),
    (
        r"^(scripts/|\.ci/|(python3 )?tests/|ctest|oclgrind|(build[\w-]*/)?test_)",
        "it is a build or a test",
    ),
    (r"^(cmake (-S|--build|--install$)|pip wheel)", "it is a build, as in tests/package"),
    (
        r"^((python3 )?bench/|build/(bench_|soak))",
        "it is a benchmark, of minutes or against another program",
    ),
    (r"^examples/self_play", "it needs PyTorch; tests/python runs it where that is installed"),
    (r"--address auto", "it needs a Ray cluster; tests/python runs it without one"),
    (PLACEHOLDER, "it is a pattern, with words for the reader to replace"),
    (rf"^{PROGRAM} (chess|info|run|bench|tune|uci)$", "it names a command"),
    (r"random:\d{3}x\d{2}", "it takes minutes on a CPU"),
]
RUNS = rf"{PROGRAM} |cc |export |cmake --install "
SHORTER = {
    "bench": "--batch 1,2 --seconds 0.01",
    "check": "--batch 1 --positions 2 --precision fp32 --fusion on",
    "transfers": "--largest 1",
    "tune": "--batch 1 --seconds 0.1",
}


def without_variables(text):
    return re.sub(f"^{VARIABLES}", "", text)


def reason_not_to_run(text, devices):
    for device in re.findall(r"\b(?:cuda|opencl):\d+", text):
        if device not in devices:
            return f"there is no {device}"
    unquoted = re.sub(r'"[^"]*"', "", without_variables(text))
    return next((reason for pattern, reason in REASONS if re.search(pattern, unquoted)), None)


def shortened(text):
    command = re.match(rf"{PROGRAM} (\w+)", without_variables(text))
    if os.environ.get("WINOFUSE_DOCS") == "full" or not command or command[1] not in SHORTER:
        return text
    end = re.search(r" [|>]|$", text).start()
    for_net = " --batch 1 --seconds 0.01" if re.search(r"transfers \w", text) else ""
    return f"{text[:end]} {SHORTER[command[1]]}{for_net}{text[end:]}"


def split_numbers(text):
    words = re.split(r"(-?\d+\.\d+)", text.strip())
    return words[::2], [float(word) for word in words[1::2]]


class Commands(unittest.TestCase):
    def assert_exists(self, text):
        words = shlex.split(without_variables(text).split(" -- ")[0], comments=True)
        if words[0] == "python3":
            self.assertTrue((SOURCE / words[1]).exists())
        if re.fullmatch(PROGRAM, words[0]):
            known = run(BUILD / "winofuse", words[1], "--help")
            if not re.search(PLACEHOLDER, text):  # the values are read before the help is given
                run(BUILD / "winofuse", *words[1:], "--help")
        elif words[0].startswith(("build/", "test_")):
            self.assertRegex(words[0], "^build/")
            self.assertTrue("cuda" in text or (BUILD / words[0].removeprefix("build/")).exists())
            return
        elif "/" in words[0] and not words[0].startswith("build-"):
            self.assertTrue(os.access(SOURCE / words[0], os.X_OK), "it is no program")
            if not words[0].endswith(".py"):
                return
            known = "".join(file.read_text() for file in (SOURCE / words[0]).parent.glob("*.py"))
        else:
            return
        for option in re.findall(r"--[\w-]+", " ".join(words)):
            self.assertRegex(known, rf"{option}(?![\w-])")

    def assert_prints(self, output, shown):
        (words, numbers), (shown_words, shown_numbers) = split_numbers(output), split_numbers(shown)
        self.assertEqual(words, shown_words)
        for number, shown_number in zip(numbers, shown_numbers, strict=True):
            self.assertAlmostEqual(number, shown_number, delta=0.002)

    def test_every_command(self):
        need("cc", "pkg-config")
        devices = run(BUILD / "winofuse", "devices")
        if "opencl:" not in devices:
            missing("OpenCL device")
        folder = temporary_folder(self.addCleanup)
        environment, done = furnish(folder), set()
        for page in pages():
            exports = ""
            for command in commands(page):
                with self.subTest(str(command)):
                    if reason := reason_not_to_run(command.text, devices):
                        print(f"not run, as {reason}: {command}")
                        self.assert_exists(command.text)
                    elif command.text.startswith("export "):
                        exports += f"{command.text}\n"
                    elif command.text not in done:
                        self.assertRegex(command.text, rf"^{VARIABLES}({RUNS})", "add to REASONS")
                        done.add(command.text)
                        script = exports + shortened(command.text)
                        output = run("bash", "-ec", script, cwd=folder, env=environment, input="")
                        print(f"ran {command}")
                        if command.output and "maia-1900" in command.text and MAIA:
                            self.assert_prints(output, command.output)
        self.assertTrue(any(" chess " in text for text in done))


if __name__ == "__main__":
    main()
