"""usage: test_cases.py DEVICE. The users' exports in the shared folder, against their outputs.

DEVICE is an id, or "opencl" for the first of those. The reference runs once, the others in both
precisions.
"""

import os
import sys
from pathlib import Path

import numpy as np

from program import ProgramCase, first_opencl_device, masked_error
from testing import SKIPPED_STATUS, main

CASES = sorted(Path(os.environ.get("WINOFUSE_SHARED", "/"), "cases").glob("onnx-*"))
TOLERANCES = {"fp32": 2e-4, "fp16": 2e-2}


class CaseTest(ProgramCase):
    def error_of(self, case, *options):
        lines = dict(line.split(" = ", 1) for line in (case / "case.txt").read_text().splitlines())
        files = {key[6:]: name for key, name in lines.items() if key.startswith("input.")}
        if len(files) == 1:
            files = {"planes": files.popitem()[1]}
        inputs = [f"--input={name}={case / file}" for name, file in files.items()]
        out = self.folder / case.name
        self.succeed("run", case / lines["net"], *inputs, "--output", out, *options)
        expected = {path.name[9:]: np.load(path) for path in case.glob("expected.*.npy")}
        self.assertEqual({path.name for path in out.iterdir()}, set(expected))
        for name, values in expected.items():
            self.assertEqual(np.load(out / name).shape, values.shape)
        return np.max([masked_error(np.load(out / name), expected[name]) for name in expected])

    def test_cases(self):
        device = first_opencl_device()["id"] if DEVICE == "opencl" else DEVICE
        for precision in ["fp32"] if device == "reference" else TOLERANCES:
            options = [] if device == "reference" else ["--precision", precision, "--gemm=native"]
            for case in CASES:
                with self.subTest(case.name, precision=precision):
                    error = self.error_of(case, "--device", device, *options)
                    print(f"{case.name} {precision}: {error:.1e}", flush=True)
                    self.assertLessEqual(error, TOLERANCES[precision])


if __name__ == "__main__":
    DEVICE = sys.argv.pop(1)
    if not CASES:
        print("skipped: there is no shared folder")
        sys.exit(SKIPPED_STATUS)
    main()
