"""The command line. The first line of output is the address."""

import argparse
import asyncio
import contextlib
import resource
import sys

from standin.account import Account
from standin.server import Server


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="standin", description="Play every paid model provider.")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8080, help="0 picks a free one")
    parser.add_argument("--key", action="append", default=[], help="a key to accept; may be repeated")
    parser.add_argument("--management-key", action="append", default=[], help="an OpenRouter management key")
    parser.add_argument("--record", choices=["all", "summary", "none"], default="all")
    parser.add_argument("--exit-with-stdin", action="store_true", help="stop when standard input closes")
    return parser.parse_args()


async def serve(arguments: argparse.Namespace) -> None:
    account = Account()
    account.settings.record = arguments.record
    for secret in arguments.key:
        account.add_key("key", secret)
    for secret in arguments.management_key:
        account.add_key("management", secret, management=True)
    server = Server(arguments.host)
    port = await server.start(account, arguments.port)
    print(f"http://{arguments.host}:{port}", flush=True)
    stopped = asyncio.Event()
    if arguments.exit_with_stdin:
        asyncio.get_running_loop().add_reader(sys.stdin, stopped.set)
    await stopped.wait()


if __name__ == "__main__":
    # Every account keeps a listening socket, and benchmarks open hundreds of connections.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve(parse_arguments()))
