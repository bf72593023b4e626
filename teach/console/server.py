"""The console's one port: who gets in, and what is served.

Left alone, viser lets in any page, offers a public tunnel and moves on to the next port when one is
taken. So it is handed a socket that is already bound, and sees only connections that have passed here.
"""

import io
import logging
import re
import secrets
import socket
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout
from http import HTTPStatus
from importlib.resources import files
from typing import Any, NamedTuple
from unittest.mock import patch

import viser
from websockets.asyncio.server import ServerConnection, serve
from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from hilctl.errors import ConfigError

Handler = Callable[[ServerConnection], Awaitable[None]]

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?")  # any port, for the near end of `ssh -L`
_REFUSAL = "Open the link that `hilctl up` printed. It changes each time the console starts.\n"
_OWN_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_VIEW_POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'self'"
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


class File(NamedTuple):
    body: bytes
    type: str
    policy: str


class _Unshared(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """No tunnel, whatever a page asks for."""


class HttpServer:
    """Serves the page at `link`, its socket at `panel`, and viser's page and socket at `view`."""

    def __init__(self, port: int) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise ConfigError(
                f"the console cannot use port {port}: {error.strerror}; set another console.port, or 0"
            ) from None
        self._secret = secrets.token_urlsafe(24)
        self._files = _files()
        self._panel: Handler | None = None
        self.link = f"http://127.0.0.1:{self._socket.getsockname()[1]}/{self._secret}/"
        with patch("websockets.asyncio.server.serve", self._serve), redirect_stdout(io.StringIO()):
            self.viser: viser.ViserServer = _Unshared("127.0.0.1", 0, verbose=False)

    def open(self, panel: Handler) -> None:
        """Start letting in. `panel` talks to one page for as long as that is open."""
        self._panel = panel

    def close(self) -> None:
        with redirect_stdout(io.StringIO()):
            self.viser.stop()

    def _serve(self, view: Handler, _host: str, _port: int, **options: Any) -> serve:
        async def talk(connection: ServerConnection) -> None:
            assert connection.request and self._panel
            await (self._panel if self._place(connection.request) == "panel" else view)(connection)

        quiet = logging.getLogger(__name__)
        quiet.addFilter(lambda record: record.msg != "opening handshake failed")  # a browser's spare socket
        options |= {"process_request": self._admit, "max_size": 1 << 16, "close_timeout": 0.5}
        return serve(talk, sock=self._socket, logger=quiet, **options)

    def _place(self, request: Request) -> str | None:
        """What follows the secret in the path; None without the secret."""
        secret, slash, place = request.path.partition("?")[0].removeprefix("/").partition("/")
        given = secret.encode(errors="replace")
        return place if secrets.compare_digest(given, self._secret.encode()) and slash else None

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        place = self._place(request)
        host, origin = (", ".join(request.headers.get_all(name)) for name in ("Host", "Origin"))
        is_socket = place in ("panel", "view")
        # A browser names the origin of every socket, but not of a link that is opened.
        own_origin = origin == f"http://{host}" or not (origin or is_socket)
        if place is None or not (self._panel and own_origin and _LOOPBACK.fullmatch(host)):
            return connection.respond(HTTPStatus.FORBIDDEN, _REFUSAL)
        if is_socket:
            return None
        if (file := self._files.get(place)) is None:
            return connection.respond(HTTPStatus.NOT_FOUND, _REFUSAL)
        headers = {
            "Content-Type": f"{file.type}; charset=utf-8",
            "Content-Length": str(len(file.body)),
            "Content-Security-Policy": file.policy,
            "Referrer-Policy": "no-referrer",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
            "Connection": "close",
        }
        return Response(HTTPStatus.OK, "OK", Headers(headers), file.body)


def _files() -> dict[str, File]:
    found = {
        file.name.removesuffix("index.html"): File(file.read_bytes(), _TYPES[suffix], _OWN_POLICY)
        for file in files(__package__).joinpath("page").iterdir()
        if (suffix := file.name.rpartition(".")[2]) in _TYPES
    }
    view = files("viser").joinpath("client/build/index.html").read_bytes()
    before, body, after = view.rpartition(b"<body>")
    styled = (
        before
        + body
        + b'<link rel="stylesheet" href="../view.css"><script src="../view.js"></script>'
        + after
    )
    return found | {"view/": File(styled, _TYPES["html"], _VIEW_POLICY)}
