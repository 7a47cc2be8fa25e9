"""`check`, with the reference standing in for a sound device and for faulty ones."""

import itertools

from harness import TINY, TOLERANCES, ProgramTest
from program import REFERENCE, parse_json, winofuse
from testing import main


def cases(report):
    return [(row["precision"], row["fusion"], row["batch"]) for row in report["rows"]]


class SoundDevice(ProgramTest):
    def test_default_cases(self):
        report = self.succeed_json("check", TINY, *REFERENCE)
        expected = itertools.product(("fp32", "fp16"), ("on", "off"), (1, 7, 32))
        self.assertEqual(cases(report), list(expected))
        self.assertEqual((report["ok"], report["positions"], report["skipped"]), (True, 8, []))
        for row in report["rows"]:
            self.assertEqual(row["errors"], {"policy": 0, "value": 0, "moves_left": 0})
            self.assertEqual(row["tolerance"], TOLERANCES[row["precision"]])

    def test_options_narrow_the_cases_and_the_network_is_demo(self):
        options = ("--precision=fp16", "--fusion=off", "--batch=2", "--positions=1")
        report = self.succeed_json("check", *REFERENCE, *options)
        self.assertEqual((report["network"], cases(report)), ("demo", [("fp16", "off", 2)]))

    def test_text(self):
        text = self.succeed("check", TINY, *REFERENCE, "--batch=3", "--input-type=uint8")
        self.assertRegex(text, r"batch +policy +value +moves_left +tolerance +result\n")
        self.assertRegex(text, r"\nfp32 +on +3( +0\.0e\+00){3} +2e-04 +ok\n")
        self.assertTrue(text.endswith("4 of 4 cases match the reference\n"))

    def test_a_report_comes_before_the_cases(self):
        arguments = ("check", TINY, *REFERENCE, "--batch=1", "--positions=1", "--report")
        text = self.succeed(*arguments)
        self.assertRegex(text, r"(?s)\Awinofuse \d.*\nDevices\n.*4 of 4 cases")
        report = self.succeed_json(*arguments)
        self.assertTrue(report["ok"] and text.startswith(report["report"]))


class FaultyDevice(ProgramTest):
    def rows(self, fault, *options):
        result = winofuse("check", TINY, *REFERENCE, "--fusion=on", "--json", *options, fault=fault)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, r"\Awinofuse: reference failed \d of \d cases.*\n\Z")
        report = parse_json(result.stdout)
        self.assertFalse(report["ok"])
        return report["rows"]

    def test_each_precision_has_its_tolerance(self):
        fp32, fp16 = self.rows("drift", "--batch=7")
        self.assertEqual((fp32["ok"], fp16["ok"]), (False, True))
        self.assertAlmostEqual(fp32["errors"]["policy"], 1e-3, places=6)
        self.assertEqual(fp32["errors"]["value"], 0)

    def test_nan_never_passes(self):
        for row in self.rows("nan", "--batch=7"):
            self.assertEqual((row["ok"], row["errors"]["policy"]), (False, None))

    def test_misplaced_positions_at_the_end_of_a_batch(self):
        rows = self.rows("swap", "--precision=fp32", "--batch=1,7,32", "--positions=2")
        self.assertEqual([row["ok"] for row in rows], [True, False, False])

    def test_one_bit_that_differs_between_runs(self):
        (row,) = self.rows("unsteady", "--precision=fp32", "--batch=7")
        self.assertLess(row["errors"]["policy"], row["tolerance"])
        self.assertEqual((row["repeatable"], row["ok"]), (False, False))

    def test_text_names_the_fault(self):
        for fault, word in (("nan", "MISMATCH"), ("unsteady", "NOT REPEATABLE")):
            result = winofuse("check", TINY, *REFERENCE, "--batch=2", fault=fault)
            self.assertEqual((result.returncode, result.stdout.count(word)), (1, 4))


if __name__ == "__main__":
    main()
