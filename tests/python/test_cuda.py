"""The package on CUDA tensors. It needs an NVIDIA GPU, and skips the libraries that are missing."""

import functools
import gc
import importlib
import os
import unittest
from unittest import mock

import numpy as np

import winofuse
from harness import (
    OTHER_WEIGHTS,
    QUICK,
    TINY,
    DlpackOnly,
    NetTest,
    go_inputs,
    random_planes,
    reference,
)
from testing import main
from tiny_katago import tiny_katago
from winofuse import _native

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

DELAY_CYCLES = 400_000_000  # long enough for a call that ignores the stream to run first


def library(name):
    if not any(device.id == "cuda:0" for device in winofuse.devices()):
        raise unittest.SkipTest("there is no CUDA device")
    try:
        return importlib.import_module(name)
    except ImportError:
        raise unittest.SkipTest(f"{name} is not installed") from None


@functools.cache
def cuda_net():
    return winofuse.load(TINY, "cuda:0", **QUICK)


class Common:
    """A subclass gives `to_device` and `to_host` for its library."""

    planes = random_planes(10)  # more than two batches

    def check(self, outputs, expected=None):
        for output in outputs.values():
            self.assertEqual(tuple(output.__dlpack_device__()), (2, 0))
        self.assert_outputs(outputs, expected or reference()(self.planes), to_host=self.to_host)

    def test_any_number_of_positions(self):
        for planes in (self.planes, self.planes[3], self.planes[:0]):
            self.check(cuda_net()(self.to_device(planes)), reference()(planes))

    def test_a_wrong_shape_names_the_expected_one(self):
        with self.assertRaisesRegex(ValueError, r"\(2, 112, 8\); expected \(N, 112, 8, 8\)"):
            cuda_net()(self.to_device(self.planes[:2, :, 0].copy()))

    def test_another_device_is_refused(self):
        with self.assertRaisesRegex(ValueError, "on cuda:0, but the net is on reference"):
            reference()(self.to_device(self.planes))

    def assert_not_copied(self, planes, address):
        real = _native.runner_enqueue_cuda
        with mock.patch.object(_native, "runner_enqueue_cuda", wraps=real) as spy:
            outputs = cuda_net()(planes)
        self.assertEqual(spy.call_args.args[0][3][0], address)
        self.check(outputs)


class Torch(Common, NetTest):
    @classmethod
    def setUpClass(cls):
        cls.torch = library("torch")

    def to_device(self, array):
        return self.torch.from_numpy(array).cuda()

    def to_host(self, tensor):
        self.assertIsInstance(tensor, self.torch.Tensor)
        return tensor.cpu().numpy()

    def test_no_copy(self):
        planes = self.to_device(np.concatenate([self.planes[:1], self.planes]))[1:]
        self.assert_not_copied(planes, planes.data_ptr())

    def test_conversions(self):
        planes = self.to_device(self.planes)
        last = planes.contiguous(memory_format=self.torch.channels_last)
        for tensor in (planes.double(), planes.bfloat16(), planes.bool(), last, last.half()):
            self.check(cuda_net()(tensor))
        self.check(cuda_net()(planes.requires_grad_()))
        self.assert_outputs(
            cuda_net()(self.torch.from_numpy(self.planes)), reference()(self.planes)
        )

    def test_work_follows_the_current_stream_and_the_call_does_not_wait(self):
        source = self.to_device(self.planes)
        planes, stream = self.torch.zeros_like(source), self.torch.cuda.Stream()
        with self.torch.cuda.stream(stream):
            cuda_net()(planes)
            self.torch.cuda.synchronize()
            self.torch.cuda._sleep(DELAY_CYCLES)
            planes.copy_(source)
            outputs = cuda_net()(planes)
            self.assertFalse(stream.query())
            planes.zero_()
            self.check(outputs)

    def test_a_call_can_be_captured_in_a_graph(self):
        planes, graph = self.to_device(self.planes * 0), self.torch.cuda.CUDAGraph()
        cuda_net()(planes)
        with self.torch.cuda.graph(graph):
            outputs = cuda_net()(planes)
        planes.copy_(self.to_device(self.planes))
        graph.replay()
        self.check(outputs)

    def test_new_weights(self):
        net = winofuse.load(TINY, self.torch.device("cuda"), input_type="float16", **QUICK)
        planes = self.to_device(self.planes).half()
        before = net(planes)
        net.set_weights(OTHER_WEIGHTS)
        self.check(net(planes), reference(OTHER_WEIGHTS)(self.planes))
        self.check(before)

    def test_several_inputs_on_a_board_that_is_new(self):
        net, inputs = winofuse.load(tiny_katago(), **QUICK), go_inputs(5, 7, 9)
        tensors = {name: self.to_device(array) for name, array in inputs.items()}
        self.check(net(**tensors), reference(tiny_katago())(**inputs))
        with self.assertRaisesRegex(ValueError, "arrays of one library"):
            net(tensors["planes"], inputs["globals"])


class Cupy(Common, NetTest):
    @classmethod
    def setUpClass(cls):
        cls.cupy = library("cupy")

    def to_device(self, array):
        return self.cupy.asarray(array)

    def to_host(self, array):
        self.assertIsInstance(array, self.cupy.ndarray)
        return array.get()

    def test_no_copy(self):
        planes = self.to_device(np.concatenate([self.planes[:1], self.planes]))[1:]
        self.assert_not_copied(planes, planes.data.ptr)

    def test_conversions(self):
        for array in (self.planes.astype(np.float64), np.asfortranarray(self.planes)):
            self.check(cuda_net()(self.to_device(array)))

    def test_work_follows_the_current_stream_and_the_call_does_not_wait(self):
        source, planes = self.to_device(self.planes), self.to_device(self.planes * 0)
        with self.cupy.cuda.Stream(non_blocking=True) as stream:
            cuda_net()(planes)
            self.cupy.cuda.Device().synchronize()
            copy_late(self.cupy, source, planes)
            outputs = cuda_net()(planes)
            self.assertFalse(stream.done)
            self.check(outputs)


def copy_late(cupy, source, target):
    wait = f"for (long long end = clock64() + {DELAY_CYCLES}; clock64() < end;) {{}}"
    cupy.RawKernel(f'extern "C" __global__ void spin() {{ {wait} }}', "spin")((1,), (1,), ())
    target.data.copy_from_device_async(source.data, source.nbytes)


class Dlpack(Common, NetTest):
    @classmethod
    def setUpClass(cls):
        cls.cupy = library("cupy")

    def to_device(self, array):
        return DlpackOnly(self.cupy.asarray(array))

    def to_host(self, tensor):
        return self.cupy.from_dlpack(tensor).get()

    def test_no_copy(self):
        planes = self.cupy.asarray(np.concatenate([self.planes[:1], self.planes]))[1:]
        self.assert_not_copied(DlpackOnly(planes), planes.data.ptr)

    def test_the_producers_stream_is_waited_for(self):
        source, planes = self.cupy.asarray(self.planes), self.cupy.asarray(self.planes * 0)
        cuda_net()(DlpackOnly(planes))
        with self.cupy.cuda.Stream(non_blocking=True):
            copy_late(self.cupy, source, planes)
            self.check(cuda_net()(DlpackOnly(planes)))

    def test_outputs_live_as_long_as_their_consumer(self):
        torch = library("torch")
        outputs = cuda_net()(self.to_device(self.planes))
        outputs = {name: torch.from_dlpack(tensor) for name, tensor in outputs.items()}
        gc.collect()
        cuda_net()(self.to_device(self.planes * 0))
        self.check(outputs)

    def test_what_cannot_be_converted_is_refused(self):
        with self.assertRaisesRegex(ValueError, "is float64, and cannot be taken as float32"):
            cuda_net()(self.to_device(self.planes.astype(np.float64)))
        with self.assertRaisesRegex(ValueError, "C order"):
            cuda_net()(self.to_device(np.asfortranarray(self.planes)))


class Jax(Common, NetTest):
    @classmethod
    def setUpClass(cls):
        cls.jax = library("jax")

    def to_device(self, array):
        return self.jax.device_put(array)

    def to_host(self, array):
        self.assertIsInstance(array, self.jax.Array)
        return np.asarray(array)

    def test_no_copy(self):
        planes = self.to_device(self.planes)
        self.assert_not_copied(planes, planes.unsafe_buffer_pointer())

    def test_conversion(self):
        self.check(cuda_net()(self.to_device(self.planes.astype(np.float16))))


if __name__ == "__main__":
    main()
