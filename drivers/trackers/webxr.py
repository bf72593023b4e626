"""A Quest or an Android phone, through a page that this driver serves."""

from __future__ import annotations

import asyncio
import hmac
import io
import logging
import socket
import ssl
import time
from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec

from hilctl.errors import ConfigError
from hilctl.messages.trackers import Body

from ..extras import require
from .display import Display
from .driver import Invitation, Port, TrackerOptions, TrackerSetup
from .pairing import load_pairing, save_pairing, tls_for
from .streaming import StreamingTracker

if TYPE_CHECKING:
    from websockets.asyncio.server import ServerConnection
    from websockets.http11 import Request, Response

PAGE = Path(__file__).with_name("page")
FILES = {"/": "index.html", "/page.css": "page.css", "/main.js": "main.js", "/scene.js": "scene.js"}
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"
BUSY = "Another headset has control. Leave VR there first."
UNPAIRED = "no headset is connected; open the link that `hilctl up` printed, and press Start"
VIEW_PERIOD = 0.05

# Each browser that meets the certificate for the first time breaks off a handshake.
_server_log = logging.Logger(f"{__name__}.server", logging.CRITICAL)


class WebXROptions(TrackerOptions, kw_only=True):
    port: Port | None = None
    """By default the one used last, or else a free one."""


class PageFrame(msgspec.Struct):
    stamp: float
    """On our clock. The page reckons it from our messages, so it is early if anything, never late."""
    space: Annotated[str, msgspec.Meta(max_length=64)]
    visible: bool
    bodies: dict[Literal["left", "right", "phone"], Body]


class WebXRTracker(StreamingTracker):
    """Without a `host` it listens on loopback, for `adb reverse`. With one, there, over HTTPS."""

    Options = WebXROptions
    up = "y"
    anchored = False

    def __init__(self, setup: TrackerSetup, options: WebXROptions) -> None:
        for module in ("websockets", "cryptography", "segno"):
            require(module, "webxr")
        path = setup.home / "vr" / f"{setup.name}.json"
        self._pairing = load_pairing(path)
        self._listener = _listen(setup, options.port, self._pairing.port)
        self._tls: ssl.SSLContext | None
        self._tls, self._fingerprint = tls_for(setup.host, path.parent) if setup.host else (None, "")
        self._port = self._pairing.port = self._listener.getsockname()[1]
        save_pairing(path, self._pairing)
        self._scheme = "https" if self._tls else "http"
        names = [setup.host.lower()] if setup.host else ["localhost", "127.0.0.1"]
        suffix = "" if (self._scheme, self._port) in (("https", 443), ("http", 80)) else f":{self._port}"
        self._hosts = [name + suffix for name in names]
        self._operator: ServerConnection | None = None
        self._display = Display(setup.link)
        self.start("the headset is connected, but sends nothing; wake it, or move nearer to the Wi-Fi")

    def invitation(self) -> Invitation:
        import segno

        link = f"{self._scheme}://{self._hosts[0]}/#{self._pairing.secret}"
        if not self._tls:
            reverse = f"adb reverse tcp:{self._port} tcp:{self._port}"
            return Invitation(link, f"Plug the headset in, run `{reverse}`, and open this link in it.")
        code = io.StringIO()
        segno.make_qr(link).terminal(code, compact=True)
        advice = (
            f"Open this link in the headset, and accept the certificate with SHA-256 {self._fingerprint}."
        )
        return Invitation(link, advice, code.getvalue())

    def silence(self) -> str:
        return super().silence() if self._operator else UNPAIRED

    def stream(self) -> None:
        asyncio.run(self._serve())

    def close(self) -> None:
        super().close()
        self._listener.close()
        self._display.close()

    async def _serve(self) -> None:
        from websockets.asyncio.server import serve

        async with serve(
            self._operate,
            sock=self._listener.dup(),
            ssl=self._tls,
            process_request=self._admit,
            compression=None,
            max_size=4096,
            open_timeout=2,
            ping_interval=1,
            ping_timeout=3,
            close_timeout=0.2,
            server_header=None,
            logger=_server_log,
        ):
            while not self.closing.is_set():
                await asyncio.sleep(VIEW_PERIOD)

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        """The page is for anyone. Poses take the secret, and only our own page may offer it."""
        host = ",".join(request.headers.get_all("Host")).lower()
        path, _, secret = request.path.partition("?")
        if host not in self._hosts:
            return connection.respond(
                HTTPStatus.FORBIDDEN, "Open the link exactly as `hilctl up` printed it."
            )
        if path in FILES:
            return _file(connection, PAGE / FILES[path])
        if path != "/poses":
            return connection.respond(HTTPStatus.NOT_FOUND, "There is no such page.")
        if not hmac.compare_digest(secret.encode(errors="replace"), self._pairing.secret.encode()):
            return connection.respond(
                HTTPStatus.FORBIDDEN, "Not paired. Open the link that `hilctl up` printed."
            )
        if self._operator:
            return connection.respond(HTTPStatus.CONFLICT, BUSY)
        if "Upgrade" not in request.headers:  # a browser hides why a WebSocket failed, so the page asks first
            return connection.respond(HTTPStatus.OK, "Paired.")
        if request.headers.get_all("Origin") != [f"{self._scheme}://{host}"]:
            return connection.respond(HTTPStatus.FORBIDDEN, "Only hilctl's own page may send poses.")
        return None

    async def _operate(self, page: ServerConnection) -> None:
        from websockets import ConnectionClosed

        if self._operator:
            return await page.close(1013, BUSY)
        self._operator, self.cause = page, None
        self.reconnected()
        showing = asyncio.create_task(self._show(page))
        frame = None
        try:
            async for message in page:
                was_visible = frame is None or frame.visible
                frame = msgspec.json.decode(message, type=PageFrame)
                if frame.visible or was_visible:
                    bodies = frame.bodies.items() if frame.visible else ()
                    self.deliver(frame.stamp, {str(name): body for name, body in bodies}, frame.space)
                if not frame.visible:
                    self.cause = "the page is hidden; close the system menu, or put the headset on"
        except msgspec.DecodeError:
            await page.close(1007, "This page is not the cell's version. Reload it.")
        except ConnectionClosed:
            pass
        finally:
            showing.cancel()
            if frame:  # releases the clutch at once
                self.deliver(time.monotonic(), {}, frame.space)
            self._operator = None

    async def _show(self, page: ServerConnection) -> None:
        from websockets import ConnectionClosed

        with suppress(ConnectionClosed):
            while True:
                message = {"now": time.monotonic(), "view": self._display.view(self.aligned)}
                await page.send(msgspec.json.encode(message), text=True)
                await asyncio.sleep(VIEW_PERIOD)


def _listen(setup: TrackerSetup, port: int | None, last_port: int | None) -> socket.socket:
    key = f"trackers.{setup.name}"
    try:
        address = socket.gethostbyname(setup.address()) if setup.host else "127.0.0.1"
        if ip_address(address).is_unspecified:
            raise ConfigError(f"{key}.host is {setup.host}; give the one address that the headset reaches")
        if last_port and not port:
            with suppress(OSError):
                return socket.create_server((address, last_port))
        return socket.create_server((address, port or 0))
    except OSError as error:
        raise ConfigError(
            f"{key} cannot listen at {setup.host or 'localhost'}, port {port or 'any'}: {error.strerror}; "
            "`host` must be an IPv4 address of this machine, and the port free"
        ) from None


def _file(connection: ServerConnection, path: Path) -> Response:
    response = connection.respond(HTTPStatus.OK, path.read_text(encoding="utf-8"))
    del response.headers["Content-Type"]
    response.headers["Content-Type"] = f"{TYPES[path.suffix]}; charset=utf-8"
    response.headers["Content-Security-Policy"] = POLICY
    response.headers["Cache-Control"] = "no-store"
    return response
