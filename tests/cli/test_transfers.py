"""`transfers` on a real device. Nothing here depends on which mode is fastest."""

import itertools
import math
from xml.etree import ElementTree

from harness import TINY, ProgramTest
from program import REFERENCE, first_opencl_device, parse_json, winofuse
from testing import main

SIZES = [4096 * 4**i for i in range(5)]


class Transfers(ProgramTest):
    def transfers(self, device, *options, fault=None):
        result = winofuse(
            "transfers", "--device", device["id"], "--largest=1", *options, fault=fault
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def test_the_answer_comes_first(self):
        """On the made-up bus, each MB up saves 0.75 ms of the 8 ms that pinning it cost."""
        text = self.transfers(first_opencl_device(), fault="bus")
        up, down, *rest = text.splitlines()
        self.assertRegex(
            up, "^Host to device, 1 MB: pinned .* 3.52 times as fast.* after 11 transfers"
        )
        self.assertRegex(
            down, r"^Device to host, 1 MB: pinned .* 1.95 times as slow as pageable\.$"
        )
        self.assertLess(len(rest), 25)
        self.assertRegex(
            text, r"64 KB +0.57 \(0.40..1.00\) +0.99 \(0.56..4.00\) +within noise +-\n"
        )

        full = self.transfers(first_opencl_device(), "--full", fault="bus")
        self.assertEqual((full.splitlines()[0], full.count(" mapped ")), (up, 2 * len(SIZES)))

        report = parse_json(self.transfers(first_opencl_device(), "--json", fault="bus"))
        self.assertEqual(
            [
                (row["within_noise"], row["repaid_after"])
                for row in report["pinned_against_pageable"]
            ],
            [(True, None)] * 3 + [(False, 11)] * 2 + [(True, None)] * 3 + [(False, None)] * 2,
        )

    def test_a_network_under_each_mode(self):
        device = first_opencl_device()
        options = (TINY, "--batch=2", "--seconds=0.005")
        report = parse_json(self.transfers(device, *options, "--json", fault="bus"))
        self.assertEqual([row["transfer"] for row in report["network_rows"]], device["transfers"])
        self.assertEqual(report["options"]["max_batch"], 2)
        for row in report["network_rows"]:
            self.assertTrue(
                0 < row["lowest_per_s"] <= row["positions_per_s"] <= row["highest_per_s"]
            )

        result = winofuse("transfers", *options, "--device", device["id"], fault="transfers")
        self.assertRegex(result.stdout, rf"\n{device['default_transfer']} +skipped: the mode fails")
        self.assertRegex(result.stdout, r"\npageable +\d+ \(\d+\.\.\d+\)\n")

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
            self.assertTrue(row["p10_us"] <= row["round_us"] <= row["p90_us"])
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

    def test_the_chart_separates_small_sizes(self):
        plot = self.folder / "transfers.svg"
        self.transfers(first_opencl_device(), "--largest=256", "--plot", plot, fault="bus")
        pageable, pinned = ElementTree.parse(plot).findall(".//{*}g[1]/{*}polyline")[:-3:-1]
        heights = [
            [float(p.split(",")[1]) for p in line.get("points").split()]
            for line in (pageable, pinned)
        ]
        self.assertGreater(heights[0][0] - heights[0][1], 40)  # pixels, from 4 KB to 16 KB
        self.assertGreater(heights[0][1] - heights[1][1], 8)  # between the modes at 16 KB

    def test_the_table_goes_on_past_a_failing_mode(self):
        device = first_opencl_device()
        usual = device["default_transfer"]
        options = ("--device", device["id"], "--largest=1", "--full")
        result = winofuse("transfers", *options, fault="transfers")
        self.assertEqual(result.returncode, 1)
        self.assertIn(f"transfer {usual} failed: byte 8 arrived wrong", result.stderr)
        self.assertRegex(result.stdout, r"(?s)Host to device\n.* 4 KB +pageable.*Device to host\n")
        self.assertRegex(result.stdout, rf"{usual} +FAILED: byte 8")
        advice = result.stdout.splitlines()[2]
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
