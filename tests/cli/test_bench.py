"""The form of `bench`'s results. Nothing here depends on how fast the machine is."""

from xml.etree import ElementTree

from harness import TINY, ProgramTest
from program import REFERENCE, winofuse
from testing import main
from tiny_lc0 import TinyLc0

QUICK = (*REFERENCE, "--seconds=0.001")
COLUMNS = ["batch", "positions_per_s", "latency_us", "p10_us", "p90_us", "cpu_percent"]
BATCHER_COLUMNS = [*COLUMNS, "mean_batch", "direct_percent"]
TWO_DEVICES = ("--device=reference,reference", "--seconds=0.001")


class Bench(ProgramTest):
    def test_json(self):
        result = self.succeed_json("bench", TINY, *QUICK, "--batch=3,1,2-7:2")
        self.assertEqual([row["batch"] for row in result["rows"]], [3, 1, 2, 4, 6])
        for row in result["rows"]:
            self.assertEqual(list(row), COLUMNS)
            self.assertGreater(row["cpu_percent"], 0)
            self.assertGreater(row["positions_per_s"], 0)
            self.assertTrue(0 < row["p10_us"] <= row["latency_us"] <= row["p90_us"], row)
        expected = {"max_batch": 6, "slots": 2, "input_type": "packed"}
        self.assertLessEqual(expected.items(), result["options"].items())

    def test_options_apply(self):
        options = ("--batch=2", "--slots=5", "--input-type=float16", "--wait=sleep")
        result = self.succeed_json("bench", TINY, *QUICK, *options)
        expected = {"slots": 5, "input_type": "float16", "wait": "sleep"}
        self.assertLessEqual(expected.items(), result["options"].items())

    def test_threads_go_through_a_batcher(self):
        for devices in (QUICK, TWO_DEVICES):
            result = self.succeed_json("bench", TINY, *devices, "--threads=6")
            (row,) = result["rows"]
            self.assertEqual((result["threads"], row["batch"]), (6, 3))
            self.assertEqual(list(row), BATCHER_COLUMNS)
            self.assertTrue(1 <= row["mean_batch"] <= 3, row)
            self.assertTrue(0 < row["p10_us"] <= row["latency_us"] <= row["p90_us"], row)
            self.assertGreater(row["direct_percent"], 0)

    def test_a_lone_thread_waits_for_the_deadline(self):
        options = ("--threads=1", "--batch=2", "--deadline=30000")
        heading, cells = self.succeed("bench", TINY, *QUICK, *options).splitlines()[-2:]
        row = dict(zip(heading.split(), map(float, cells.split()), strict=True))
        self.assertEqual(list(row), BATCHER_COLUMNS)
        self.assertEqual(row["mean_batch"], 1)
        self.assertGreaterEqual(row["latency_us"], 30000)

    def test_several_devices(self):
        result = self.succeed_json("bench", TINY, *TWO_DEVICES, "--batch=2")
        self.assertEqual([one["device"]["id"] for one in result["pool"]], ["reference"] * 2)
        self.assertGreater(sum(one["positions"] for one in result["pool"]), 0)
        text = self.succeed("bench", TINY, *TWO_DEVICES, "--batch=2")
        self.assertRegex(text, r"\ndevice +precision .*(\nreference +fp32 .*){2}\n\Z")

    def test_text_has_the_setup_above_the_rows(self):
        setup, table = self.succeed("bench", TINY, *QUICK, "--batch=1,2").split("\n\n")
        self.assertRegex(setup, r"(?s)device +reference.*\ndriver .*\noptions +--precision fp32")
        cells = [line.split() for line in table.splitlines()]
        self.assertEqual(cells[0], COLUMNS)
        self.assertEqual([(row[0], len(row)) for row in cells[1:]], [("1", 6), ("2", 6)])

    def test_plot(self):
        network, plot = self.write("a<&>.pb", TinyLc0().encode()), self.folder / "speed.svg"
        for sizes, count in (("2", 1), ("16,1,2", 3)):
            self.succeed("bench", network, *QUICK, "--batch", sizes, "--plot", plot)
            svg = ElementTree.parse(plot).getroot()
            self.assertIn("a<&>.pb", "".join(svg.itertext()))
            self.assertEqual(len(svg.findall(".//{*}polyline")), 2)
            self.assertEqual(len(svg.findall(".//{*}circle")), 2 * count)
            for point in svg.findall(".//{*}circle"):
                self.assertTrue(0 < float(point.get("cx")) < float(svg.get("width")))
                self.assertTrue(0 < float(point.get("cy")) < float(svg.get("height")))

    def test_a_plot_that_cannot_be_written_fails_before_the_rows(self):
        result = winofuse("bench", TINY, *QUICK, "--plot", self.folder / "missing" / "speed.svg")
        self.assert_refused(result, "cannot write .*speed.svg")

    def test_non_finite_outputs_give_no_figure_and_no_plot(self):
        options = ("--batch=2", "--json", "--plot", self.folder / "speed.svg")
        self.assert_refused(winofuse("bench", TINY, *QUICK, *options, fault="nan"), "not finite")
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_the_reference_has_no_profile(self):
        self.assert_refused(winofuse("bench", TINY, *QUICK, "--batch=1", "--profile"), "reference")


if __name__ == "__main__":
    main()
