"""The talk with one page: commands in, and out whatever has changed of what it shows."""

import asyncio
import threading
import time
from contextlib import suppress
from functools import reduce
from operator import or_
from typing import Any

import msgspec
from websockets import ConnectionClosed
from websockets.asyncio.server import ServerConnection

from hilctl.errors import InputError

from .commands import PageCommand
from .handler import CommandHandler, Tab
from .state import describe

_PERIOD = 0.05
_decode = msgspec.json.Decoder(reduce(or_, PageCommand.__subclasses__())).decode


class Panels:
    def __init__(self, handler: CommandHandler) -> None:
        self._handler = handler
        self._tabs: set[Tab] = set()
        self.attended = threading.Event()

    async def talk(self, connection: ServerConnection) -> None:
        handler, tab = self._handler, Tab()
        self._tabs.add(tab)
        self.attended.set()
        showing = asyncio.create_task(self._show(connection, tab))
        try:
            with suppress(ConnectionClosed):
                async for text in connection:
                    with handler.notices.catching():
                        handler.handle(_command(text), tab)
        finally:
            showing.cancel()
            self._tabs.discard(tab)
            if not self._tabs:
                self.attended.clear()
            handler.leave(tab)

    async def _show(self, connection: ServerConnection, tab: Tab) -> None:
        """Also when nothing has changed, so that the page can tell a quiet console from a frozen one."""
        shown: dict[str, Any] = {}
        with suppress(ConnectionClosed):
            while True:
                now = describe(self._handler)
                changed = {key: part for key, part in now.items() if key not in shown or shown[key] != part}
                if tab.downloads:  # the page takes a binary message for the file that was last named
                    changed["download"], content = tab.downloads.pop(0)
                await connection.send(msgspec.json.encode(changed | {"stamp": time.monotonic()}), text=True)
                if "download" in changed:
                    await connection.send(content)
                shown = now
                await asyncio.sleep(_PERIOD)


def _command(text: str | bytes) -> PageCommand:
    try:
        command: PageCommand = _decode(text)
    except msgspec.DecodeError as error:
        raise InputError(f"the page sent something that is no command: {error}") from None
    return command
