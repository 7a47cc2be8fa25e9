"""The package declares DLPack's structs and numbers itself. This holds them to upstream's header,
which comes with Apache's tvm_ffi, by compiling the two together."""

import importlib.util
import os
import sysconfig
import unittest
from pathlib import Path

from testing import SOURCE, main, run
from winofuse import _dlpack

# Our name and upstream's, for each struct and then for each of its fields.
STRUCTS = {
    ("dl_tensor", "DLTensor"): {
        "data": "data",
        "device_type": "device.device_type",
        "device_index": "device.device_id",
        "rank": "ndim",
        "type": "dtype.code",
        "bits": "dtype.bits",
        "lanes": "dtype.lanes",
        "shape": "shape",
        "strides": "strides",
        "offset_bytes": "byte_offset",
    },
    ("dl_managed", "DLManagedTensor"): {
        "tensor": "dl_tensor",
        "owner": "manager_ctx",
        "deleter": "deleter",
    },
    ("dl_versioned", "DLManagedTensorVersioned"): {
        "major": "version.major",
        "minor": "version.minor",
        "owner": "manager_ctx",
        "deleter": "deleter",
        "flags": "flags",
        "tensor": "dl_tensor",
    },
}


def compile_equalities(pairs):
    """Fails unless each pair of C expressions is equal."""
    upstream = Path(importlib.util.find_spec("tvm_ffi").origin).with_name("include")
    folders = upstream, SOURCE / "include", SOURCE / "python/native", sysconfig.get_path("include")
    lines = ['#include "dlpack.c"', "#include <dlpack/dlpack.h>", "#include <stddef.h>"]
    lines += [f'_Static_assert({a} == {b}, "{a} is not {b}");' for a, b in pairs]
    flags = ["-std=c11", "-fsyntax-only", *(f"-I{folder}" for folder in folders)]
    run(os.environ["CC"], *flags, "-xc", "-", input="\n".join(lines))


class Declarations(unittest.TestCase):
    def test_layouts(self):
        pairs = [
            (f"sizeof(*((dl_tensor *)0)->{array})", f"sizeof(*((DLTensor *)0)->{array})")
            for array in ("shape", "strides")
        ]
        for structs, fields in STRUCTS.items():
            pairs += [[f"{of}({struct})" for struct in structs] for of in ("sizeof", "_Alignof")]
            for names in fields.items():
                for form in "offsetof({}, {})", "sizeof((({} *)0)->{})":
                    pairs.append(list(map(form.format, structs, names)))
        compile_equalities(pairs)

    def test_numbers(self):
        types = {"uint": "kDLUInt"}
        compile_equalities(
            [
                (1, "DLPACK_MAJOR_VERSION"),
                ("TYPE_FLOAT", "kDLFloat"),
                (_dlpack._CPU, "kDLCPU"),
                (_dlpack._CUDA, "kDLCUDA"),
                (_dlpack._CUDA_PINNED, "kDLCUDAHost"),
                (_dlpack._CUDA_MANAGED, "kDLCUDAManaged"),
                *((code, types.get(n, f"kDL{n.title()}")) for code, n in _dlpack._TYPES.items()),
            ]
        )

    def test_a_difference_is_noticed(self):
        with self.assertRaisesRegex(AssertionError, "TYPE_FLOAT is not kDLInt"):
            compile_equalities([("TYPE_FLOAT", "kDLInt")])


if __name__ == "__main__":
    main()
