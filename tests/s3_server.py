"""A real S3 server for tests: MinIO, with one bucket. It listens on EVALRUN_TEST_HOST, so that pods can reach it."""

import os
import socket
import subprocess
from contextlib import contextmanager

import httpx

from tests.cluster.harness import wait_until

BUCKET = "evals"


@contextmanager
def s3_server(folder, secret_key="a-storage-key-for-tests"):
    """Yields the entries of a Secret for `results.s3`."""
    host = os.environ.get("EVALRUN_TEST_HOST", "127.0.0.1")
    with socket.create_server((host, 0)) as free:
        address = f"{host}:{free.getsockname()[1]}"
    (folder / "data" / BUCKET).mkdir(parents=True)
    settings = {"ROOT_USER": "tests", "ROOT_PASSWORD": secret_key, "UPDATE": "off", "BROWSER": "off"}
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)} | {f"MINIO_{name}": each for name, each in settings.items()}
    with subprocess.Popen(["minio", "server", "--quiet", "--address", address, folder / "data"], env=env) as server:
        try:
            wait_until(lambda: httpx.get(f"http://{address}/minio/health/cluster", trust_env=False).is_success, "MinIO")
            yield {
                "AWS_ACCESS_KEY_ID": "tests",
                "AWS_SECRET_ACCESS_KEY": secret_key,
                "AWS_ENDPOINT_URL": f"http://{address}",
            }
        finally:
            server.kill()
