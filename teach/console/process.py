"""The console process."""

from contextlib import closing
from typing import Any

from hilctl.bus import Bus
from hilctl.config import CellConfig
from hilctl.link import Progress, silent
from hilctl.messages import Request

from .handler import CommandHandler
from .panel import Panels
from .scene import Scene
from .server import HttpServer

FRAME = 1 / 30


class _Doorplate:
    """Answers `GetConsoleLink`, the console's only request."""

    def __init__(self, link: str) -> None:
        self._link = link

    def handle(self, request: Request[Any], progress: Progress = silent) -> str:
        return self._link


def serve(config: CellConfig, bus: Bus, name: str) -> None:
    with closing(HttpServer(config.console.port)) as site:
        handler = CommandHandler(config, bus)
        scene, panels = Scene(site.viser, handler), Panels(handler)
        site.open(panels.talk)
        server, doorplate = bus.server(name), _Doorplate(site.link)
        while True:
            if panels.attended.is_set():
                with handler.notices.catching():
                    handler.look()
                    scene.draw()
                server.serve(doorplate, FRAME)
            else:
                handler.watch.rest()
                server.serve(doorplate, 0.25)
