"""What storing to S3 adds to a run on the cluster whose trials take 200 ms."""

import tempfile
from pathlib import Path
from statistics import median

from bench.cluster import greeter, on_cluster
from bench.measure import Result
from evalrun.kube.resources import SECRETS
from tests.s3 import Minio

TRIALS = 200


async def compare(arena):
    spec = greeter(await arena.cases(TRIALS), 'sleep 0.2; echo "hello $1" > output/greeting.txt')
    with tempfile.TemporaryDirectory() as folder, Minio(Path(folder)) as server:
        bucket = server.new_bucket()
        await arena.create(SECRETS, "s3-keys", stringData=bucket.keys)
        stored = spec | {"results": {"s3": {"url": bucket.url, "secretRef": {"name": "s3-keys"}}}}
        rounds = [[(await arena.time_run(each)).seconds for each in (stored, spec)] for _ in range(3)]
    ours, floor = map(median, zip(*rounds, strict=True))
    yield Result(f"{TRIALS} trials of 200 ms, stored to S3", ours, floor, "pages alone", at_most=1.25)


def measure():
    return on_cluster(compare)
