"""The talk with one page: commands in, and out whatever has changed of what it shows."""

import asyncio
import math
import threading
import time
from contextlib import suppress
from functools import reduce
from importlib.metadata import entry_points
from operator import or_
from typing import Any

import msgspec
from websockets import ConnectionClosed
from websockets.asyncio.server import ServerConnection

from hilctl.errors import InputError

from .commands import PageCommand
from .handler import CommandHandler, Tab

_PERIOD = 0.1
_PLUG_INS = sorted(entry_points(group="hilctl.models").names)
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
        showing = asyncio.create_task(self._show(connection))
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

    async def _show(self, connection: ServerConnection) -> None:
        """Also when nothing has changed, so that the page can tell a quiet console from a frozen one."""
        shown: dict[str, Any] = {}
        with suppress(ConnectionClosed):
            while True:
                now = describe(self._handler)
                changed = {key: part for key, part in now.items() if key not in shown or shown[key] != part}
                await connection.send(msgspec.json.encode(changed | {"stamp": time.monotonic()}), text=True)
                shown = now
                await asyncio.sleep(_PERIOD)


def _command(text: str | bytes) -> PageCommand:
    try:
        command: PageCommand = _decode(text)
    except msgspec.DecodeError as error:
        raise InputError(f"the page sent something that is no command: {error}") from None
    return command


def describe(handler: CommandHandler) -> dict[str, Any]:
    monitor, status, question = handler.monitor, handler.monitor.status, handler.question
    return {
        "cell": {
            "arm": monitor.arm.name,
            "simulated": handler.mouse.available,
            "trackers": list(handler.config.trackers),
            "plug_ins": _PLUG_INS,
        },
        "status": {
            "mode": status.mode,
            "fault": status.fault,
            "model": status.model,
            "stage": status.stage,
            "phase": round(status.phase, 2),
            "duration": status.duration,
            "speed": round(status.speed, 2),
            "waiting_for": status.waiting_for,
            "limit": status.limit,
            "yielding": status.yielding > 0.5,
            "clutch": status.clutch,
            "released_because": status.released_because,
            "has_gripper": status.gripper is not None,
            "force": round(math.hypot(*status.wrench[:3])),
        },
        "ended": monitor.ended,
        "loop": monitor.loop(),
        "trouble": [
            f"{name} is {process.state}" + (f" ({process.problem})" if process.problem else "")
            for name, process in monitor.processes.items()
            if process.state not in ("running", "starting")
        ],
        "trackers": {
            name: {
                "problem": frame.problem,
                "calibrated": frame.calibrated,
                "bodies": [body for body, seen in frame.bodies.items() if seen.tracked],
                "with_grip": [body for body, seen in frame.bodies.items() if "grip" in seen.buttons],
            }
            for name, frame in monitor.poses.items()
        },
        "library": monitor.entries,
        "take": monitor.take,
        "step": handler.step,
        "busy": handler.busy,
        "recovering": handler.recovering,
        "holding": handler.mouse.holding,
        "notice": handler.notices.news,
        "error": handler.notices.error,
        "question": question and {"id": question.id, "text": question.text},
        "demo": _demo(handler),
        "skill": _skill(handler),
    }


def _demo(handler: CommandHandler) -> dict[str, Any]:
    demo = handler.demos.demo
    duration = demo.duration if demo else 0.0
    return {
        "ref": handler.demos.ref,
        "duration": duration,
        "speeds": demo.speeds if demo else [],
        "trim": handler.demos.trim or (0.0, duration),
    }


def _skill(handler: CommandHandler) -> dict[str, Any]:
    skills = handler.skills
    draft, skill, checked = skills.draft, skills.skill, skills.checked
    return {
        "ref": draft.ref,
        "speed": draft.speed,
        "goal": skills.goal,
        "goal_moved": draft.goal is not None,
        "obstacles": len(draft.obstacles),
        "radius": draft.radius,
        "running": skills.runs_in(handler.monitor.status),
        "repeats": bool(skill and skill.model.periodic),
        "joint_space": bool(skill and skill.model.joint_space),
        "misfit": skill and skill.misfit,
        "verdict": checked
        and {
            "objection": checked.preview.objection,
            "outdated": checked.draft != draft,
            "needs_yes": checked.preview.needs_confirmation,
            "duration": checked.preview.duration,
            "notes": checked.preview.notes,
        },
    }
