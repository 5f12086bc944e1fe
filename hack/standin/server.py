"""The HTTP server. Each account has a port of its own, so that even a call with no key lands in the right log."""

import socket
from functools import partial

import orjson
from aiohttp import web

from standin import pipeline
from standin.account import Account
from standin.control import Control
from standin.routes import ROUTES

_LARGEST_BODY = 64 * 2**20
_BACKLOG = 2048


class Server:
    def __init__(self, host: str) -> None:
        self._host = host
        self._accounts: dict[int, Account] = {}
        app = web.Application(client_max_size=_LARGEST_BODY)
        app.router.add_post("/_control/{command}", self._control)
        for route in ROUTES:
            app.router.add_route(route.method, route.path, partial(self._serve, route))
        self._runner = web.AppRunner(app, access_log=None)

    async def start(self, account: Account, port: int) -> int:
        await self._runner.setup()
        return await self._listen(account, port)

    async def _listen(self, account: Account, port: int = 0) -> int:
        listener = socket.create_server((self._host, port))
        port = int(listener.getsockname()[1])
        self._accounts[port] = account
        await web.SockSite(self._runner, listener, backlog=_BACKLOG).start()
        return port

    def _account(self, request: web.Request) -> Account:
        if not (address := request.get_extra_info("sockname")):
            raise web.HTTPBadRequest(text="the client has gone")
        return self._accounts[address[1]]

    async def _serve(self, route: pipeline.Route, request: web.Request) -> web.StreamResponse:
        return await pipeline.serve(self._account(request), route, request)

    async def _control(self, request: web.Request) -> web.Response:
        control = Control(self._account(request), self._listen)
        try:
            command = getattr(control, request.match_info["command"])
            result = await command(**orjson.loads(await request.read() or b"{}"))
        except TimeoutError:
            raise web.HTTPRequestTimeout(text="no matching call arrived") from None
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise web.HTTPBadRequest(text=repr(error)) from error
        return web.Response(body=orjson.dumps(result), content_type="application/json")
