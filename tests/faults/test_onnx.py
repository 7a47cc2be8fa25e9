"""usage: test_onnx.py PROGRAM THOROUGHNESS. Walks the loading of small ONNX models."""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "fuzz"))

from onnx_seeds import models

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "weights.bin").write_bytes(bytes(144))
    names = []
    for number, model in enumerate(models()):
        names.append(f"{number}.onnx")
        Path(folder, names[-1]).write_bytes(model.SerializeToString())
    sys.exit(subprocess.run([*sys.argv[1:3], "files", *names], cwd=folder, check=False).returncode)
