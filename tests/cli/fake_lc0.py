"""Stands in for `lc0 backendbench`, with rates that depend on the setting alone.

It appends its flags to $FAKE_LC0_LOG. With $FAKE_LC0_FAILING_THREADS threads it fails as lc0 does:
a message on stderr, and exit status 0.
"""

import json
import os
import sys
from pathlib import Path

# By threads and multi_stream.
RATES = {
    (1, False): 10,
    (2, False): 20,
    (2, True): 40,
    (4, True): 30,
    (4, False): 25,
    (8, True): 35,
}


def main():
    assert sys.argv[1] == "backendbench"
    flags = dict(flag.removeprefix("--").split("=", 1) for flag in sys.argv[2:])
    with Path(os.environ["FAKE_LC0_LOG"]).open("a") as log:
        print(json.dumps(flags), file=log)
    print("v9.9.9-fake built today", file=sys.stderr)
    if flags["threads"] == os.environ.get("FAKE_LC0_FAILING_THREADS"):
        print("CUDA error: out of memory", file=sys.stderr)
        return

    rate = RATES[int(flags["threads"]), "multi_stream=true" in flags.get("backend-opts", "")]
    rate += "fused_mha=false" in flags.get("backend-opts", "")
    first, last, step = (
        int(flags[f]) for f in ("start-batch-size", "max-batch-size", "batch-step")
    )
    assert 1 <= step <= 256
    print("size, mean nps, mean ms,   sdev")
    for size in range(first, last + 1, step):
        print(f"{size:4},{rate:9},{1000 * size / rate:8.4g}, 0.0001")


if __name__ == "__main__":
    main()
