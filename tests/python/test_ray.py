"""The Ray example, on a local cluster with two of PoCL's devices."""

import os
import re
import sys
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from harness import NetTest, random_planes
from testing import SOURCE, main, missing, run, temporary_folder

EXAMPLE = SOURCE / "examples/ray"
sys.path.insert(0, str(EXAMPLE))
os.environ["POCL_DEVICES"] = "pthread pthread"
os.environ["PYTHONPATH"] += f":{Path(__file__).parent / 'loopback_only'}"

import evaluate  # noqa: E402
from local_cluster import local_cluster  # noqa: E402

WEIGHTS = np.random.default_rng(0).random((2, 3), np.float32)


def one_convolution():
    """The network with the fewest kernels, because every actor compiles it."""
    graph = helper.make_graph(
        [helper.make_node("Conv", ["planes", "weights"], ["mixed"])],
        "one convolution",
        [helper.make_tensor_value_info("planes", TensorProto.FLOAT, ["batch", 3, 4, 4])],
        [helper.make_tensor_value_info("mixed", TensorProto.FLOAT, ["batch", 2, 4, 4])],
        [numpy_helper.from_array(WEIGHTS[..., None, None], "weights")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


class Ray(NetTest):
    def setUp(self):
        if len(evaluate.pick_devices()) == 0:
            missing("OpenCL device")
        self.folder = temporary_folder(self.addCleanup)
        self.refused = self.folder / "refused"
        self.refused.touch()
        os.environ["REFUSED_SOCKETS"] = str(self.refused)
        self.inputs = {"planes": random_planes(101, (3, 4, 4)).astype(np.uint8)}
        self.expected = {"mixed": np.einsum("oi,nihw->nohw", WEIGHTS, self.inputs["planes"])}
        self.network = self.folder / "net.onnx"
        self.network.write_bytes(one_convolution())

    def tearDown(self):
        self.assertEqual(self.refused.read_text(), "")

    def run_example(self, inputs, *options):
        arguments = [self.network, "--output", self.folder / "out", *options]
        for name, array in inputs.items():
            np.save(self.folder / f"{name}.npy", array)
            arguments += ["--input", f"{name}={self.folder}/{name}.npy"]
        options = ("--precision", "fp32", "--batch", 4, "--chunk", 8)
        return run(sys.executable, EXAMPLE / "evaluate.py", *arguments, *options)

    def test_every_device_takes_a_share(self):
        printed = self.run_example(self.inputs)
        shares = dict(re.findall(r"^127.0.0.1 (\S+): ([1-9]\d*) positions$", printed, re.MULTILINE))
        self.assertEqual(list(shares), evaluate.pick_devices(), printed)
        self.assertEqual(sum(map(int, shares.values())), 101)
        outputs = {name: np.load(self.folder / f"out/{name}.npy") for name in self.expected}
        self.assert_outputs(outputs, self.expected)
        self.assertEqual(len(list(self.folder.glob("out/*"))), len(outputs))

    def test_failures_on_a_running_cluster(self):
        with local_cluster({"PYTHONPATH": f"{os.environ['PYTHONPATH']}:{EXAMPLE}"}) as address:
            import ray

            wrong = {"planes": self.inputs["planes"][:, 1:]}
            with self.assertRaisesRegex(AssertionError, r"evaluate.py: .*expected \(N, 3,"):
                self.run_example(wrong, "--address", address)
            self.assertEqual(list(self.folder.glob("out/*")), [])

            workers = evaluate.start_workers(
                one_convolution(), {"precision": "fp32", "max_batch": 4}
            )
            if len(workers) < 2:
                missing("second device")
            outputs = {name: np.zeros_like(values) for name, values in self.expected.items()}
            for rows, chunk in evaluate.evaluate(workers, self.inputs, 8):
                ray.kill(workers[0].actor)
                for name, values in chunk.items():
                    outputs[name][rows] += values
            self.assert_outputs(outputs, self.expected)
            self.assertTrue(workers[0].failed)

            with self.assertRaisesRegex(RuntimeError, "no working device"):
                next(evaluate.evaluate(workers[:1], self.inputs, 8))

    def test_inputs_of_different_lengths(self):
        with self.assertRaisesRegex(AssertionError, "the same number of positions"):
            self.run_example(self.inputs | {"globals": np.zeros((100, 19))})

    def test_a_bad_network_fails_before_a_cluster_starts(self):
        self.network.unlink()
        with self.assertRaisesRegex(AssertionError, "evaluate.py: .*No such file"):
            self.run_example(self.inputs)


if __name__ == "__main__":
    main()
