"""All that a page shows, as plain data. Lengths are metres in the base frame."""

import math
from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import Any

from msgspec.structs import asdict

from . import objects
from .handler import CommandHandler
from .labels import labels
from .runs import obstacles
from .selection import Loaded

_PLUG_INS = sorted(entry_points(group="hilctl.models").names)
_SHOWN_OPTIONS = {"speed", "goal", "obstacles", "confirmed", "nearest"}


def describe(handler: CommandHandler) -> dict[str, Any]:
    """The parts are sent one by one, each when it has changed."""
    monitor, status, question = handler.monitor, handler.monitor.status, handler.question
    record = handler.review.record
    return {
        "cell": {
            "arm": monitor.arm.name,
            "simulated": handler.mouse.available,
            "trackers": list(handler.config.trackers),
            "plug_ins": _PLUG_INS,
            "table": handler.config.limits.table,
        },
        "status": {
            "mode": status.mode,
            "fault": status.fault,
            "model": status.model,
            "stage": status.stage,
            "phase": round(status.phase, 2),
            "duration": status.duration,
            "speed": round(status.speed, 2),
            "load": round(status.load, 1),
            "waiting_for": status.waiting_for,
            "limit": status.limit,
            "yielding": status.yielding > 0.5,
            "correcting": status.correcting,
            "clutch": status.clutch,
            "released_because": status.released_because,
            "has_gripper": status.gripper is not None,
            "at_object": objects.at_hand(monitor) if status.mode == "guide" else None,
            "force": round(math.hypot(*status.wrench[:3])),
        },
        "tool": _rounded([*status.position, *status.quat_xyzw]),
        "labels": labels(handler),
        "ended": (ended := monitor.ended) and {"name": ended.name, "outcome": ended.outcome},
        "failure": handler.failure,
        "review": record and {"error": record.error, "force": record.force},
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
        "objects": [
            {
                "name": name,
                "pose": _rounded([*each.state.position, *each.state.quat_xyzw]),
                "held": each.state.held,
                "loose": each.spec.mass is not None,
            }
            for name, each in monitor.objects.items()
        ],
        "library": monitor.entries,
        "browsing": {**_loaded(handler.library.selection.loaded), "removed": handler.library.removed}
        | {"kind": handler.library.selection.kind, "ref": handler.library.selection.ref},
        "take": monitor.take,
        "episode": handler.episode,
        "pictures": handler.pictures.shown,
        "step": handler.step,
        "busy": handler.busy,
        "recovering": handler.recovering,
        "holding": handler.mouse.holding,
        "notice": handler.notices.news,
        "error": handler.notices.error,
        "question": question and {"id": question.id, "text": question.text},
        "demo": _demo(handler),
        "skill": _skill(handler),
        "options": _options(handler),
    }


def _rounded(numbers: Sequence[float]) -> list[float]:
    """Noise is not passed on, so that the page rests when the arm does."""
    return [round(number, 3) for number in numbers]


def _demo(handler: CommandHandler) -> dict[str, Any]:
    take = loaded.take if (loaded := handler.demo.loaded) else None
    duration = take.duration if take else 0.0
    return {
        "ref": handler.demo.ref,
        "duration": duration,
        "speeds": take.speeds if take else [],
        "grips": [grip[:3] for grip in take.grips] if take else [],
        "bodies": loaded.bodies if loaded else [],
        "tied": loaded.tied if loaded else [],
        "trim": handler.trim or (0.0, duration),
    }


def _loaded(loaded: Loaded | None) -> dict[str, Any]:
    model = loaded and loaded.model
    return {
        "error": loaded and loaded.error,
        "objects": loaded.objects if loaded else [],
        "cameras": loaded.cameras if loaded else [],
        "settings": model and asdict(model.skill),
    }


def _skill(handler: CommandHandler) -> dict[str, Any]:
    """The one that Run would start."""
    runs = handler.runs
    checked, model = runs.next_path.checked, (loaded := runs.skill.loaded) and loaded.model
    return {
        **_loaded(loaded),
        "can_be_led": bool(model and not (model.joint_space or model.skill.in_contact)),
        "ref": runs.skill.ref,
        "running": runs.chosen_runs,
        "as_it_ended": runs.as_it_ended,
        "verdict": checked
        and {
            "objection": checked.preview.objection,
            "outdated": runs.next_path.outdated,
            "needs_yes": checked.preview.needs_confirmation,
            "duration": checked.preview.duration,
            "notes": checked.preview.notes,
        },
    }


def _options(handler: CommandHandler) -> dict[str, Any]:
    """Those in force during a run, and otherwise the draft."""
    runs = handler.runs
    options, goal, skill = runs.options, runs.goal, runs.shown[0]
    model, speed = skill and skill.model, options.get("speed")
    return {
        "live": runs.live,
        "pending": runs.pending,
        "speed": speed
        if speed is not None
        else handler.monitor.status.speed
        if "arrive_in" in options
        else 1,
        "goal": goal,
        "goal_moved": runs.goal_moved,
        "goal_body": body if isinstance(body := options.get("goal"), str) else None,
        "obstacles": [{"centre": each.centre, "radius": each.radius} for each in obstacles(options)],
        "others": sorted(options.keys() - _SHOWN_OPTIONS - ({"frame"} if skill and skill.objects else set())),
        "repeats": bool(model and model.periodic),
        "joint_space": bool(model and model.joint_space),
    }
