"""The command line: help, wrong usage, and where results and progress go."""

import contextlib
import os
import pty
import unittest
from pathlib import Path

from harness import START_FEN, TINY, ProgramTest
from program import REFERENCE, winofuse
from testing import main

OWN_OPTIONS = {
    "devices": [],
    "info": ["--plan", "--memory"],
    "run": ["--input", "--output"],
    "chess": ["--top"],
    "uci": [],
    "bench": ["--profile", "--threads", "--deadline"],
    "check": ["--positions", "--report"],
    "tune": ["--from"],
    "transfers": ["--largest", "--full"],
}


class Help(ProgramTest):
    def test_version(self):
        self.assertRegex(self.succeed("--version"), r"\Awinofuse \d+\.\d+\.\d+\n\Z")

    def test_overview_lists_every_command(self):
        overview = self.succeed("--help")
        for command in OWN_OPTIONS:
            self.assertRegex(overview, rf"\n  {command}\b")

    def test_no_command_prints_the_overview_as_an_error(self):
        result = winofuse()
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        self.assertEqual(result.stderr, self.succeed("-h"))

    def test_each_command_lists_its_own_options_only(self):
        for command in OWN_OPTIONS:
            text = self.succeed(command, "--help")
            self.assertEqual("--json" in text, command != "uci")
            for owner, options in OWN_OPTIONS.items():
                for option in options:
                    self.assertEqual(f"\n  {option} " in text, owner == command, (command, option))


class Options(ProgramTest):
    def test_wrong_usage(self):
        cases = [
            (["train"], "'train' is not a command"),
            (["--json", "devices"], "options follow the command"),
            (["devices", "demo"], "too many"),
            (["info"], "NET is missing"),
            (["info", "demo", "--colour"], "no option --colour"),
            (["info", "demo", "--top=3"], "no option --top;"),
            (["info", "demo", "--json=yes"], "--json takes no value"),
            (["info", "demo", "--device"], "--device needs a value"),
            (["info", "demo", "--device", "--json"], "--device needs a value"),
            (["info", "demo", "--device="], "--device needs a value"),
            (["info", "demo", "--precision", "fp4"], r"auto\|fp32\|fp16\|fp8, not 'fp4'"),
            (["info", "demo", "--fusion", "a\nb"], "not 'a b'"),
            (["info", "demo", "--slots", "65"], "from 1 to 64"),
            (["info", "demo", "--batch", "1,2"], "whole number"),
            (["run", "demo", "--output", "out"], "--input is missing"),
            (["run", "demo", "--input", "planes=a.npy"], "--output is missing"),
            (["run", "demo", "--input", "a.npy"], "NAME=FILE"),
            (["run", "demo", "--input", "planes=a", "--input", "planes=b"], "given twice"),
            (["chess", "demo"], "FEN is missing"),
            (["chess", "demo", *START_FEN.split()], "quotes"),
            (["chess", "demo", START_FEN, "--top", "0"], "--top"),
            (["chess", "demo", START_FEN, "--temperature", "0"], "above 0"),
            (["bench", "demo", "--seconds", "nan"], "above 0"),
            (["bench", "demo", "--seconds", "1s"], "above 0"),
            (["bench", "demo", "--batch", "1-65536"], "more than 4096"),
            (["bench", "demo", "--deadline", "50"], "--deadline needs --threads"),
            (["bench", "demo", "--threads", "4097"], "from 1 to 4096"),
            (["bench", "demo", "--transfer", "post"], r"auto\|pageable\|.*\|nv-pinned, not 'post'"),
            (["bench", "demo", "--device", "all", "--profile"], "--profile takes one device"),
            (["check", "--device", "opencl:0,cuda:0"], "takes one device here"),
            (["transfers", "--device", "all"], "takes one device here"),
            (["transfers", "--batch", "8"], "NET is missing"),
            (["transfers", "--largest", "512"], "from 1 to 256"),
        ]
        for sizes in ("0", "-1", "1,", "1,,2", "8-4", "4-8:0", "4:2", "4-", "4294967297", "2x"):
            cases.append((["check", "--batch", sizes], "--batch takes sizes"))
        for board in ("0", "19x", "x19", "9x9x9", "19by19", "70000"):
            cases.append((["info", "demo", "--board", board], "HEIGHTxWIDTH"))
        for arguments, cause in cases:
            with self.subTest(arguments=arguments):
                self.assert_refused(winofuse(*arguments), cause, status=2)

    def test_both_spellings_in_any_order(self):
        spaced = self.succeed_json("info", TINY, "--plan", *REFERENCE, "--slots", "3")
        joined = self.succeed_json("info", "--slots=3", "--device=reference", "--plan", TINY)
        self.assertEqual(spaced, joined)
        self.assertEqual(spaced["options"]["slots"], 3)

    def test_double_dash_ends_the_options(self):
        self.assert_refused(winofuse("info", "--", "--json"), "--json", "No such file")


class Streams(ProgramTest):
    @unittest.skipUnless(Path("/dev/full").exists(), "there is no /dev/full")
    def test_lost_results_are_a_failure(self):
        with Path("/dev/full").open("w") as full:
            self.assert_refused(winofuse("info", TINY, stdout=full), "cannot write the results")

    def test_a_terminal_shows_progress_and_is_left_clean(self):
        reader, terminal = pty.openpty()
        self.addCleanup(os.close, reader)
        result = winofuse("check", TINY, *REFERENCE, "--batch=1", stderr=terminal)
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal reports its end
            while chunk := os.read(reader, 4096):
                shown += chunk
        self.assertEqual(result.returncode, 0)
        self.assertRegex(shown, rb"running the reference: \d+%")
        self.assertRegex(shown, rb"\r +\r\Z")
        self.assertNotIn("%", result.stdout)


if __name__ == "__main__":
    main()
