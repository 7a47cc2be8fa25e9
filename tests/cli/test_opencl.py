"""Each command on a real device. Compiling is slow, so these share one network and batch size."""

import os
from unittest import mock

from harness import START_FEN, TOLERANCES, ProgramTest, random_planes
from program import first_opencl_device, parse_json, winofuse
from testing import main
from tiny_lc0 import TinyLc0

NETWORK = TinyLc0()


class OpenCl(ProgramTest):
    @classmethod
    def setUpClass(cls):
        cls.device = first_opencl_device()

    def setUp(self):
        super().setUp()
        self.network = self.write("net.pb", NETWORK.encode())

    def on_device(self, *arguments):
        """Drivers write to stderr as they please, so that is not checked here."""
        common = ("--device", self.device["id"], "--batch=3", "--input-type=packed")
        result = winofuse(*arguments, *common)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def report(self, *arguments):
        return parse_json(self.on_device(*arguments, "--json"))

    def test_chess(self):
        expected = self.succeed_json("chess", self.network, START_FEN, "--device=reference")
        got = self.report("chess", self.network, START_FEN)
        self.assertAlmostEqual(got["value"], expected["value"], delta=TOLERANCES["fp16"])

    def test_check(self):
        report = self.report("check", self.network, "--fusion=on")
        fp32, fp16 = (row["errors"]["policy"] for row in report["rows"])
        self.assertTrue(0 < fp32 < fp16 <= TOLERANCES["fp16"], report["rows"])

    def test_a_report_has_the_timings_and_a_benchmark(self):
        options = ("--report", "--fusion=on", "--precision=fp32", "--gemm=native")
        cache = f"{self.network}.cache"
        with mock.patch.dict(os.environ, WINOFUSE_UNKNOWN_DEVICE="1", WINOFUSE_CACHE=cache):
            text = self.report("check", self.network, *options)["report"]
        self.assertRegex(text, r"\nSpeed of .*\n  timing: the defaults: \d+ positions/s\n")
        self.assertRegex(text, r"\n  timing: chose .*\n  in fp32, [1-9]\d* positions/s at batch")

    def test_fusion_shortens_the_plan(self):
        # Unfused, auto would take CLBlast, which is slow to compile and has tests of its own.
        plan = ("info", self.network, "--plan", "--algorithm=winograd", "--gemm=native")
        on, off = (self.report(*plan, "--fusion", fusion) for fusion in ("on", "off"))
        self.assertLess(on["plan"].count("\n"), off["plan"].count("\n"))

    def test_profile(self):
        arguments = ("bench", self.network, "--seconds=0.001", "--profile")
        report = self.report(*arguments)
        (row,) = report["rows"]
        names = [one["name"] for one in row["passes"]]
        self.assertEqual(len(names), len(set(names)))
        self.assertAlmostEqual(sum(one["time_percent"] for one in row["passes"]), 100, places=3)
        for one in row["passes"]:
            for rate, percent in (("gb_per_s", "bandwidth"), ("tflop_per_s", "compute")):
                share = one[rate] / report["ceilings"][rate]
                self.assertAlmostEqual(one[f"{percent}_percent"], 100 * share, places=3)

        table = self.on_device(*arguments).split("Passes at batch 3\n")[1].splitlines()
        self.assertEqual([line.rsplit(maxsplit=7)[0] for line in table], ["pass", *names, "total"])
        self.assertEqual(int(table[-1].split()[1]), sum(one["count"] for one in row["passes"]))

    def test_every_transfer_mode_gives_the_same_outputs(self):
        planes = random_planes(7)
        for mode in self.device["transfers"]:
            with self.subTest(mode=mode):
                report = self.report(*self.run_arguments(self.network, planes), "--transfer", mode)
                self.assertEqual(report["device"], self.device)
                self.assertEqual(report["options"]["transfer"], mode)
                tolerance = TOLERANCES[report["options"]["precision"]]
                self.assert_outputs(NETWORK.forward(planes), tolerance)

    def test_a_device_shares_a_file_with_the_reference(self):
        planes = random_planes(200)
        devices = [self.device["id"], "reference"]
        arguments = self.run_arguments(self.network, planes)
        options = ("--device", ",".join(devices), "--batch=3", "--input-type=packed", "--json")
        pool = parse_json(winofuse(*arguments, *options).stdout)["pool"]
        self.assertEqual([one["device"]["id"] for one in pool], devices)
        self.assertEqual(sum(one["positions"] for one in pool), len(planes))
        self.assert_outputs(NETWORK.forward(planes), TOLERANCES[pool[0]["precision"]])

    def test_all_leaves_out_the_reference(self):
        arguments = self.run_arguments(self.network, random_planes(3))
        result = winofuse(*arguments, "--device=all", "--input-type=packed", "--json")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertNotIn('"reference"', result.stdout)

    def test_memory_is_known_before_compiling(self):
        planned, taken = (self.report("info", self.network, how) for how in ("--memory", "--plan"))
        self.assertNotIn("plan", planned)
        self.assertEqual(planned["memory"], taken["memory"])
        self.assertGreater(planned["memory"]["device_bytes"], planned["memory"]["weight_bytes"])
        self.assertRegex(self.on_device("info", self.network, "--memory"), r"\nmemory +[\d.]+ MB")

    def test_an_option_that_the_device_cannot_honour(self):
        for command in (("info", "--plan"), ("check",)):
            result = winofuse(
                *command, self.network, "--device", self.device["id"], "--gemm=cublas"
            )
            self.assert_refused(result, "(?i)cublas")

    def test_fp16_sums_need_matrix_instructions(self):
        options = ("--device", self.device["id"], "--sums=fp16", "--matrix=off")
        self.assert_refused(winofuse("bench", self.network, *options), "sums fp16 needs")


if __name__ == "__main__":
    main()
