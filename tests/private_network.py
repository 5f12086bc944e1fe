"""A company's network: the stand-in behind a private certificate authority, and a proxy."""

import asyncio
import os
import ssl
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

_SELF_SIGNED = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out cert "
    "-addext subjectAltName=IP:127.0.0.1"
)


@dataclass
class PrivateNetwork:
    provider: str
    proxy: str
    certificate: Path
    tunnels: list
    """The addresses that the proxy was asked for."""


async def _pipe(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()


async def _relay(reader, writer, address):
    far_reader, far_writer = await asyncio.open_connection(*address.split(":"))
    await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))


def _address(server):
    return f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


@pytest.fixture
async def private_network(tmp_path, standin, monkeypatch):
    await asyncio.to_thread(subprocess.run, _SELF_SIGNED.split(), cwd=tmp_path, check=True)
    tunnels = []

    async def tunnel(reader, writer):
        tunnels.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await _relay(reader, writer, tunnels[-1])

    async def forward(reader, writer):
        await _relay(reader, writer, standin.url.removeprefix("http://"))

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    secure = await asyncio.start_server(forward, "127.0.0.1", ssl=tls)
    proxy = await asyncio.start_server(tunnel, "127.0.0.1")
    yield PrivateNetwork(_address(secure), f"http://{_address(proxy)}", tmp_path / "cert", tunnels)
    secure.close()
    proxy.close()
