"""`transfers` on a real device. Nothing here depends on which mode is fastest."""

import itertools
import math
from xml.etree import ElementTree

from harness import ProgramTest
from program import REFERENCE, first_opencl_device, parse_json, winofuse
from testing import main

SIZES = [4096 * 4**i for i in range(5)]


class Transfers(ProgramTest):
    def transfers(self, device, *options):
        result = winofuse("transfers", "--device", device["id"], "--largest=1", *options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def test_json_and_plot(self):
        device, plot = first_opencl_device(), self.folder / "transfers.svg"
        report = parse_json(self.transfers(device, "--json", "--plot", plot))
        modes, rows = device["transfers"], report["rows"]
        self.assertEqual(
            [(row["direction"], row["bytes"], row["transfer"]) for row in rows],
            list(itertools.product(["to_device", "to_host"], SIZES, modes)),
        )
        for row in rows:
            self.assertGreater(min(row["first_us"], row["round_us"], row["transfer_us"]), 0)
            rate = row["bytes"] / row["round_us"] / 1e3
            self.assertAlmostEqual(row["round_gb_per_s"] / rate, 1, places=3)

        def mean_us(mode):
            ranked = [row for row in rows if row["transfer"] == mode and row["bytes"] >= 256 << 10]
            logs = [math.log(row["round_us"]) for row in ranked]
            return math.exp(sum(logs) / len(logs))

        best, usual = min(modes, key=mean_us), device["default_transfer"]
        expected = best if mean_us(usual) > 1.1 * mean_us(best) else usual
        self.assertEqual(report["recommended"], expected)
        self.assertIn(expected, report["recommendation"])

        svg = ElementTree.parse(plot).getroot()
        self.assertEqual(len(svg.findall(".//{*}polyline")), 2 * len(modes))
        self.assertEqual(len(svg.findall(".//{*}circle")), len(rows))

    def test_the_table_goes_on_past_a_failing_mode(self):
        device = first_opencl_device()
        usual = device["default_transfer"]
        result = winofuse("transfers", "--device", device["id"], "--largest=1", fault="transfers")
        self.assertEqual(result.returncode, 1)
        self.assertIn(f"transfer {usual} failed: byte 8 arrived wrong", result.stderr)
        self.assertRegex(result.stdout, r"(?s)Host to device\n.* 4 KB +pageable.*Device to host\n")
        self.assertRegex(result.stdout, rf"{usual} +FAILED: byte 8")
        advice = result.stdout.splitlines()[-1]
        self.assertRegex(advice, rf"^Use --transfer .*{usual}, fails here")
        if usual != "pinned":
            self.assertRegex(result.stdout, r"pinned +skipped: cannot pin")
            self.assertRegex(advice, r"^Use --transfer pinned: .* 2.0 times at 256 KB")

    def test_refusals(self):
        self.assert_refused(winofuse("transfers", *REFERENCE), "transfers nothing")
        result = winofuse("transfers", *REFERENCE, "--plot", self.folder / "missing" / "a.svg")
        self.assert_refused(result, "cannot write")


if __name__ == "__main__":
    main()
