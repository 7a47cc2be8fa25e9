"""`tune`, with no time to try anything, so that no test depends on which plan is faster."""

from pathlib import Path

from harness import TINY, ProgramTest
from program import REFERENCE, first_opencl_device, winofuse
from testing import main


class Tune(ProgramTest):
    def setUp(self):
        super().setUp()
        self.net = (TINY, "--device", first_opencl_device()["id"], "--batch=4")
        self.tune = ("tune", *self.net, "--seconds=0.001")
        self.env = {"WINOFUSE_CACHE": str(self.folder / "cache")}

    def plan(self, *options):
        return winofuse("info", *self.net, "--plan", *options, env=self.env)

    def test_the_program_finds_its_own_tuning(self):
        report = self.succeed_json(*self.tune, env=self.env)
        self.assertEqual([trial["result"] for trial in report["trials"]], ["start"])
        self.assertEqual((report["settings"], report["finished"]), ("", False))
        self.assertGreater(report["untuned_positions_per_s"], 0)
        path = Path(report["file"])
        self.assertEqual(path.parent, self.folder / "cache")

        path.write_text(path.read_text().replace("\nsettings", "\nsettings gemm=native"))
        self.assertIn("tuned: gemm=native\nthe self-check passed", self.plan().stdout)
        self.assertNotIn("tuned:", self.plan("--tuning=off").stdout)
        self.assertIn("(cached)", self.plan().stdout)
        self.assertNotIn("(cached)", self.plan("--self-check=fresh").stdout)

        result = self.plan("--tuning", path, "--batch=8")
        self.assertEqual(result.returncode, 0)
        self.assertRegex(result.stderr, "warning: .* is for batches '3 to 4', not '5 to 8'")

    def test_what_a_killed_writer_left_is_removed(self):
        (self.folder / "cache").mkdir()
        left = [self.write(f"{name}.part-winofuse-a1B2c3", b"") for name in ("x", "cache/y.wfk")]
        self.succeed(*self.tune, "--tuning", self.folder / "tuning.txt", env=self.env)
        self.assertEqual([path for path in left if path.exists()], [])

    def test_text(self):
        text = self.succeed(*self.tune, "--from=gemm=cublas", "--tuning=off", env=self.env)
        self.assertRegex(text, r"start +\(the defaults\)\n.*rejected +gemm=cublas\n +gemm cublas")
        self.assertRegex(text, r"\nkept +\(the defaults\)\nsearch +out of time.*\nfile +none\n")

    def test_refusals(self):
        network = self.write("net.pb", b"weights")
        for options, cause in [
            (("--tuning", network), "no tuning file.*left as it is"),
            (("--tuning", self.folder / "none" / "t"), "cannot write tuning file"),
            (("--from", "speed=high"), "no setting 'speed'"),
            (REFERENCE, "nothing to tune"),
        ]:
            self.assert_refused(winofuse(*self.tune, *options, env=self.env), cause)
        self.assertEqual(network.read_bytes(), b"weights")
        self.assert_refused(winofuse(*self.tune, env={"WINOFUSE_CACHE": "off"}), "--tuning")
        self.assert_refused(self.plan("--tuning", self.folder / "none"), "No such file")


if __name__ == "__main__":
    main()
