"""Starts, changes and resumes moves: asks control where the arm is, plans from there, and hands that over."""

import math
import secrets
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hilctl.arms.chain import tool_poses
from hilctl.config import CellConfig
from hilctl.control.following import with_option
from hilctl.control.modes import check_entry
from hilctl.errors import (
    ConfirmationError,
    FaultError,
    InputError,
    PreflightError,
    RefusedError,
)
from hilctl.link import Link, Progress, silent
from hilctl.messages.arm import DescribeArm
from hilctl.messages.control import (
    Checkpoint,
    Execute,
    Following,
    GetSnapshot,
    GetStatus,
    Revise,
    Snapshot,
    Status,
    Stop,
)
from hilctl.messages.correcting import ExecuteSoftly
from hilctl.messages.moves import Preview, Started
from hilctl.messages.options import LiveOptions, RunOptions
from hilctl.messages.packing import pack, unpack
from hilctl.messages.teach import AdjustRun
from hilctl.models import Model, Run, same_motion
from hilctl.models.execution.offsets import catch_up
from hilctl.models.execution.state import RUN
from hilctl.models.metric import LEVER
from hilctl.models.objects import BASE
from hilctl.models.tables import angles
from hilctl.options import checked
from hilctl.planning.places import check_goal_matters, moved_pours
from hilctl.planning.planner import Plan, Planner, Task
from hilctl.planning.steps import naming_steps
from hilctl.runtime.compiled import Record
from hilctl.trajectory import Array

from .locating import BodyLocator, Steps, followed_pose

MOVED = 0.01  # m: a body that is this far from where a run last saw it has been moved
STILL_THERE = 0.001  # m from a move's end, within which the next one counts from there
PREVIEW_SAMPLES = 2000
RESTART = "it cannot take over in motion from here, so the arm stops first, and goes to its start"


class _Job(NamedTuple):
    name: str
    task: Task
    options: RunOptions
    following: Sequence[Following] = ()
    from_here: bool = False
    """It begins with a plain move from where the arm was when it was laid out."""
    soft_run: int = 0
    """The id of a correction run."""

    @property
    def plain(self) -> bool:
        """It only moves the arm, so an unfinished skill can be resumed after it."""
        return self.from_here and not self.task.grips


class Performance(NamedTuple):
    """A correction run's model as preflight laid it out, and a preflight of another from the same start."""

    model: Model
    check: Callable[[Model], list[str]]


class Executor:
    def __init__(self, config: CellConfig, link: Link) -> None:
        self._config, self._link, self._bodies = config, link, BodyLocator(link)
        self._planner: Planner | None = None
        self._latest: tuple[int, _Job, Plan] | None = None
        self._set_aside: tuple[_Job, Checkpoint, Status] | None = None
        """An unfinished skill, which can still be resumed after plain moves."""

    def run(
        self, name: str, steps: Steps, options: RunOptions, interruptions: int, progress: Progress = silent
    ) -> Started:
        """Check the steps as one move, and start it. While another runs, take over from that."""
        now = self._snapshot(interruptions)
        prepare = partial(self._prepare, name, steps, options, self._last_target(now), progress)
        return self._perform(prepare, now, progress)

    def correct(
        self, name: str, model: Model, options: RunOptions, interruptions: int, progress: Progress
    ) -> tuple[Started, Performance]:
        """As `run`, but the run goes with a hand."""
        now, prepared = self._snapshot(interruptions), []

        def prepare(now: Snapshot) -> _Job:
            move = self._prepare(name, [model], options, None, progress, now)
            prepared.append(self._performance(move, now))
            return move._replace(soft_run=1 + secrets.randbits(48))

        return self._perform(prepare, now, progress), prepared[-1]

    def take_next(self, run: int, name: str, model: Model) -> Performance:
        """Have a rhythm that is being corrected go on with this version, under its id and with no stop."""
        now = self._link.ask(GetSnapshot())
        if (now.status.run, now.status.mode) != (run, "run") or not now.last_run:
            raise RefusedError("the run has ended")
        left = (_record(now.last_run)["stop"] - now.status.phase) / now.status.duration
        options: RunOptions = {"cycles": max(math.ceil(left), 1) if left < math.inf else None}
        move = self._prepare(name, [model], options, None, silent, now)._replace(soft_run=run)
        if (plan := self._current_planner().blending(move.task, now, True)) is None:
            raise PreflightError(f"{name} cannot take over without a stop")
        self._execute(move, plan, now, silent)
        return self._performance(move, now)

    def _performance(self, move: _Job, now: Snapshot) -> Performance:
        planner, options, objects = self._current_planner(), move.options, move.task.model.objects
        for body in move.following:
            options = with_option(options, body, followed_pose(body))
        frames = dict(zip(objects.names, objects.poses, strict=True)) if objects else {}
        options = checked(options | {"frame": None}) if objects else options

        def check(model: Model) -> list[str]:
            task = planner.task(model.with_frames(frames), options, now, False)
            return planner.from_rest(task, now, True, silent).notes

        return Performance(move.task.model, check)

    def preview(
        self,
        name: str,
        steps: Steps,
        options: RunOptions,
        precondition: Callable[[], None],
        progress: Progress,
    ) -> Preview:
        """What `run` would do now, if `precondition` raises no objection. Nothing moves."""
        now, preview = self._link.ask(GetSnapshot()), Preview(path=pack(np.empty((0, 8))))
        try:
            move = self._prepare(name, steps, options, self._last_target(now), progress, now)
            path = self._current_planner().tool_path(move.task)
            preview.path = pack(path[:: 1 + len(path) // PREVIEW_SAMPLES])
            precondition()
            check_entry("run", now.status.mode, now.status.fault, 0, None)
            plan = self._plan(move, now, progress)
            preview.duration, preview.notes, preview.swapped = plan.duration, plan.notes, plan.blend
        except (RefusedError, FaultError) as error:
            preview.objection = str(error)
            preview.objection_position = error.position if isinstance(error, PreflightError) else None
            preview.needs_confirmation = isinstance(error, ConfirmationError)
        return preview

    def resume(self, confirmed: bool, interruptions: int, progress: Progress = silent) -> Started:
        now = self._at_rest(self._snapshot(interruptions))
        move, _, checkpoint = self._latest_run(now, "resume")
        status = now.status
        if checkpoint.outcome == "finished" and self._set_aside:
            move, checkpoint, status = self._set_aside
            checkpoint = replace(checkpoint, idle=checkpoint.idle + now.status.stamp - status.stamp)
        if checkpoint.outcome in ("running", "finished"):
            state = "is still running" if checkpoint.outcome == "running" else "has finished"
            raise RefusedError(f"{move.name} {state}, so there is nothing to resume")
        task, options = move.task, status.options | {"confirmed": confirmed, "speed": checkpoint.speed}
        run, following = _restored(checkpoint, task), []
        record = run.state[0]
        phase = record["phase"] = min(float(record["phase"]), checkpoint.next_grip)
        grasped = now.status.grasping or any(grip.grasp and grip.start < phase for grip in task.grips)
        for body in checkpoint.following:
            if run.needs(body.object, math.inf) if body.object else not (body.held and grasped):
                was, body = body.pose, replace(body, pose=self._bodies.locate(body.body), held=False)
                run.change(with_option({}, body, followed_pose(body)))
                if math.dist(was[:3], body.pose[:3]) > MOVED:  # the old goal may be the blocked one
                    catch_up(record, math.inf)
            following.append(body)
        record["obstacles"]["centre"] += record["obstacles"]["velocity"] * checkpoint.idle
        run.set_speed(checkpoint.speed)
        run.skip_to(phase)
        task = task._replace(run=run, pace=min(checkpoint.speed, 1.0), displaced=checkpoint.displaced)
        move = _Job(move.name, task, options, following)
        return self._perform(lambda _: move, now, progress)

    def adjust(self, request: AdjustRun) -> list[str]:
        """Change the running move. Gives what the user should know of that."""
        now = self._snapshot(request.interruptions)
        if now.status.mode != "run":
            raise RefusedError(f"nothing is running to adjust; the arm is in {now.status.mode} mode")
        move, plan, checkpoint = self._latest_run(now, "change")
        task = move.task
        changes = checked(request.changes, LiveOptions)
        frames = [*frame] if isinstance(frame := changes.get("frame"), dict) else []
        # What is given anew takes its body's place.
        kept = [
            b for b in checkpoint.following if not (b.object in frames if b.object else b.role in changes)
        ]
        changes, following = self._bodies.with_bodies(changes, now, True, kept)
        run = _restored(checkpoint, task)
        if "frame" in changes and now.status.gripper_busy and not checkpoint.approaching:
            raise RefusedError(
                "the fingers are at work, so the frame cannot move now; ask again when they are done"
            )
        if "goal" in changes:
            check_goal_matters(run, task.grips)
        run.change(changes)
        approach = plan.segments[0] if checkpoint.approaching else None
        retimed = self._current_planner().revised(task._replace(run=run), np.array(now.q), approach)
        speed = changes.pop("speed", None)
        self._link.ask(
            Revise(
                speed,
                request.finish,
                run=now.status.run,
                changes=changes,
                retimed=retimed,
                following=following,
            )
        )
        return moved_pours(task.model, run, task.grips) if changes.keys() & {"goal", "obstacles"} else []

    def version_name(self, name: str, model: Model) -> str:
        """A model object that is a refit of the running motion is named as a version of it, to take over."""
        status = self._link.ask(GetStatus())
        if self._latest and status.mode == "run" and status.model != name:
            running = self._latest[1]
            if not running.from_here and same_motion(running.task.model, model):
                return f"{_skill(running.name)}@{name}"
        return name

    def _last_target(self, now: Snapshot) -> Array | None:
        """The pose at which the last plain move ends, unless the arm is held up, stopped or taken away."""
        if not (self._latest and now.last_run and self._latest[0] == now.status.run):
            return None
        move, outcome = self._latest[1], now.last_run.outcome
        if not move.from_here or move.task.model.joint_space or now.status.options.keys() & {"goal", "frame"}:
            return None
        target, here = move.task.model.pivot, tool_poses(self._current_planner().arm, now.q)
        there = math.dist(target[:3], here[:3]) + LEVER * angles(target[3:], here[3:]) < STILL_THERE
        on_its_way = outcome == "running" and not (
            now.status.waiting_for or _record(now.last_run)["speed_wanted"] == 0
        )
        return target if on_its_way or (outcome == "finished" and there) else None

    def _prepare(
        self,
        name: str,
        steps: Steps,
        options: RunOptions,
        last_target: Array | None,
        progress: Progress,
        now: Snapshot,
    ) -> _Job:
        options, planner, status = checked(options), self._current_planner(), now.status
        from_here = not isinstance(steps[0], Model)
        if from_here and (
            placed := {
                key
                for key in ("frame", "nearest")
                if options.get(key) and not isinstance(options.get(key), dict)
            }
        ):
            raise InputError(f"a plain move begins where the arm is, so it takes no {placed.pop()}")
        model = planner.joined(
            self._bodies.in_scene(steps, options), now, last_target, bool(options.get("confirmed")), progress
        )
        same_skill = _skill(name) == _skill(status.model or "") and not from_here
        if status.mode == "run" and now.last_run and self._latest:
            options = self._kept(model, same_skill, status.options, now.last_run) | options
        if model.relative_to and "frame" not in options:
            options["frame"] = model.relative_to
        if model.objects and isinstance(options.setdefault("frame", {}), dict):
            bodies = {tie.frame: tie.frame for tie in model.ties if tie.frame != BASE}
            options["frame"] = bodies | options["frame"]
        resolved, following = self._bodies.with_bodies(options, now, same_skill)
        if isinstance(resolved.get("frame"), dict):
            model = model.with_frames(resolved.pop("frame"))
        task = planner.task(model, resolved, now, same_skill, taught=any(isinstance(s, Model) for s in steps))
        resuming = status.mode == "run" and now.last_run and now.last_run.approaching and status.phase > 0
        if same_skill and resuming and not (model.periodic or options.get("nearest")):
            task.run.skip_to(min(status.phase, model.duration))
        for body in following:
            carried = task.run.holds(body.object) if body.object else body.held and task.run.phase > 0
            if carried and not (now.last_run and body in now.last_run.following):
                raise RefusedError(
                    f"{body.body} is in the gripper, and where it was picked up is not known, "
                    "so neither is the rest of the path; put it down, and run the skill from its start"
                )
        return _Job(name, task, options, following, from_here)

    def _kept(self, model: Model, same_skill: bool, options: RunOptions, running: Checkpoint) -> RunOptions:
        """What a swap keeps: the obstacles and, from a version of the same skill, its placing and speed."""
        assert self._latest
        old, kept = self._latest[1].task.model, {}
        if same_skill and (old.joint_space, old.periodic) == (model.joint_space, model.periodic):
            kept = {key: options.get(key) for key in ("goal", "frame", "amplitude", "centre")}
            frames = [(each.relative_to, each.objects and set(each.objects.names)) for each in (old, model)]
            kept["frame"] = kept["frame"] if frames[0] == frames[1] else None
        if same_skill and "speed" in options:
            kept["speed"] = running.speed
        spheres = _record(running)["obstacles"]
        rows = np.column_stack([spheres["centre"], spheres["radius"], spheres["velocity"]])
        return checked(kept | {"obstacles": rows[: spheres["count"]].tolist() or None})

    def _plan(self, move: _Job, now: Snapshot, progress: Progress, blend: bool = True) -> Plan:
        planner, running = self._current_planner(), now.status.mode == "run"
        if move.from_here:
            with naming_steps(move.task.model):
                return planner.from_here(move.task, now)
        if running and blend and now.last_run:
            same_skill = not now.last_run.approaching and _skill(move.name) == _skill(now.status.model or "")
            if plan := planner.blending(move.task, now, same_skill):
                return plan
        with naming_steps(move.task.model):
            plan = planner.from_rest(move.task, now, bool(move.options.get("confirmed")), progress)
        plan.notes[:0] = [RESTART] if running else []
        return plan

    def _perform(self, prepare: Callable[[Snapshot], _Job], now: Snapshot, progress: Progress) -> Started:
        progress("checking the path")
        notes = []
        if now.status.mode == "run":  # a move that will be refused must not stop the one that is running
            move = prepare(now)
            if (plan := self._plan(move, now, progress)).blend:
                try:
                    return self._execute(move, plan, now, progress)
                except RefusedError:  # the old run has ended, or moved on too far
                    now = self._snapshot(now.status.interruptions)
                    self._plan(move, now, progress, blend=False)
            if not move.from_here:
                progress(RESTART)
                notes, prepare = [RESTART], lambda _: move
            now = self._snapshot(self._link.ask(Stop("replaced", now.status.interruptions)))
        now = self._at_rest(now)
        plan = self._plan(prepared := prepare(now), now, progress)
        plan.notes[:0] = notes
        return self._execute(prepared, plan, now, progress)

    def _execute(self, move: _Job, plan: Plan, now: Snapshot, progress: Progress) -> Started:
        run, status, task = move.soft_run or 1 + secrets.randbits(48), now.status, move.task
        kind = ExecuteSoftly if move.soft_run else Execute
        request = kind(run, move.name, plan.segments, status.interruptions, status.run, now.q)
        request.blend, request.take_over, request.ready = plan.blend, plan.take_over, plan.ready
        request.following, request.options = [*move.following], move.options
        request.check_grasp, request.load_radius = task.model.skill.check_grasp, task.load_radius
        progress("starting")  # raises if the asker no longer waits
        self._link.ask(request)
        last, ending = self._latest, now.last_run
        if not move.plain:
            self._set_aside = None
        elif last and last[0] == status.run and not last[1].plain and ending and ending.outcome != "finished":
            self._set_aside = last[1], ending, status
        self._latest = run, move, plan
        return Started(
            run=run,
            name=move.name,
            duration=plan.duration,
            approach=plan.approach,
            swapped=plan.blend,
            notes=plan.notes,
        )

    def _latest_run(self, now: Snapshot, verb: str) -> tuple[_Job, Plan, Checkpoint]:
        if now.last_run is None:
            raise RefusedError(f"there is no run to {verb}: none has begun since control started")
        if self._latest is None or self._latest[0] != now.status.run:
            raise RefusedError(
                f"teach has restarted since {now.status.model} began, and cannot {verb} it; run it again"
            )
        return *self._latest[1:], now.last_run

    def _snapshot(self, interruptions: int) -> Snapshot:
        now: Snapshot = self._link.ask(GetSnapshot())
        check_entry("run", now.status.mode, now.status.fault, now.status.interruptions, interruptions)
        return now

    def _at_rest(self, now: Snapshot) -> Snapshot:
        while now.status.stage == "stopping" or (now.status.gripper_busy and now.status.mode == "hold"):
            self._link.sleep(0.01)
            now = self._snapshot(now.status.interruptions)
        return now

    def _current_planner(self) -> Planner:
        arm = self._link.ask(DescribeArm())
        if self._planner is None or self._planner.arm != arm:
            self._planner = Planner(self._config, arm)
        return self._planner


def _skill(name: str) -> str:
    """`pour@2` and `pour@3` are versions of one skill."""
    return name.partition("@")[0]


def _restored(checkpoint: Checkpoint, task: Task) -> Run:
    table = task.run.table if checkpoint.table is None else unpack(checkpoint.table)
    return Run.restore(checkpoint.state, table)


def _record(checkpoint: Checkpoint) -> Record:
    """The model's run record, as it was at the checkpoint."""
    return np.frombuffer(checkpoint.state, RUN)[0]
