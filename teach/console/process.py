"""The console process."""

from contextlib import closing
from typing import Any

from hilctl.bus import Bus
from hilctl.config import CellConfig
from hilctl.link import Progress, silent
from hilctl.messages import Request

from .handler import CommandHandler
from .panel import Panels
from .server import HttpServer
from .view import View

FRAME = 1 / 30


class _LinkService:
    """Answers `GetConsoleLink`, the console's only request."""

    def __init__(self, link: str) -> None:
        self._link = link

    def handle(self, request: Request[Any], progress: Progress = silent) -> str:
        return self._link


def serve(config: CellConfig, bus: Bus, name: str) -> None:
    with closing(HttpServer(config.console.port)) as site:
        handler = CommandHandler(config, bus)
        view, panels = View(site.viser, handler), Panels(handler)
        site.open(panels.talk)
        server, link_service = bus.server(name), _LinkService(site.link)
        while True:
            if panels.attended.is_set():
                with handler.notices.catching(view):
                    handler.update()
                    view.draw()
                server.serve(link_service, FRAME)
            else:
                handler.monitor.rest()
                server.serve(link_service, 0.25)
