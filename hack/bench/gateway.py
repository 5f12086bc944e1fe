"""The gateway of a metered `evalrun run`, beside a LiteLLM proxy, both in front of one stand-in."""

import asyncio
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from bench.measure import Result
from standin.client import launch

LITELLM = Path(__file__).parents[2] / ".cache/litellm/bin/litellm"
MODEL = "gpt-5-mini"
ROUNDS = 200
CONNECTIONS = 32
LOAD_SECONDS = 3
STREAMS = 200
AGENT_SIZED_PROMPT = "word " * 16_000
# The agent hands its address and token to the benchmark, and keeps its trial alive until that hangs up.
AGENT = """
import os, socket, sys
line = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
line.sendall((os.environ["OPENAI_BASE_URL"] + " " + os.environ["OPENAI_API_KEY"]).encode())
line.recv(1)
"""


@dataclass
class Target:
    url: str
    key: str
    pid: int = 0

    async def first_byte(self, http, prompt="What is the capital of France?"):
        """Reads a whole stream, and returns the seconds until it began."""
        body = {"model": MODEL, "stream": True, "messages": [{"role": "user", "content": prompt}]}
        headers, start = {"authorization": f"Bearer {self.key}"}, time.perf_counter()
        async with http.post(f"{self.url}/chat/completions", json=body, headers=headers) as reply:
            first = await reply.content.readany()
            waited = time.perf_counter() - start
            assert b"[DONE]" in first + await reply.content.read(), first
        return waited

    @property
    def peak_mib(self):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]) / 1024


def measure():
    with launch() as server, tempfile.TemporaryDirectory() as name:
        standin, folder = server.new_account(), Path(name)
        standin.configure(record="none")
        with _metered_run(standin, folder) as ours, _litellm(standin, folder) as peer:
            yield from asyncio.run(_compare(standin, ours, peer))


async def _compare(standin, ours, peer):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        await _wait_until_up(http, peer)
        targets = Target(standin.openai_url, standin.key()), ours, peer
        rounds = [[await target.first_byte(http) for target in targets] for _ in range(ROUNDS)]
        direct, *through = (1000 * statistics.median(waits) for waits in zip(*rounds, strict=True))
        rates = [await _requests_a_second(http, target) for target in (ours, peer)]
        await _all_at_once(http, standin, ours)
    return [
        Result("Delay added to a stream's first byte", *(wait - direct for wait in through), "LiteLLM", "ms", 0.2),
        Result("Streamed requests through the gateway", *rates, "LiteLLM", "a second", at_least=5),
        Result(f"The bridge's peak memory, {STREAMS} streams at once", ours.peak_mib, 150, "limit", "MiB", at_most=1),
    ]


async def _wait_until_up(http, target):
    async with asyncio.timeout(120):
        while True:
            with suppress(aiohttp.ClientConnectorError):
                await target.first_byte(http)
                return
            await asyncio.sleep(0.2)


async def _requests_a_second(http, target):
    async def keep_asking():
        count = 0
        while time.perf_counter() - start < LOAD_SECONDS:
            await target.first_byte(http)
            count += 1
        return count

    start = time.perf_counter()
    return sum(await asyncio.gather(*(keep_asking() for _ in range(CONNECTIONS)))) / (time.perf_counter() - start)


async def _all_at_once(http, standin, target):
    standin.delay(0, between_events=0.5)
    await asyncio.gather(*(target.first_byte(http, AGENT_SIZED_PROMPT) for _ in range(STREAMS)))
    assert standin.stats().peak_concurrency >= STREAMS


@contextmanager
def _metered_run(standin, folder):
    with socket.create_server(("127.0.0.1", 0)) as door:
        door.settimeout(60)
        command = [sys.executable, "-c", AGENT, str(door.getsockname()[1])]
        spec = {
            "models": {"skill": MODEL},
            "runner": {"type": "cli", "transport": "metered", "command": command},
            "dataset": {"cases": [{"input": {"n": "1"}}]},
            "judges": [{"name": "cheap", "builtin": "cost_budget"}],
            "prices": {MODEL: {"inputPerMTok": 0.25, "outputPerMTok": 2}},
            "budget": {"runUSD": 1000},
        }
        run = {"apiVersion": "evalrun.dev/v1alpha1", "kind": "EvalRun", "metadata": {"name": "bench"}, "spec": spec}
        (folder / "run.yaml").write_text(json.dumps(run))
        env = _plain(folder) | {"OPENAI_BASE_URL": standin.openai_url, "OPENAI_API_KEY": (key := standin.key())}
        argv = [Path(sys.executable).with_name("evalrun"), "run", "run.yaml", "-o", "json"]
        with subprocess.Popen(argv, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as bridge:
            with door.accept()[0] as line:
                yield Target(*line.recv(1024).decode().split(), bridge.pid)
            assert abs(json.load(bridge.stdout)["cost"]["totalUSD"] - standin.spend(key)) < 1e-6


@contextmanager
def _litellm(standin, folder):
    upstream = {"model": f"openai/{MODEL}", "api_base": standin.openai_url, "api_key": standin.key()}
    (folder / "config.yaml").write_text(json.dumps({"model_list": [{"model_name": MODEL, "litellm_params": upstream}]}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    key = "sk-litellm-0123456789abcdef0123456789"
    env = _plain(folder) | {"LITELLM_MASTER_KEY": key, "LITELLM_LOG": "ERROR"}
    env |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
    argv = [LITELLM, *f"--config config.yaml --host 127.0.0.1 --port {port} --telemetry False".split()]
    with subprocess.Popen(argv, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as proxy:
        try:
            yield Target(f"http://127.0.0.1:{port}/v1", key)
        finally:
            proxy.kill()


def _plain(folder):
    return {"PATH": os.environ["PATH"], "HOME": str(folder)}
