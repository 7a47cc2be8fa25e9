"""A Ray cluster on this machine alone, which talks to nothing but the loopback address."""

import contextlib
import logging
import os
import secrets
import site
import tempfile
from collections.abc import Iterator
from pathlib import Path

SETTINGS = {
    # Despite its name, this holds on Linux too. Without it, Ray listens on every interface, and
    # finds its own address by opening a socket to a public one. It is read when Ray is imported.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
}


@contextlib.contextmanager
def local_cluster(worker_environment: dict[str, str]) -> Iterator[str]:
    """Starts a cluster, and yields its address. Enter this before anything imports Ray."""
    home = str(Path.home())
    os.environ.update(
        SETTINGS, RAY_AUTH_TOKEN=secrets.token_hex(), PYTHONUSERBASE=site.getuserbase()
    )
    import ray

    with tempfile.TemporaryDirectory(prefix="ray-") as folder:
        # Even with the dashboard and the statistics off, Ray asks the clouds' metadata addresses
        # where it runs, unless it finds this file in the home folder.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}\n")
        os.environ["HOME"] = folder
        try:
            ray.init(
                address="local",
                _node_ip_address="127.0.0.1",
                _temp_dir=folder,
                include_dashboard=False,
                num_cpus=0,  # the actors ask for no resource, so no idle workers are needed
                num_gpus=0,
                resources={"TPU": 0},  # or it may look for those at a metadata address too
                runtime_env={"env_vars": worker_environment | {"HOME": home}},
                logging_level=logging.WARNING,
            )
            yield ray.get_runtime_context().gcs_address
        finally:
            ray.shutdown()
            os.environ["HOME"] = home
