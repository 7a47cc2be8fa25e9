"""Paths and names from files stay text, wherever they are shown or used."""

import os
from xml.dom import minidom

import numpy as np

from harness import ProgramTest, random_planes
from program import REFERENCE, first_opencl_device, winofuse
from testing import main
from tiny_lc0 import TinyLc0
from tiny_onnx import IMAGE, model

# Commands for a terminal, C and printf, markup, quotes, and a mark that turns text around.
HOSTILE = "\x1b[2J\x9b\u202e\n#error %n%s <b>&'\"\\"
CONTROLS = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\udc80-\udcff]"
QUICK = ("--batch=1,2", "--seconds=0.001")


class Paths(ProgramTest):
    def test_spaces_and_other_scripts(self):
        network, planes = TinyLc0(), random_planes(2)
        for name in ["my nets (1)", "réseau=сеть 囲碁", os.fsdecode(b"latin-\xe9")]:
            for locale in ["C", "C.UTF-8"]:
                with self.subTest(name=name, locale=locale):
                    self.output = self.folder / name / locale
                    arguments = self.run_arguments(
                        self.write(f"{name}.pb", network.encode()),
                        self.save(planes).rename(self.folder / f"{name}.npy"),
                    )
                    self.succeed(*arguments, *REFERENCE, env={"LC_ALL": locale})
                    self.assert_outputs(network.forward(planes))

    def test_a_hostile_file_name(self):
        path = self.folder / f"é{HOSTILE}\udcff"
        missing = winofuse("info", path)
        self.assert_refused(missing, "é .2J +#error %n%s <b>.*cannot open")
        self.assertNotRegex(missing.stderr, CONTROLS)
        path.write_bytes(TinyLc0().encode())
        plot = self.folder / "plot.svg"
        for command in [("info",), ("bench", *QUICK, "--plot", plot)]:
            text = self.succeed(*command, path, *REFERENCE)
            self.assertRegex(text, "é .2J +#error %n%s <b>")
            self.assertNotRegex(text, CONTROLS)
        self.assertNotRegex(self.succeed("info", path, "--json"), CONTROLS)
        self.assertIn(HOSTILE, self.succeed_json("info", path)["network"])
        texts = minidom.parse(str(plot)).getElementsByTagName("text")
        self.assertIn("#error %n%s <b>&'\"\\", texts[0].firstChild.data)


class NamesInFiles(ProgramTest):
    def test_in_a_refusal(self):
        for outputs in [{"y": HOSTILE}, {"y": "é" * 24 + "x"}]:  # the second is cut within a letter
            result = winofuse("info", self.write("net.onnx", model(outputs)))
            self.assert_refused(result, "unsupported operators")
            self.assertNotRegex(result.stderr, CONTROLS)

    def test_in_plans_kernels_and_output_paths(self):
        network = self.write("net.onnx", model({f"../{HOSTILE}": "Relu"}))
        name = "__2J_______error__n_s__b_____"
        device = ("--device", first_opencl_device()["id"])
        plan = self.succeed("info", network, "--plan", "--batch=2", *device)
        self.assertIn(name, plan)
        self.assertNotRegex(plan, CONTROLS)
        planes = np.random.default_rng(1).normal(size=(2, *IMAGE)).astype(np.float32)
        self.succeed(*self.run_arguments(network, planes), *device)
        self.assert_outputs({name: np.maximum(planes, 0)})


if __name__ == "__main__":
    main()
