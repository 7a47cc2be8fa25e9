"""`devices` and `info`, and what every command does with a bad network or device."""

import gzip
import os

from harness import START_FEN, TINY, ProgramTest, random_planes
from program import REFERENCE, winofuse
from testing import main
from tiny_lc0 import TRANSFORMER, TinyLc0


class Devices(ProgramTest):
    def test_the_reference_is_last_and_never_picked(self):
        listing = self.succeed_json("devices")
        ids = [device["id"] for device in listing["devices"]]
        self.assertEqual(ids[-1], "reference")
        self.assertEqual(listing["auto"], ids[0] if len(ids) > 1 else None)

    def test_text_names_what_json_does(self):
        listing, text = self.succeed_json("devices"), self.succeed("devices")
        for device in listing["devices"]:
            self.assertIn(f"{device['id']:11} {device['name']}\n", text)
        self.assertIn(f"auto picks {listing['auto']}" if listing["auto"] else "no device", text)

    def test_unknown_device(self):
        for device in ("tpu:0", "opencl:99", "cuda:99", "opencl:x"):
            with self.subTest(device=device):
                self.assert_refused(winofuse("info", TINY, "--plan", "--device", device), device)

    def test_no_opencl_platform(self):
        (self.folder / "vendors").mkdir()
        env = {"OCL_ICD_VENDORS": str(self.folder / "vendors"), "OCL_ICD_FILENAMES": ""}
        listing = self.succeed_json("devices", env=env)
        self.assertFalse([d for d in listing["devices"] if d["id"].startswith("opencl")])
        self.assertRegex("\n".join(listing["notes"]), "(?i)opencl.*platform")

        arguments = self.run_arguments(TINY, random_planes(1))
        self.assert_refused(winofuse(*arguments, "--device=opencl:0", env=env), "(?i)platform")
        self.assertFalse(self.output.exists())
        if listing["auto"] is None:
            self.assert_refused(winofuse(*arguments, env=env), "(?i)opencl")


class Info(ProgramTest):
    def test_a_file(self):
        network = TinyLc0()
        info = self.succeed_json("info", self.write("net", network.encode(input_format=2)))
        self.assertEqual((info["format"], info["chess_input_format"]), ("lc0", 2))
        self.assertEqual(info["inputs"], [{"name": "planes", "shape": [112, 8, 8]}])
        self.assertEqual(
            info["outputs"], [{"name": "policy", "shape": [1858]}, {"name": "value", "shape": [1]}]
        )
        arrays = [*network.weights.values(), *network.biases.values()]
        self.assertEqual(info["parameters"], sum(array.size for array in arrays))
        self.assertGreater(info["flops"], 2 * 64 * network.weights["input"].size)
        self.assertNotIn("plan", info)

    def test_the_choice_of_heads(self):
        path = self.write("heads.pb", TinyLc0().encode(q_head=True))
        self.assertIn("classical value 'q'", self.succeed("info", path, "--value-head", "q"))
        self.assert_refused(winofuse("info", path, "--policy-head=soft"), "lacks 'soft'")
        self.assert_refused(winofuse("info", "demo", "--value-head=st"), "only an lc0 file")

    def test_demo_is_a_random_network(self):
        demo, random = (
            self.succeed_json("info", "demo"),
            self.succeed_json("info", "random:64x6-se8"),
        )
        self.assertEqual(demo | {"network": "random:64x6-se8"}, random)

    def test_text(self):
        text = self.succeed("info", TINY)
        self.assertIn("input       planes (N, 112, 8, 8)\n", text)
        self.assertIn("output      value (N, 3)\n", text)
        self.assertIn(f"{self.succeed_json('info', TINY)['parameters']} parameters", text)

    def test_only_plan_opens_the_device(self):
        self.assertIn("planes", self.succeed("info", TINY, "--device=opencl:99"))
        info = self.succeed_json("info", TINY, "--plan", *REFERENCE, "--batch=5")
        self.assertEqual((info["device"]["id"], info["options"]["max_batch"]), ("reference", 5))
        self.assertIn(info["plan"], self.succeed("info", TINY, "--plan", *REFERENCE, "--batch=5"))

    def test_json_escapes_any_file_name(self):
        path = self.write(os.fsdecode('a"b\\c\td\né'.encode() + b"\xff"), TinyLc0().encode())
        self.assertEqual(
            self.succeed_json("info", path)["network"], f'{path.parent}/a"b\\c\td\né\ufffd'
        )


class BadNetworks(ProgramTest):
    def test_each_cause_is_named(self):
        good = TinyLc0().encode()
        short_tensor = TinyLc0()
        short_tensor.weights["second"] = short_tensor.weights["second"].ravel()[:-1]
        cases = [
            (b"", "empty"),
            (good[: len(good) // 2], "truncated"),
            (gzip.compress(good)[:5000], "truncated"),
            (b"<!DOCTYPE html><html></html>", "HTML"),
            (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "LFS"),
            (TinyLc0().encode(structure=TRANSFORMER), "transformer"),
            (short_tensor.encode(), "143"),
        ]
        for content, cause in cases:
            with self.subTest(cause=cause):
                self.assert_refused(winofuse("info", self.write("net.pb.gz", content)), cause)

    def test_every_command_refuses_a_missing_file(self):
        missing = self.folder / "missing.pb.gz"
        commands = [
            ("info", missing),
            ("chess", missing, START_FEN),
            ("bench", missing),
            ("check", missing),
            self.run_arguments(missing, random_planes(1)),
        ]
        for command in commands:
            with self.subTest(command=command[0]):
                self.assert_refused(winofuse(*command, "--json"), "missing.pb.gz", "No such file")
        self.assertFalse(self.output.exists())

    def test_a_folder(self):
        self.assert_refused(winofuse("info", self.folder), "directory|folder")

    def test_a_malformed_random_network(self):
        self.assert_refused(winofuse("info", "random:wide"), "wide")


if __name__ == "__main__":
    main()
