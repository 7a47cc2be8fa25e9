"""The package on an OpenCL device, with numpy's arrays and pyopencl's."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
from pyopencl.tools import ImmediateAllocator, MemoryPool

import winofuse
from harness import OTHER_WEIGHTS, QUICK, TINY, NetTest, random_planes, reference
from testing import main, missing, run, temporary_folder
from winofuse import _native

COMPLETE = cl.command_execution_status.COMPLETE


def common_device():
    """pyopencl's wheel has an ICD loader of its own, which may not find the same platforms."""
    theirs = {d.name.strip(): d for platform in cl.get_platforms() for d in platform.get_devices()}
    for device in winofuse.devices():
        if device.id.startswith("opencl:") and device.name in theirs:
            return device, theirs[device.name]
    return missing("OpenCL device")


class Opencl(NetTest):
    @classmethod
    def setUpClass(cls):
        cls.device, theirs = common_device()
        cls.context = cl.Context([theirs])
        cls.queue = cl.CommandQueue(cls.context)
        cls.net = winofuse.load(TINY, cls.queue, **QUICK)
        cls.planes = random_planes(10)  # more than two batches
        cls.expected = reference()(cls.planes)

    def on_device(self, array):
        return cl_array.to_device(self.queue, array)

    def assert_on_device(self, outputs, expected=None):
        for output in outputs.values():
            self.assertIsInstance(output, cl_array.Array)
        self.assert_outputs(outputs, expected or self.expected, to_host=cl_array.Array.get)

    def test_numpy_arrays(self):
        self.assert_outputs(self.net(self.planes), self.expected)

    def test_a_tuning_file_is_used_or_warned_of(self):
        path = temporary_folder(self.addCleanup) / "tuning"
        options = ("--batch=4", "--algorithm=direct", "--precision=fp32", "--seconds=0.001")
        options += ("--tuning", path)
        run(os.environ["WINOFUSE"], "tune", TINY, "--device", self.device.id, *options)
        net = winofuse.load(TINY, self.device, tuning=path, **QUICK)
        self.assertRegex(net.describe(), "^tuned: .*\nthe self-check passed")
        path.write_text(path.read_text().replace("\ndriver ", "\ndriver older "))
        with self.assertWarnsRegex(RuntimeWarning, "it is for driver 'older"):
            net = winofuse.load(TINY, self.device, tuning=path, self_check="off", **QUICK)
        self.assertIn("the self-check is off", net.describe())

    def test_the_library_reads_the_callers_buffer(self):
        planes = self.on_device(np.concatenate([self.planes[:1] + 1, self.planes]))[1:]
        with mock.patch.object(
            _native, "runner_enqueue_cl", wraps=_native.runner_enqueue_cl
        ) as spy:
            self.assert_on_device(self.net(planes))
        self.assertEqual(spy.call_args.args[0][3][0], planes.base_data.int_ptr)

    def test_outputs_are_ordinary_arrays_from_the_inputs_allocator(self):
        pool = MemoryPool(ImmediateAllocator(self.queue))
        planes = cl_array.to_device(self.queue, self.planes, allocator=pool)
        outputs = self.net(planes)
        self.assertEqual(pool.active_blocks, 1 + len(outputs))
        self.assert_on_device({name: array[::1].copy() for name, array in outputs.items()})

    def test_one_position_and_none(self):
        for rows in (3, slice(0)):
            expected = {name: values[rows] for name, values in self.expected.items()}
            self.assert_on_device(self.net(self.on_device(self.planes[rows])), expected)

    def test_conversions(self):
        arrays = {
            "float64": self.on_device(self.planes.astype(np.float64)),
            "Fortran order": self.on_device(np.asfortranarray(self.planes)),
            "strided": self.on_device(np.repeat(self.planes[::-1], 2, axis=3))[::-1, :, :, 1::2],
        }
        for name, array in arrays.items():
            with self.subTest(name):
                self.assert_on_device(self.net(array))

    def test_events_order_the_work_and_the_call_does_not_wait(self):
        unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        cases = [(0, "f4", "C"), (unordered, "f4", "C"), (unordered, "f8", "C"), (0, "f4", "F")]
        for properties, dtype, order in cases:
            queue = cl.CommandQueue(self.context, properties=properties)
            source = self.on_device(self.planes.astype(dtype, order))
            planes = self.on_device(np.zeros(source.shape, dtype, order)).with_queue(queue)
            gate = cl.UserEvent(self.context)
            filled = cl.enqueue_copy(self.queue, planes.data, source.data, wait_for=[gate])
            planes.add_event(filled)
            try:
                outputs = self.net(planes)
                for array in (planes, *outputs.values()):
                    self.assertNotEqual(array.events[-1].command_execution_status, COMPLETE)
                self.assertNotEqual(planes.events[-1], filled)
            finally:
                gate.set_status(COMPLETE)
            self.assert_on_device(outputs)

    def test_outputs_outlive_the_net_and_the_inputs(self):
        outputs = winofuse.load(TINY, self.context, **QUICK)(self.on_device(self.planes))
        gc.collect()
        self.assert_on_device(outputs)

    def test_a_net_follows_arrays_into_their_context_and_takes_new_weights_there(self):
        net = winofuse.load(TINY, self.device, **QUICK)
        self.assert_on_device(net(self.on_device(self.planes)))
        net.set_weights(OTHER_WEIGHTS)
        expected = reference(OTHER_WEIGHTS)(self.planes)
        self.assert_on_device(net(self.on_device(self.planes)), expected)
        self.assert_outputs(net(self.planes), expected)

    def test_threads_with_queues_of_their_own(self):
        def evaluate(row):
            return self.net(cl_array.to_device(cl.CommandQueue(self.context), self.planes[row]))

        with ThreadPoolExecutor(4) as threads:
            results = list(threads.map(evaluate, range(len(self.planes))))
        for row, outputs in enumerate(results):
            self.assert_on_device(outputs, {name: v[row] for name, v in self.expected.items()})

    def test_refusals_leave_the_net_usable(self):
        planes = self.on_device(self.planes)
        short = cl.Buffer(self.context, cl.mem_flags.READ_ONLY, 64)
        for array, cause in [
            (planes.reshape(10, 112, 64), r"expected \(N, 112, 8, 8\)"),
            (planes.with_queue(None), "no queue"),
            (self.on_device(self.planes.astype(np.complex64)), "complex64"),
            (cl_array.Array(self.queue, planes.shape, np.float32, data=short), "64"),
        ]:
            with self.subTest(cause), self.assertRaisesRegex(winofuse.InvalidError, cause):
                self.net(array)
        with self.assertRaisesRegex(winofuse.InvalidError, "but the net is on reference"):
            reference()(planes)
        self.assert_on_device(self.net(planes))


if __name__ == "__main__":
    main()
