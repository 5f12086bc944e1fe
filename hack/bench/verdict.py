"""From apply to verdict for a trivial `cli` eval, beside a bare Job's apply to `Complete`."""

from statistics import median

from bench.cluster import greeter, on_cluster
from bench.measure import Result

TARGETS = {1: 0.6, 32: 0.6, 1_000: 1.25, 10_000: 5}
SHELLS = """cd /tmp; seq 10000 | xargs -P8 -n1 sh -c 'echo "hello $1" > $1.txt' --"""


async def compare(arena):
    floor = median([await arena.time_bare_job() for _ in range(5)])
    for count, target in TARGETS.items():
        spec = greeter(await arena.cases(count))
        runs = [await arena.time_run(spec) for _ in range(3)]
        ours = median(run.seconds for run in runs)
        yield Result(f"Apply to verdict, trivial trials: {count:,}", ours, floor, "bare Job", at_most=target)
    yield Result("The bridge's memory in that run", runs[-1].bridge_mib, 100, "limit", "MiB", at_most=1)
    # The bare Job mostly waits, so these rows show how much of a target this machine's speed alone uses up.
    shells = await arena.time_bare_job(commands=[["sh", "-c", SHELLS]])
    yield Result("The same, beside its shells alone", ours, shells, "a Job of xargs")

    floor = await arena.time_bare_job(32, 8)
    run = await arena.time_run(greeter(await arena.cases(32), isolation="pod"))
    yield Result("32 trials with a pod each, 8 at once", run.seconds, floor, "bare Indexed Job", at_most=1.75)
    pythons = await arena.time_bare_job(32, 8, commands=[["python3", "-c", "pass"]] * 3)
    yield Result("The same, beside its containers alone", run.seconds, pythons, "three idle Pythons a pod")


def measure():
    return on_cluster(compare)
