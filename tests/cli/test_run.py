"""`run` on the reference device, against a forward pass in numpy."""

import contextlib
import gzip
import os
import resource
import signal
import struct
import subprocess

import numpy as np

from harness import ProgramTest, random_planes
from program import PROGRAM, REFERENCE, winofuse
from testing import main
from tiny_lc0 import TinyLc0

NETWORK = TinyLc0()


def npy_with_header(dictionary):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(dictionary)) + dictionary.encode()


class RunTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.network = self.write("net.pb", NETWORK.encode())

    def arguments(self, planes):
        return (*self.run_arguments(self.network, planes), *REFERENCE)

    def evaluate(self, planes, *options):
        """Checks the outputs, and returns the JSON report."""
        report = self.succeed_json(*self.arguments(planes), *options)
        self.assert_outputs(NETWORK.forward(planes.reshape(-1, 112, 8, 8)))
        return report

    def assert_run_refused(self, planes, *causes, options=(), **keywords):
        self.assert_refused(winofuse(*self.arguments(planes), *options, **keywords), *causes)
        self.assertFalse(self.output.exists())


class Files(RunTest):
    def test_types_and_byte_orders(self):
        rng = np.random.default_rng(2)
        input_types = {"f2": "float16", "u1": "uint8", "b1": "uint8"}
        for code in ("f2", "f4", "f8", "b1", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8"):
            low = 0 if code[0] in "ub" else -3
            planes = random_planes(2) * rng.uniform(low, 4, (2, 112, 8, 8))
            for order in "<>":
                with self.subTest(type=order + code):
                    report = self.evaluate(planes.astype(order + code))
                    expected = input_types.get(code, "float32")
                    self.assertEqual(report["options"]["input_type"], expected)

    def test_fortran_order_across_batches(self):
        self.evaluate(np.asfortranarray(random_planes(5)), "--batch=2")

    def test_fortran_order_with_other_types(self):
        for code in (">f8", "<f2", "u1"):
            self.evaluate(np.asfortranarray(random_planes(3).astype(code)), "--batch=2")

    def test_one_position_without_a_batch_axis(self):
        planes = random_planes(1)[0]
        self.assertEqual(self.evaluate(planes)["positions"], 1)
        self.assertEqual(self.evaluate(np.asfortranarray(planes))["positions"], 1)

    def test_no_positions(self):
        self.succeed(*self.arguments(random_planes(0)))
        shapes = {name: array.shape for name, array in self.load_outputs().items()}
        self.assertEqual(shapes, {"policy": (0, 1858), "value": (0, 1)})

    def test_later_format_versions(self):
        planes, path = random_planes(1), self.folder / "planes.npy"
        for version in ((2, 0), (3, 0)):
            with path.open("wb") as file:
                np.lib.format.write_array(file, planes, version)
            self.succeed(*self.arguments(path))
            self.assert_outputs(NETWORK.forward(planes))

    def test_a_second_array_in_the_file_is_not_passed_over_in_silence(self):
        planes = random_planes(2)
        result = winofuse(
            *self.arguments(self.write("two.npy", self.save(planes).read_bytes() * 2))
        )
        self.assertEqual(result.returncode, 0)
        self.assertRegex(result.stderr, "warning: .*two.npy has 57472 bytes after its array")
        self.assert_outputs(NETWORK.forward(planes))

    def test_a_pipe(self):
        planes = random_planes(3)
        content = self.save(planes).read_bytes().decode(errors="surrogateescape")
        self.assert_run_refused(
            "/dev/stdin", "truncated", input=content[:-9], options=["--batch=1"]
        )
        self.succeed(*self.arguments("/dev/stdin"), input=content)
        self.assert_outputs(NETWORK.forward(planes))

    def test_wrong_shapes_name_the_expected_one(self):
        for shape in ((2, 8, 8, 112), (2, 111, 8, 8), (2, 7168), (1, 2, 112, 8, 8), (7168,), ()):
            with self.subTest(shape=shape):
                found = ", ".join(map(str, shape))
                self.assert_run_refused(np.zeros(shape), rf"\({found}\)", r"\(N, 112, 8, 8\)")

    def test_wrong_types(self):
        cases = [("c8", "<c8"), ("U1", "<U1"), ("O", r"\|O"), ("f4,f4", "records")]
        for code, cause in cases:
            with self.subTest(type=code):
                self.assert_run_refused(np.zeros((112, 8, 8), code), cause)

    def test_damaged_files(self):
        good = self.save(random_planes(2)).read_bytes()
        huge = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**62}, 112, 8, 8)}}"
        cases = [
            (b"", "empty"),
            (b"1, 2, 3\n", "not a .npy file"),
            (b"PK\x03\x04rest", "npz"),
            (gzip.compress(good), "gzipped; unpack it"),
            (good[:7], "truncated"),
            (good[:40], "truncated"),
            (good[:-1], "truncated.* 1 of its 2"),
            (good[:6] + b"\x09" + good[7:], "version 9"),
            (npy_with_header(huge), "truncated"),
            (npy_with_header("{'descr': '<f4', 'shape': (112, 8, 8)}"), "damaged"),
            (npy_with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,"), "damaged"),
            (npy_with_header("{'descr"), "damaged"),
        ]
        for content, cause in cases:
            with self.subTest(content=content[:60]):
                self.assert_run_refused(self.write("bad.npy", content), "bad.npy", cause)

    def test_missing_file_and_folder(self):
        self.assert_run_refused(self.folder / "missing.npy", "missing.npy", "No such file")
        self.assert_run_refused(self.folder, "Is a directory")

    def test_unknown_input_name(self):
        options = ["--input", "globals=other.npy"]
        self.assert_run_refused(random_planes(1), "no input 'globals'.*planes", options=options)


class Batches(RunTest):
    def test_default_is_the_smaller_of_256_and_the_count(self):
        self.assertEqual(self.evaluate(random_planes(3))["options"]["max_batch"], 3)
        self.assertEqual(self.evaluate(random_planes(257))["options"]["max_batch"], 256)

    def test_any_batch_and_slots_keep_the_order(self):
        for batch, slots in ((1, 1), (2, 3), (3, 2), (4, 5), (11, 2), (32, 2)):
            with self.subTest(batch=batch, slots=slots):
                self.evaluate(random_planes(11), "--batch", batch, "--slots", slots)


class InputTypes(RunTest):
    def test_each_type_gives_the_same_outputs(self):
        planes = random_planes(3)
        planes[:, 109] = 37
        for name in ("float32", "float16", "uint8", "packed"):
            with self.subTest(type=name):
                report = self.evaluate(planes, "--input-type", name)
                self.assertEqual(report["options"]["input_type"], name)

    def test_float16_rounds_as_numpy_does(self):
        rng = np.random.default_rng(3)
        # One scale for each position, so that large values do not hide small ones.
        scales = 2.0 ** np.array([-24, -15, -14, 0, 13])[:, None, None, None]
        planes = (rng.uniform(-4, 4, (5, 112, 8, 8)) * scales).astype(np.float32)
        planes[3, 0, 0, :3] = 1 + 2**-11, 1 + 3 * 2**-11, 2 - 2**-12
        planes[4, 0, 0, 0] = 65519
        self.succeed(*self.arguments(planes), "--input-type=float16")
        converted = self.load_outputs()
        self.succeed(*self.arguments(planes.astype(np.float16)))
        for name, array in self.load_outputs().items():
            np.testing.assert_array_equal(converted[name], array)

    def test_values_that_a_type_cannot_hold(self):
        cases = [("packed", 2), ("uint8", 0.5), ("uint8", -1), ("uint8", 256), ("float16", 70000)]
        for name, value in cases:
            with self.subTest(type=name, value=value):
                planes = random_planes(4)
                planes[3, 5, 7, 6:] = 1, value
                where = f"has {value} in plane 5 of position 3"
                options = ["--input-type", name, "--batch=1"]
                self.assert_run_refused(planes, where, name, options=options)

    def test_float64_beyond_float32(self):
        self.assert_run_refused(np.full((112, 8, 8), 1e300), r"1e\+300.*float32")


class NonFinite(RunTest):
    def test_from_finite_inputs_is_an_error(self):
        planes = random_planes(2)
        self.assert_run_refused(planes, "'policy' of position 1", "--precision fp32", fault="nan")

    def test_in_the_inputs_is_a_warning_and_spares_the_other_positions(self):
        planes = random_planes(3)
        planes[1, 0, 0, 0] = np.inf
        result = winofuse(*self.arguments(planes))
        self.assertEqual(result.returncode, 0)
        self.assertRegex(result.stderr, "warning: the inputs of 1 of")
        expected = NETWORK.forward(planes[::2])["policy"]
        np.testing.assert_allclose(self.load_outputs()["policy"][::2], expected, atol=1e-5)


class Outputs(RunTest):
    def contents(self):
        return {path.name: path.read_bytes() for path in self.output.iterdir()}

    def test_folders_are_made_and_files_named(self):
        self.output = self.folder / "a" / "b"
        text = self.succeed(*self.arguments(random_planes(2)), umask=0o027)
        policy, value = self.output / "policy.npy", self.output / "value.npy"
        self.assertEqual(text, f"{policy} (2, 1858)\n{value} (2, 1)\n")
        self.assertEqual(policy.stat().st_mode & 0o777, 0o640)

    def test_a_file_in_the_folder_s_place(self):
        self.output.write_text("mine")
        self.assert_refused(winofuse(*self.arguments(random_planes(1))), "Not a directory")
        self.assertEqual(self.output.read_text(), "mine")

    def test_a_folder_in_an_output_s_place(self):
        (self.output / "value.npy").mkdir(parents=True)
        self.assert_refused(winofuse(*self.arguments(random_planes(1))), "value.npy")
        self.assertEqual([path.name for path in self.output.iterdir()], ["value.npy"])

    def test_a_full_disk_keeps_older_outputs(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

        self.evaluate(random_planes(1))
        older = self.contents()
        result = winofuse(*self.arguments(random_planes(8)), preexec_fn=limit_file_size)
        self.assert_refused(result, "cannot write .*policy.npy")
        self.assertEqual(self.contents(), older)

    @contextlib.contextmanager
    def stalled_run(self):
        """A run that has opened its outputs, and waits for its input's last byte."""
        content = self.save(random_planes(64).astype(np.float64)).read_bytes()
        command = [PROGRAM, *map(os.fspath, self.arguments("/dev/stdin")), "--batch=1"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
            # This is more than a pipe holds, so the program is evaluating when the write returns.
            process.stdin.write(content[:-1])
            yield process

    def test_termination_keeps_older_outputs(self):
        self.evaluate(random_planes(1))
        older = self.contents()
        with self.stalled_run() as process:
            self.assertGreater(len(list(self.output.iterdir())), len(older))
            process.terminate()
            self.assertEqual(process.wait(), -signal.SIGTERM)
        self.assertEqual(self.contents(), older)

    def test_the_next_run_removes_what_a_killed_one_left(self):
        with self.stalled_run() as process:
            unfinished = set(self.output.iterdir())
            self.succeed(*self.arguments(random_planes(1)))
            self.assertLess(unfinished, set(self.output.iterdir()))  # their writer still lives
            process.kill()
        mine = self.output / "policy.npy.part-backup"
        mine.touch()
        self.succeed(*self.arguments(random_planes(1)))
        mine.unlink()
        self.assertFalse(unfinished & set(self.output.iterdir()))

    def test_no_file_takes_the_place_of_a_closed_stream(self):
        planes = random_planes(2)
        planes[1, 0] = np.nan
        self.assertIn("NaN", winofuse(*self.arguments(planes)).stderr)
        expected = self.contents()
        for closed in ([0, 2], [2], [0, 1], [1, 2], [0, 1, 2]):
            with self.subTest(closed):
                result = winofuse(
                    *self.arguments(planes), preexec_fn=lambda c=closed: list(map(os.close, c))
                )
                self.assertEqual(self.contents(), expected)
                self.assertEqual(result.returncode, 1 in closed)


if __name__ == "__main__":
    main()
