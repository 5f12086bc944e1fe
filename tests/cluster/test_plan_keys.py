"""The life of a key, with a PlanKeeper in this process against the real API server, so that it can die at any step."""

import asyncio
import itertools
from base64 import b64decode
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from evalrun.api.charges import Charge
from evalrun.api.frozen import FrozenRun
from evalrun.api.names import RunId
from evalrun.api.reasons import Reason, RunError
from evalrun.api.spec import RunSpec
from evalrun.api.status import RunStatus
from evalrun.controller.plans.books import Books
from evalrun.controller.plans.keeper import PlanKeeper
from evalrun.controller.plans.lookup import PlanId
from evalrun.controller.settings import Settings
from evalrun.controller.waiting import Waiting
from evalrun.kube.client import Kube
from evalrun.kube.config import connect
from evalrun.kube.resources import CONFIG_MAPS, PLANS, RUNS, SECRETS
from evalrun.results.cost import KeyUsage
from evalrun.results.progress import Progress
from tests.cluster.harness import evalrun, manifest, provider_plan
from tests.openrouter.runs import GLM, SONNET, base_url, run_fields

CALLS = [(api, skip) for api in ("keys", "guardrails") for skip in range(5)]
"""Create, read back, disable, read usage and delete; create, assign, two read-backs and delete."""


class Killed(Exception):
    pass


class MortalKube(Kube):
    """Once `writes_left` have gone through, every request raises Killed."""

    writes_left = float("inf")

    async def _request(self, method, *arguments, **options):
        if self.writes_left <= 0:
            raise Killed
        self.writes_left -= method != "GET"
        return await super()._request(method, *arguments, **options)


class World:
    """A plan, and the passes that the run reconciler makes. Each pass knows only what the API server holds."""

    def __init__(self, kube, namespace, standin, http):
        self.kube, self.namespace, self.standin, self.http = kube, namespace.name, standin, http
        self.plan = PlanId(namespace.name, "plan")
        self.ahead = timedelta()
        self.keepers, self.numbers = [], itertools.count()
        self.restart()

    def now(self):
        return datetime.now(UTC) + self.ahead

    def restart(self):
        self.kube.writes_left = float("inf")
        self.keeper = PlanKeeper(self.kube, Settings(image="unused", allowed_hosts=[self.standin.url]), self.now)
        self.keepers.append(self.keeper)

    async def create(self, resource, body):
        body["metadata"]["namespace"] = self.namespace
        return await self.kube.create(resource, body)

    async def add_plan(self, **fields):
        await self.create(SECRETS, manifest("Secret", "admin", stringData={"key": self.standin.management_key()}))
        spec = {
            "baseURL": base_url(self.standin),
            "enforcement": "key-guardrail",
            "managementKeySecretRef": {"name": "admin", "key": "key"},
            "settleSeconds": 0,
            "budget": {"runUSD": 1, "judgeUSD": 0.5},
        }
        await self.create(PLANS, provider_plan("plan", **spec | fields))

    async def add_run(self, env=None, **fields):
        """It is born cancelled, so that the installed operator archives it and leaves it to this test."""
        name, spec = f"run-{next(self.numbers)}", run_fields(planRef={"name": "plan"}, **fields)
        body = await self.create(RUNS, evalrun(name, cancel=True, **spec))
        while not (await self.kube.get(RUNS, self.namespace, name)).get("status", {}).get("archived"):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        id = RunId(namespace=self.namespace, name=name, uid=body["metadata"]["uid"])
        plan, spec, _ = await self.keeper.resolve(id, RunSpec.model_validate(spec), env or {})
        return FrozenRun(id=id, spec=spec, plan=plan)

    async def _pass(self, frozen, step):
        run = await self.kube.get(RUNS, self.namespace, frozen.id.name)
        self.status = RunStatus(keys=run["status"].get("keys"))
        result = await step(run)
        if "deletionTimestamp" not in run["metadata"]:
            keys = {"keys": self.status.to_json().get("keys")}
            await self.kube.patch(RUNS, self.namespace, frozen.id.name, {"status": keys}, "status")
        return result

    async def provide(self, frozen, keeper=None):
        keeper = keeper or self.keeper
        await self._pass(frozen, lambda run: keeper.provide(run, frozen, self.status, seconds_left=600))

    async def release(self, frozen, shards=(), *, final=True):
        known = frozen if shards else None
        return await self._pass(frozen, lambda run: self.keeper.release(run, self.status, known, shards, final=final))

    async def key(self, frozen, entry="EVALRUN_SKILL_KEY"):
        return b64decode((await self.kube.get(SECRETS, self.namespace, frozen.id.child))["data"][entry]).decode()

    async def spend(self, key, model=GLM):
        body = {"model": model, "messages": [{"role": "user", "content": "Hi"}]}
        url = f"{self.standin.openrouter_url}/chat/completions"
        reply = await self.http.post(url, json=body, headers={"Authorization": f"Bearer {key}"})
        return reply.raise_for_status().json()["usage"]["cost"]

    async def live(self, frozen, spent):
        """A run's whole life, or the rest of it. `spent` holds what it spent, if it got that far."""
        while not spent:
            with suppress(Waiting):
                await self.provide(frozen)
                spent.append(await self.spend(await self.key(frozen)))
        while await self.release(frozen):
            pass

    async def ledger(self):
        return await Books(self.kube, self.now).read(self.plan)

    async def finalizers(self, frozen):
        objects = [(RUNS, frozen.id.name), (PLANS, "plan"), (SECRETS, "admin"), (CONFIG_MAPS, self.plan.ledger)]
        bodies = [await self.kube.get(resource, self.namespace, name) for resource, name in objects]
        return [bool(body and body["metadata"].get("finalizers")) for body in bodies]

    async def assert_clean(self, frozen):
        assert self.standin.openrouter_keys() == self.standin.guardrails() == []
        assert await self.kube.get(SECRETS, self.namespace, frozen.id.child) is None
        assert not any(await self.finalizers(frozen))
        spend = (await self.ledger()).spend(self.now())
        assert (spend.spent_usd, spend.reserved_usd) == (pytest.approx(self.standin.spend()), 0)


@pytest.fixture
async def world(namespace, standin):
    async with MortalKube(connect()[0]) as kube, httpx.AsyncClient() as http:
        made = World(kube, namespace, standin, http)
        yield made
        for keeper in made.keepers:
            await keeper.close()


@pytest.mark.parametrize("after_effect", [False, True])
async def test_a_kill_at_each_openrouter_call_leaves_nothing_and_books_once(world, standin, after_effect):
    await world.add_plan()
    for api, skip in CALLS:
        frozen, spent = await world.add_run(), []
        hold = standin.hold(api=api, skip=skip, after_effect=after_effect)
        life = asyncio.create_task(world.live(frozen, spent))
        await asyncio.to_thread(hold.wait)
        life.cancel()
        await asyncio.gather(life, return_exceptions=True)
        hold.release(drop=True)
        world.restart()
        await world.live(frozen, spent)
        await world.assert_clean(frozen)
        assert world.keeper.usage(world.status).agent == pytest.approx(spent[0])


async def test_a_lost_reply_to_each_openrouter_call_leaves_nothing(world, standin):
    await world.add_plan()
    for api, skip in CALLS:
        frozen = await world.add_run()
        standin.disconnect(api=api, skip=skip, times=1, after_effect=True)
        await world.live(frozen, [])
        await world.assert_clean(frozen)
    assert sum(call.status is None for call in standin.calls()) == len(CALLS)


async def test_a_kill_after_each_write_to_kubernetes_leaves_nothing_and_books_once(world):
    await world.add_plan()
    for writes in itertools.count(1):
        frozen, spent = await world.add_run(), []
        world.kube.writes_left = writes
        with suppress(Killed):
            await world.live(frozen, spent)
            break
        world.restart()
        await world.live(frozen, spent)
        await world.assert_clean(frozen)
        assert world.keeper.usage(world.status).agent == pytest.approx(spent[0])
    assert writes > 10


async def test_a_key_that_is_made_after_its_maker_died_is_still_found(world, standin):
    await world.add_plan()
    frozen, late = await world.add_run(), standin.hold(method="POST", path="/api/v1/keys")
    first = asyncio.create_task(world.provide(frozen))
    await asyncio.to_thread(late.wait)
    world.restart()
    await world.provide(frozen)
    late.release()
    with pytest.raises(RunError):
        await first
    assert len(standin.openrouter_keys()) == 2
    assert await world.release(frozen) is None
    await world.assert_clean(frozen)


async def test_twenty_runs_on_two_operators_never_reserve_more_than_the_month(world, standin):
    await world.add_plan(budget={"runUSD": 1, "monthlyUSD": 7.5})
    runs = await asyncio.gather(*(world.add_run() for _ in range(20)))
    world.restart()
    attempts = (world.provide(frozen, keeper) for frozen, keeper in zip(runs, itertools.cycle(world.keepers)))
    results = await asyncio.gather(*attempts, return_exceptions=True)
    assert sorted(result.reason if result else "" for result in results) == [""] * 7 + ["WaitingForBudget"] * 13
    assert (len(standin.openrouter_keys()), (await world.ledger()).spend(world.now()).reserved_usd) == (7, 7)
    for frozen in runs:
        assert await world.release(frozen) is None
    await world.assert_clean(runs[0])


async def test_once_keys_exist_providing_them_calls_nobody_even_after_a_restart(world, standin):
    await world.add_plan()
    frozen = await world.add_run(judges=[{"name": "good", "rubric": "Right?", "model": f"openrouter:/{SONNET}"}])
    await world.provide(frozen)
    made = len(standin.calls(api="keys") + standin.calls(api="guardrails"))
    world.restart()
    await world.provide(frozen)
    assert len(standin.calls(api="keys") + standin.calls(api="guardrails")) == made
    assert [(key.role, key.limit_usd) for key in world.status.keys] == [("skill", 1), ("judge", 0.5)]
    assert timedelta(seconds=600) < world.status.keys[0].expires_at - world.now() <= timedelta(seconds=900)
    assert all(await world.finalizers(frozen))
    await world.spend(await world.key(frozen, "EVALRUN_JUDGE_KEY"), SONNET)
    with pytest.raises(httpx.HTTPStatusError):
        await world.spend(await world.key(frozen), SONNET)
    await world.release(frozen)
    await world.assert_clean(frozen)


async def test_after_a_suspension_a_new_key_gets_what_is_left(world, standin):
    await world.add_plan(settleSeconds=20)
    standin.configure(usage_lag=15)
    frozen = await world.add_run()
    await world.provide(frozen)
    cost = await world.spend(await world.key(frozen))
    assert "counting" in (await world.release(frozen, final=False)).message
    with pytest.raises(Waiting, match="counting"):
        await world.provide(frozen)
    world.ahead = timedelta(seconds=21)
    standin.configure(clock_offset=21)
    await world.provide(frozen)
    assert [key["limit"] for key in standin.openrouter_keys()] == [pytest.approx(1 - cost)]
    assert [key.usage_usd for key in world.status.keys] == [pytest.approx(cost), None]
    await world.release(frozen)
    world.ahead *= 2
    await world.release(frozen)
    await world.assert_clean(frozen)


async def test_a_key_whose_usage_equals_the_bill_is_not_waited_for(world):
    await world.add_plan(settleSeconds=600)
    frozen, shard = await world.add_run(), Progress(state="done")
    await world.provide(frozen)
    cost = await world.spend(await world.key(frozen))
    shard.tally.agent.add(Charge(model=GLM, usd=cost, source="provider:inline"))
    assert await world.release(frozen, [shard]) is None
    await world.assert_clean(frozen)


async def test_an_outage_is_retried_until_the_key_expires_and_is_then_booked_at_its_cap(world, standin):
    await world.add_plan()
    frozen = await world.add_run()
    await world.provide(frozen)
    standin.fail(503, api="keys", retry_after=10)
    unsettled = await world.release(frozen)
    assert ("could not be revoked" in unsettled.message, unsettled.retry_after) == (True, 10)
    assert all(await world.finalizers(frozen))
    world.ahead = timedelta(seconds=901)
    assert await world.release(frozen) is None
    assert not any(await world.finalizers(frozen))
    assert list((await world.ledger()).spent_usd.values()) == [1]
    assert (world.keeper.usage(world.status), len(world.status.warnings)) == (KeyUsage(), 1)


async def test_a_rejected_management_key_ends_the_run_and_holds_nothing(world, standin):
    await world.add_plan()
    frozen = await world.add_run()
    await world.kube.patch(SECRETS, world.namespace, "admin", {"stringData": {"key": "sk-or-revoked"}})
    with pytest.raises(RunError) as refusal:
        await world.provide(frozen)
    assert refusal.value.reason == Reason.CREDENTIALS_REJECTED
    assert await world.release(frozen) is None
    await world.assert_clean(frozen)


async def test_keys_are_revoked_when_the_ledger_is_removed_by_force(world, standin):
    await world.add_plan()
    frozen = await world.add_run()
    await world.provide(frozen)
    await world.kube.patch(CONFIG_MAPS, world.namespace, world.plan.ledger, {"metadata": {"finalizers": None}})
    await world.kube.delete(CONFIG_MAPS, world.namespace, world.plan.ledger)
    assert await world.release(frozen) is None
    await world.keeper.reconcile(world.namespace, "plan")
    await world.assert_clean(frozen)


async def test_the_plan_revokes_the_keys_of_a_run_that_was_removed_by_force(world):
    await world.add_plan()
    frozen = await world.add_run()
    await world.provide(frozen)
    await world.spend(await world.key(frozen))
    await world.kube.patch(RUNS, world.namespace, frozen.id.name, {"metadata": {"finalizers": None}})
    await world.kube.delete(RUNS, world.namespace, frozen.id.name)
    await world.kube.delete(SECRETS, world.namespace, frozen.id.child)
    await world.keeper.reconcile(world.namespace, "plan")
    await world.assert_clean(frozen)


async def test_a_shared_key_gives_its_growth_only_to_a_run_with_no_better_figure(world, standin):
    key = standin.key()
    await world.create(SECRETS, manifest("Secret", "keys", stringData={"OPENROUTER_API_KEY": key}))
    await world.create(PLANS, provider_plan("plan", baseURL=base_url(standin), settleSeconds=20))
    await world.spend(key)
    frozen = await world.add_run({"OPENROUTER_API_KEY": key}, credentials={"secretRef": {"name": "keys"}})
    cost, unpriced, priced = await world.spend(key), Progress(state="done"), Progress(state="done")
    priced.tally.agent.add(Charge(model=GLM, usd=cost, source="provider:inline"))
    assert await world.release(frozen, [priced]) is None
    assert world.keeper.usage(world.status).agent is None
    unpriced.tally.agent.generations = 1
    assert await world.release(frozen, [unpriced])
    world.ahead = timedelta(seconds=21)
    assert await world.release(frozen, [unpriced]) is None
    assert world.keeper.usage(world.status) == KeyUsage(pytest.approx(cost), per_run=False)
