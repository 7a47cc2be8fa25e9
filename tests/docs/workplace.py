"""A folder like a reader's: the build, and files of the names that the docs use."""

import gzip
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from testing import SOURCE
from tiny_katago import tiny_katago
from tiny_lc0 import TinyLc0

BUILD = Path(os.environ["WINOFUSE_BUILD"])
MAIA = next(Path(os.environ["WINOFUSE_SHARED"]).glob("goldens/lc0-maia-1900/*.pb.gz"), None)


def one_convolution():
    def tensor(name, channels):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", channels, 8, 8])

    weights = numpy_helper.from_array(np.ones((4, 112, 3, 3), np.float32), "w")
    node = helper.make_node("Conv", ["planes", "w"], ["policy"], pads=[1] * 4)
    graph = helper.make_graph(
        [node], "net", [tensor("planes", 112)], [tensor("policy", 4)], [weights]
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def furnish(folder):
    """Returns the environment for commands that run there."""
    (folder / "build").symlink_to(BUILD)
    maia = MAIA.read_bytes() if MAIA else gzip.compress(TinyLc0().encode())
    (folder / "maia-1900.pb.gz").write_bytes(maia)
    (folder / "kata1.bin.gz").write_bytes(gzip.compress(tiny_katago()))
    onnx.save(one_convolution(), folder / "net.onnx")
    np.save(folder / "positions.npy", np.ones((3, 112, 8, 8), np.float32))
    np.save(folder / "planes.npy", np.ones((2, 22, 9, 9), np.float32))
    np.save(folder / "globals.npy", np.ones((2, 19), np.float32))
    shutil.copy(SOURCE / "tests/package/consumer/consumer.c", folder / "engine.c")
    path = (BUILD, Path(os.environ["WINOFUSE_CMAKE"]).parent, os.environ["PATH"])
    return {
        "HOME": str(folder),
        "PATH": os.pathsep.join(map(str, path)),
        "WINOFUSE_CACHE": str(folder / "cache"),  # a tuning must not reach other tests
    }
