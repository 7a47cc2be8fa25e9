"""The package on numpy arrays, with the reference device."""

import os
import pickle
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import numpy as np

import winofuse
from harness import OTHER_WEIGHTS, TINY, DlpackOnly, NetTest, go_inputs, random_planes, reference
from testing import SOURCE, main, run, temporary_folder
from tiny_katago import tiny_katago
from tiny_lc0 import TinyLc0
from winofuse import _arrays, _native
from winofuse._options import choices

START = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"


def load(source=TINY, **options):
    return winofuse.load(source, "reference", **options)


class Calls(NetTest):
    def setUp(self):
        self.planes = random_planes(3)
        self.expected = reference()(self.planes)

    def program_outputs(self, network, inputs):
        folder = temporary_folder(self.addCleanup)
        arguments = ["run", network, "--device", "reference", "--output", folder / "out"]
        for name, array in inputs.items():
            np.save(folder / f"{name}.npy", array)
            arguments += ["--input", f"{name}={folder}/{name}.npy"]
        run(os.environ["WINOFUSE"], *arguments)
        names = winofuse.Model(network).outputs
        return {name: np.load(folder / f"out/{name}.npy") for name in names}

    def test_outputs_are_the_programs(self):
        for network in (TINY, "demo"):
            inputs = {"planes": self.planes[:1]}
            self.assert_outputs(load(network)(**inputs), self.program_outputs(network, inputs), 0)
        self.assertIs(type(self.expected["policy"]), np.ndarray)

    def test_the_board_comes_from_the_input(self):
        path = temporary_folder(self.addCleanup) / "tiny.txt"
        path.write_bytes(tiny_katago())
        net = load(path)
        self.assertEqual(net.inputs, {"planes": (22, 19, 19), "globals": (19,)})
        for board in ((9, 9), (19, 19), (5, 7), (9, 9)):
            inputs = go_inputs(2, *board)
            expected = self.program_outputs(path, inputs)
            self.assert_outputs(net(**inputs), expected, 0)
            self.assert_outputs(net(inputs["planes"], globals=inputs["globals"]), expected, 0)
            self.assert_outputs(net(*inputs.values()), expected, 0)
        self.assertEqual(load(path, board=9).inputs["planes"], (22, 9, 9))
        self.assertEqual(load(path, board=(5, 7)).model.board, (5, 7))

    def test_channels_last(self):
        inputs = go_inputs(2, 5, 7)
        expected = {
            name: values.transpose(0, 2, 3, 1) if values.ndim == 4 else values
            for name, values in load(tiny_katago())(**inputs).items()
        }
        inputs["planes"] = inputs["planes"].transpose(0, 2, 3, 1)
        self.assert_outputs(load(tiny_katago(), layout="nhwc")(**inputs), expected, 0)

    def test_any_number_of_positions(self):
        self.assert_outputs(load(max_batch=2)(self.planes), self.expected, 0)
        for rows in (0, slice(0)):
            expected = {name: values[rows] for name, values in self.expected.items()}
            self.assert_outputs(reference()(self.planes[rows]), expected, 0)

    def test_conversions(self):
        planes = self.planes
        read_only = planes.copy()
        read_only.flags.writeable = False
        arrays = {
            **{name: planes.astype(name) for name in ("f8", "f2", ">f4", "bool", "u1", "i8")},
            "Fortran order": np.asfortranarray(planes),
            "strided": np.repeat(planes, 2, axis=3)[..., ::2],
            "reversed": planes[::-1].astype(np.float64)[::-1],
            "read-only": read_only,
            "list": planes.tolist(),
            "DLPack": DlpackOnly(planes),
        }
        for input_type in ("float32", "float16", "uint8"):
            net = load(input_type=input_type)
            for name, array in arrays.items():
                with self.subTest(input_type=input_type, array=name):
                    self.assert_outputs(net(array), self.expected, 0)

    def test_chess(self):
        position = winofuse.encode_fen(START, reference().model.chess_input_format)
        self.assertEqual((len(position.moves), position.in_check), (20, False))
        self.assertEqual(position.planes[0].sum(axis=1).tolist(), [0, 8, 0, 0, 0, 0, 0, 0])
        outputs = reference()(position.planes)
        self.assert_outputs(load(input_type="packed")(position.packed), outputs, 0)

        best = max(position.moves, key=lambda move: outputs["policy"][position.moves[move]])
        printed = run(os.environ["WINOFUSE"], "chess", TINY, START, "--device", "reference")
        self.assertEqual(best, printed.split()[0])

    def test_new_weights(self):
        net = load()
        with self.assertRaises(winofuse.InvalidError):
            net.set_weights("random:8x2")
        self.assert_outputs(net(self.planes), self.expected, 0)
        net.set_weights(OTHER_WEIGHTS)
        self.assert_outputs(net(self.planes), reference(OTHER_WEIGHTS)(self.planes), 0)

    def test_a_chosen_head_stays_with_new_weights(self):
        file = TinyLc0().encode(q_head=True)
        opposite = -load(file)(self.planes)["value"]
        net = load(file, value_head="q")
        np.testing.assert_array_equal(net(self.planes)["value"], opposite)
        net.set_weights(file)
        np.testing.assert_array_equal(net(self.planes)["value"], opposite)
        for source, cause in [
            (file, "lacks 'soft'"),
            (TINY, "only an lc0"),
            (net.model, "another"),
        ]:
            with self.assertRaisesRegex(winofuse.InvalidError, cause):
                load(source, policy_head="soft")

    def test_new_weights_reach_every_board(self):
        net, new = load(tiny_katago()), load(tiny_katago(seed=1))
        net(**go_inputs(1, 5, 5))
        net.set_weights(tiny_katago(seed=1))
        for size in (5, 7, 19):
            inputs = go_inputs(1, size, size)
            self.assert_outputs(net(**inputs), new(**inputs), 0)

    def test_threads_get_their_own_answers(self):
        net = load(tiny_katago())
        inputs = [go_inputs(1 + i, 5 + i % 3, 5) for i in range(12)]
        with ThreadPoolExecutor(6) as threads:
            results = list(threads.map(lambda each: net(**each), inputs))
        for each, outputs in zip(inputs, results, strict=True):
            self.assert_outputs(outputs, load(tiny_katago())(**each), 0)

    def test_the_gil_is_released(self):
        """With no forced switches, this thread runs again only if the other gives up the GIL."""
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e4)
        net, calls, stop = reference(), [], threading.Event()

        def call():
            while not stop.is_set() and len(calls) < 1000:
                calls.append(net(self.planes))

        thread = threading.Thread(target=call)
        thread.start()
        seen = len(calls)
        stop.set()
        thread.join()
        self.assertLess(seen, 1000)

    def test_a_call_keeps_no_reference(self):
        before = sys.getrefcount(self.planes)
        outputs = reference()(self.planes)
        self.assertEqual(sys.getrefcount(self.planes), before)
        fresh = {"policy": np.empty(1)}
        self.assertEqual(sys.getrefcount(outputs["policy"]), sys.getrefcount(fresh["policy"]))


class Descriptions(NetTest):
    def test_devices(self):
        listing = run(os.environ["WINOFUSE"], "devices")
        for device in winofuse.devices():
            self.assertIn(device.id, listing)
            self.assertIn(device.name, listing)
        last = winofuse.devices()[-1]
        self.assertEqual((last.id, last.kind), ("reference", "reference"))
        self.assertEqual(winofuse.load(TINY, last).device, last)

    def test_model_and_net(self):
        model = winofuse.Model(TINY)
        self.assertEqual((model.format, model.any_board, model.board), ("lc0", False, (8, 8)))
        self.assertEqual(model.outputs, {"policy": (1858,), "value": (3,), "moves_left": (1,)})
        self.assertGreater(model.flops, model.parameters)
        net = load(model, precision="fp16")
        self.assertEqual((net.precision, net.outputs), ("fp16", model.outputs))
        self.assertIn("double precision", net.describe())
        self.assertIn(model.description, repr(net))
        self.assertIn(winofuse.__version__, run(os.environ["WINOFUSE"], "--version"))

    def test_options_are_in_the_order_of_the_headers(self):
        """Their numbers come from their places, so a new value in C must be added in its place."""
        header = (SOURCE / "include/winofuse/winofuse.h").read_text()
        for name in winofuse.Options.__annotations__:
            prefix = "INPUT" if name == "input_type" else name.upper()
            found = re.findall(rf"^    WF_{prefix}_(\w+) = (\d+)", header, re.MULTILINE)
            in_c = [(value.replace("_", "").lower(), int(number)) for value, number in found]
            self.assertEqual([(v.replace("-", ""), i) for i, v in enumerate(choices(name))], in_c)


class Refusals(NetTest):
    def test_files(self):
        folder = temporary_folder(self.addCleanup)
        with self.assertRaisesRegex(OSError, r"missing\?.*No such file") as caught:
            load(folder / os.fsdecode(b"missing\xff"))
        self.assertIsInstance(caught.exception, winofuse.FileError)
        with self.assertRaisesRegex(winofuse.InvalidError, "HTML"):
            load(b"<!DOCTYPE html><html></html>")
        with self.assertRaisesRegex(winofuse.UnsupportedError, "99") as caught:
            load(tiny_katago().replace(b"tiny\n8\n", b"tiny\n99\n"))
        copy = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((type(copy), str(copy)), (type(caught.exception), str(caught.exception)))

    def test_options(self):
        for options, kind, cause in [
            ({"device": "opencl:99"}, winofuse.Error, "opencl:99"),
            ({"device": 0}, TypeError, "such as 'cuda:0'"),
            ({"precision": "fp4"}, ValueError, "one of auto, fp32, fp16, fp8, not 'fp4'"),
            ({"presicion": "fp32"}, TypeError, "no option 'presicion'.*precision"),
            ({"max_batch": -1}, ValueError, "max_batch must be a whole number above 0"),
            ({"max_batch": 2**32 + 1}, ValueError, "max_batch is too large"),
            ({"slots": 65}, ValueError, "slots is 65"),
            ({"gemm": "cublas"}, winofuse.UnsupportedError, "no other gemm"),
            ({"sums": "fp16"}, winofuse.UnsupportedError, "fp16 sums"),
            ({"self_check": True}, ValueError, "one of on, off, fresh"),
            ({"tuning": "no such file"}, winofuse.Error, "tuning file no such file"),
            ({"board": 9}, winofuse.Error, "8x8"),
        ]:
            with self.subTest(options), self.assertRaisesRegex(kind, cause):
                winofuse.load(TINY, **{"device": "reference"} | options)

    def test_a_wrong_shape_names_the_expected_one(self):
        for shape in ((2, 112, 8, 7), (2, 8, 8, 112), (2, 7168), (1, 2, 112, 8, 8), (8,), ()):
            cause = re.escape(f"'planes' has shape {shape}; expected (N, 112, 8, 8)")
            with self.subTest(shape), self.assertRaisesRegex(ValueError, cause):
                reference()(np.zeros(shape))
        net, inputs = load(tiny_katago()), go_inputs(2, 9, 9)
        with self.assertRaisesRegex(ValueError, r"'globals' has shape \(1, 19\).* \(2, 19\)"):
            net(inputs["planes"], inputs["globals"][:1])
        with self.assertRaisesRegex(ValueError, r"expected \(N, 22, 19, 19\)"):
            net(inputs["planes"][:, 1:], inputs["globals"])
        with self.assertRaisesRegex(ValueError, "height"):
            net(inputs["planes"][:, :, :0], inputs["globals"])
        self.assertEqual(len(net(**inputs)["value"]), 2)

    def test_wrong_inputs(self):
        net, (planes, values) = load(tiny_katago()), go_inputs(1, 9, 9).values()
        for arrays, named, cause in [
            ([planes], {}, "'globals' is missing"),
            ([planes], {"global": values}, "no input 'global'"),
            ([planes, values], {"planes": planes}, "'planes' is given twice"),
            ([planes, values, values], {}, "3 inputs are too many"),
        ]:
            with self.assertRaisesRegex(TypeError, f"{cause}; this network takes planes, globals"):
                net(*arrays, **named)

    def test_values_that_would_change(self):
        for input_type, value, cause in [
            ("float32", 1e300, "holds 1e.300"),
            ("float32", 1j, "is complex128"),
            ("float32", "1", "is .U1"),
            ("float16", 70000, "holds 70000, which float16 cannot"),
            ("uint8", 0.5, "holds 0.5"),
            ("uint8", 256, "holds 256"),
            ("uint8", np.nan, "holds nan"),
        ]:
            with self.subTest(value), self.assertRaisesRegex(winofuse.InvalidError, cause):
                load(input_type=input_type)(np.full((112, 8, 8), value))
        with self.assertRaisesRegex(winofuse.InvalidError, "PACKED_PLANE"):
            load(input_type="packed")(np.zeros(112))

    def test_outputs_that_are_not_finite(self):
        planes = random_planes(3)
        expected = reference()(planes[::2])
        planes[1, 0] = np.nan
        with self.assertRaisesRegex(winofuse.NotFiniteError, r"1 of 3 positions \(1\)") as raised:
            reference()(planes)
        self.assertEqual(raised.exception.positions, [1])
        self.assert_outputs({k: y[::2] for k, y in raised.exception.outputs.items()}, expected)

    def test_an_illegal_position(self):
        with self.assertRaisesRegex(winofuse.InvalidError, "king"):
            winofuse.encode_fen("8/8/8/8/8/8/8/8 w - -")


class Rocm(NetTest):
    def test_its_devices_are_not_taken_for_cudas(self):
        class Tensor:
            is_cuda, type, index = True, "cuda", 0

            def get_device(self):
                return 0

        class Array:
            pass

        libraries = {
            "torch": SimpleNamespace(
                Tensor=Tensor, device=Tensor, version=SimpleNamespace(hip="6")
            ),
            "cupy": SimpleNamespace(ndarray=Array, cuda=mock.Mock(**{"runtime.is_hip": True})),
        }
        net = reference()
        calls = lambda: net(Tensor()), lambda: net(Array()), lambda: winofuse.load(TINY, Tensor())
        with mock.patch.dict(sys.modules, libraries):
            for call in calls:
                self.assertRaisesRegex(winofuse.UnsupportedError, "a ROCm device", call)


class Dlpack(NetTest):
    """The capsules of CUDA tensors, with numpy as the other library."""

    def test_reading(self):
        array = np.zeros((3, 4, 1), np.float16)
        versioned = (
            {"max_version": (1, 0)} if np.lib.NumpyVersion(np.__version__) >= "2.1.0" else {}
        )
        for version in ({}, versioned):
            read = _native.dlpack_read(array[1:].__dlpack__(**version))
            self.assertEqual(read, (array[1:].ctypes.data, 2, 16, [2, 4, 1], True))
            self.assertFalse(_native.dlpack_read(array.T.__dlpack__(**version))[-1])

    def test_managed_memory_goes_to_the_nets_device(self):
        array = np.zeros(3, np.float32)
        for kind, home, site in (13, "cuda:1", 1), (13, (5, 6), 0), (2, "cuda:1", 0):
            tensor = DlpackOnly(SimpleNamespace(__dlpack__=lambda **_: array.__dlpack__()))
            tensor.__dlpack_device__ = lambda kind=kind: (kind, 0)
            self.assertEqual(_arrays.locate(tensor, home)[1], f"cuda:{site}")

    def test_a_tensor_keeps_its_owner_for_as_long_as_it_lives(self):
        owner = np.arange(6, dtype=np.float32)
        before = sys.getrefcount(owner)
        producer = SimpleNamespace(
            __dlpack__=lambda **_: _native.dlpack_make(owner, owner.ctypes.data, (1, 0), (2, 3)),
            __dlpack_device__=lambda: (1, 0),
        )
        producer.__dlpack__()  # which nobody takes over
        taken = np.from_dlpack(DlpackOnly(producer))
        self.assertEqual(taken.tolist(), [[0, 1, 2], [3, 4, 5]])
        self.assertEqual(sys.getrefcount(owner), before + 1)
        del taken
        self.assertEqual(sys.getrefcount(owner), before)


if __name__ == "__main__":
    main()
