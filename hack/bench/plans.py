"""What a per-run key costs in time: a `key-guardrail` run beside the same run with no plan, from apply to verdict."""

import asyncio
import os
import secrets
import statistics
import time

from bench.measure import Result
from evalrun.kube.client import Kube
from evalrun.kube.config import connect
from evalrun.kube.resources import PLANS, RUNS, SECRETS, Resource
from standin.client import launch

NAMESPACES = Resource("v1", "Namespace")
RUNNERS = [{"type": "chat"}, {"type": "claude-code", "image": "localhost/evalrun-agent:dev"}]
ROUNDS = 5
LONGEST_SECONDS = 180


def create(kube, resource, namespace, name, **fields):
    metadata = {"name": name, "namespace": namespace}
    return kube.create(
        resource, {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata} | fields
    )


async def time_run(kube, namespace, runner, fields):
    name = f"run-{secrets.token_hex(4)}"
    spec = {
        "runner": runner,
        "dataset": {"cases": [{"input": {"country": "France"}}]},
        "execution": {"prompt": "What is the capital of {country}?"},
        "judges": [{"name": "right", "check": "return 'Paris' in outputs['conversation'], ''"}],
        "thresholds": {"right": {"minPassRate": 1}},
    }
    began = time.perf_counter()
    await create(kube, RUNS, namespace, name, spec=spec | fields)
    while "completionTime" not in (status := (await kube.get(RUNS, namespace, name)).get("status", {})):  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    taken = time.perf_counter() - began
    assert status["phase"] == "Succeeded", status["conditions"]
    await kube.delete(RUNS, namespace, name)
    return taken


async def compare(kube, namespace, standin):
    own = {"ANTHROPIC_API_KEY": standin.key(), "ANTHROPIC_BASE_URL": standin.anthropic_url}
    await create(kube, SECRETS, namespace, "keys", stringData=own)
    await create(kube, SECRETS, namespace, "admin", stringData={"key": standin.management_key()})
    plan = {
        "baseURL": standin.openrouter_url.removesuffix("/v1"),
        "enforcement": "key-guardrail",
        "managementKeySecretRef": {"name": "admin", "key": "key"},
        "settleSeconds": 0,
        "budget": {"runUSD": 5, "monthlyUSD": 100},
    }
    await create(kube, PLANS, namespace, "plan", spec=plan)
    planned = {"models": {"skill": "openrouter:/anthropic/claude-sonnet-4.6"}, "planRef": {"name": "plan"}}
    plain = {"models": {"skill": "claude-sonnet-4-6"}, "credentials": {"secretRef": {"name": "keys"}}}
    results = []
    for runner in RUNNERS:
        rounds = [[await time_run(kube, namespace, runner, each) for each in (planned, plain)] for _ in range(ROUNDS)]
        ours, reference = map(statistics.median, zip(*rounds, strict=True))
        results.append(
            Result(f"One {runner['type']} trial under key-guardrail", ours, reference, "no plan", at_most=1.5)
        )
    return results


async def on_cluster(standin):
    namespace = f"bench-{secrets.token_hex(4)}"
    async with Kube(connect()[0]) as kube:
        await create(kube, NAMESPACES, "", namespace)
        try:
            return await asyncio.wait_for(compare(kube, namespace, standin), LONGEST_SECONDS)
        finally:
            await kube.delete(NAMESPACES, "", namespace)


def measure():
    with launch(os.environ["EVALRUN_TEST_HOST"]) as standin:
        yield from asyncio.run(on_cluster(standin))
