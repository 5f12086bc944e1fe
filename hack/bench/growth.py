"""How time and memory grow with a run's trials, and how time shrinks with its shards."""

from bench.cluster import OPERATOR, greeter, memory, on_cluster, pids
from bench.measure import Result

SLOW = "sleep 0.2; echo hello > output/greeting.txt"


async def compare(arena):
    (operator,) = pids(OPERATOR)
    small = await arena.time_run(greeter(await arena.cases(5_000)))
    operator_small = memory(operator, "VmRSS")
    large = await arena.time_run(greeter(await arena.cases(50_000)))
    operator_large = memory(operator, "VmRSS")
    yield Result("50,000 trials", large.seconds, small.seconds, "5,000 trials", at_most=11)
    yield Result("The bridge's memory at 50,000", large.bridge_mib, small.bridge_mib, "at 5,000", "MiB", at_most=2)
    yield Result("The operator's memory at 50,000", operator_large, operator_small, "at 5,000", "MiB", at_most=2)
    yield Result("Writes of that run's status", large.status_writes, large.seconds, "its seconds", "", at_most=1.25)
    yield Result("Writes of its pages", large.page_writes, 50_000, "its trials", "")
    yield Result("Bytes of its pages", large.page_bytes, 50_000, "its trials", "")

    cases = await arena.cases(400)
    one, eight = [await arena.time_run(greeter(cases, SLOW, concurrency=1, shards=shards)) for shards in (1, 8)]
    yield Result("400 trials of 200 ms in 1 shard, once started", one.running, eight.running, "8 shards", at_least=6)
    yield Result("Writes of pages in that 1 shard", one.page_writes, 400, "its trials", "")


def measure():
    return on_cluster(compare)
