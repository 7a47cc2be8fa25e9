"""Edits a copy of the headers, to see which changes count as breaking."""

import os
import shutil
import unittest

import headers
from abi import breaks
from testing import SOURCE, main, temporary_folder

STATS_END = "} wf_batcher_stats;"

BREAKING = [
    ("status.h", "WF_IO = 5", "WF_IO = 50", "enum wf_status.WF_IO was '5' and is now '50'"),
    ("chess.h", "MAX_MOVES 256", "MAX_MOVES 255", "macro WF_CHESS_MAX_MOVES was '256'"),
    ("batcher.h", "void wf_batcher_flush", "void wf_flush", "wf_batcher_flush was removed"),
    ("model.h", "size_t size, wf_model", "int size, wf_model", "function wf_model_load_memory was"),
    ("batcher.h", "uint64_t batches", "double batches", "field wf_batcher_stats.batches was"),
    ("cuda.h", "} wf_cuda_buffer;", "int more; } wf_cuda_buffer;", "has no `size`"),
    ("batcher.h", "uint64_t batches;", "uint64_t more, batches;", "within the struct's old size"),
    ("batcher.h", STATS_END, f"uint32_t more; {STATS_END}", "gained padding"),
]

COMPATIBLE = [
    ("batcher.h", STATS_END, f"uint64_t more; {STATS_END}"),
    ("model.h", "} wf_model_info;", "uint64_t more; } wf_model_info;"),
    ("status.h", "WF_OK = 0,", "WF_OK = 0, WF_MORE = 99,"),
    ("batcher.h", STATS_END, f"{STATS_END} WF_API void wf_more(int count);"),
]


class Rules(unittest.TestCase):
    def describe(self, name="status.h", before="", after=""):
        folder = temporary_folder(self.addCleanup)
        include = shutil.copytree(SOURCE / "include", folder / "include")
        header = include / "winofuse" / name
        self.assertIn(before, header.read_text())
        header.write_text(header.read_text().replace(before, after))
        return headers.describe(include, [os.environ["CC"]], folder)

    def test_changes(self):
        old = self.describe()
        for *edit, message in BREAKING:
            with self.subTest(edit):
                self.assertIn(message, "\n".join(breaks(old, self.describe(*edit))))
        for edit in COMPATIBLE:
            with self.subTest(edit):
                new = self.describe(*edit)
                self.assertEqual((list(breaks(old, new)), len(new)), ([], len(old) + 1))
        self.assertEqual(self.describe("model.h", "*path", "*file"), old)


if __name__ == "__main__":
    main()
