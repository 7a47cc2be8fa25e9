"""`run` holds a few batches at a time, however large its files are."""

import resource

import numpy as np

from harness import ProgramTest
from program import REFERENCE
from testing import main
from tiny_onnx import IMAGE, model

MEMORY_BYTES = 32 << 20


def limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))  # each thread's counts as data


class Streaming(ProgramTest):
    def test_files_larger_than_the_memory_allowed(self):
        count = 3 * MEMORY_BYTES // (4 * int(np.prod(IMAGE)))
        network = self.write("net.onnx", model({"y": "Relu"}))
        for fortran_order in (False, True):
            with self.subTest(fortran_order=fortran_order):
                path = self.folder / "planes.npy"
                planes = np.lib.format.open_memmap(
                    path, "w+", np.float32, (count, *IMAGE), fortran_order
                )
                planes[:, 0, 1, 2] = np.arange(count)
                planes.flush()
                arguments = self.run_arguments(network, path)
                self.succeed(*arguments, *REFERENCE, preexec_fn=limit_memory)
                outputs = np.load(self.output / "y.npy", mmap_mode="r")
                self.assertEqual(outputs.shape, planes.shape)
                np.testing.assert_array_equal(outputs[:, 0, 1, 2], np.arange(count))


if __name__ == "__main__":
    main()
