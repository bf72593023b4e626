"""From a started model and the arm's joints to legs that control can step. No I/O."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from hilctl.arms.arm import Arm
from hilctl.arms.chain import tool_poses
from hilctl.arms.identification import other_arm
from hilctl.arms.tables import stand_in
from hilctl.config import CellConfig
from hilctl.control.course import PHASE, RATE
from hilctl.control.move import take_over
from hilctl.errors import InputError, PreflightError, RefusedError
from hilctl.link import Progress
from hilctl.messages.control import GripEvent, Leg, Snapshot, Status
from hilctl.messages.packing import pack
from hilctl.models import Model, Run, joint_move
from hilctl.models.obstacles import MARGIN
from hilctl.models.state import LEVER
from hilctl.models.tables import angles, resample
from hilctl.trajectory import Array
from hilctl.vectors import triple

from .grips import LEAST_CHANGE, grip_events, in_contact
from .rehearsal import blends
from .routes import Router
from .timing import FASTEST, fastest_rates

STEP = 0.02  # s of phase between the samples that are checked
BLEND_DISTANCE = 0.06  # m from the new path, beyond which the arm stops and approaches


@dataclass
class Plan:
    legs: list[Leg] = field(default_factory=list)
    ready: GripEvent | None = None
    approach: float = 0.0
    duration: float | None = 0.0
    notes: list[str] = field(default_factory=list)


class Planner:
    def __init__(self, config: CellConfig, arm: Arm) -> None:
        self.config, self.arm = config, arm
        self._router = Router(arm, config.limits)
        self._reference = self._router.tracer.box

    def from_rest(self, model: Model, run: Run, now: Snapshot, confirmed: bool, progress: Progress) -> Plan:
        """A gentle approach to where `run` begins, and then `run`."""
        q, (phases, path) = np.array(now.q), self.samples(model, run)
        if model.joint_space:
            route = self._router.to_joints(q, phases, path)
        else:
            guide = self._shown_joints(model, phases, path)
            route = self._router.to_poses(q, phases, path, guide, _still_spheres(run), progress)
        route.need(confirmed)
        plan = Plan() if route.approach is None else self._approach(route.approach)
        self._add_motion(plan, model, run, phases, route.joints, now.status)
        return plan

    def to_home(self, now: Snapshot, confirmed: bool) -> Plan:
        home = np.array([self.arm.home])
        route = self._router.to_joints(np.array(now.q), np.zeros(1), home)
        route.need(confirmed)
        return self._approach(route.approach or joint_move(np.vstack([now.q, home]), 0.1))

    def blending(self, model: Model, run: Run, now: Snapshot, same_skill: bool) -> Plan | None:
        """`run`, taking over from the present motion without a stop; None if it is too far off for that."""
        q, joining = np.array(now.q), run.copy()
        self._check_joints(model)
        here = q if model.joint_space else tool_poses(self.arm, q)
        if same_skill:
            take_over(joining, now.status.phase, now.offset, here)
        phases, path = self.samples(model, joining)
        if model.joint_space:
            distance = LEVER * float(np.linalg.norm(path[0] - q))
        else:
            distance = math.hypot(*(path[0, :3] - here[:3]), LEVER * angles(here[3:], path[0, 3:]))
        if distance > BLEND_DISTANCE:
            return None
        tracer = self._router.tracer
        trace = (
            tracer.joints(path)
            if model.joint_space
            else tracer.poses(q, path, self._shown_joints(model, phases, path))
        )
        if not trace.complete:
            return None
        plan = Plan()
        # Control joins the run itself, at the phase that the old one has reached by then.
        course = self._add_motion(plan, model, run, phases, trace.joints, now.status)
        return plan if blends(self._reference, q, np.array(now.dq), joining, course) else None

    def samples(self, model: Model, run: Run) -> tuple[Array, Array]:
        """The phases and coordinates that `run` has ahead of it."""
        self._check_joints(model)
        phases, path = run.preview(min(STEP, model.duration / 50))
        if not np.isfinite(path).all():
            raise PreflightError(
                f"the model's path is not a number at {phases[np.isfinite(path).all(axis=1).argmin()]:.2f} s"
            )
        while len(phases) < 3:  # differences need three
            phases, path = np.append(phases, phases[-1] + STEP), np.vstack([path, path[-1]])
        return phases, path

    def _check_joints(self, model: Model) -> None:
        if not model.joint_space:
            return
        arm, advice = self.arm, "learn it in pose space, or teach it again on this arm"
        if model.arm not in (None, arm.name):
            raise PreflightError(
                f"the model moves the joints of the {model.arm}, and this arm is the {arm.name}; {advice}"
            )
        if model.size != len(arm.joints):
            raise PreflightError(f"the model moves {model.size} joints, and this arm has {len(arm.joints)}")
        for rows in model.provenance.kinematics:
            if taught := other_arm(arm, rows[:, :-3], rows[:, -3:]):
                raise PreflightError(
                    f"the joints and poses of the model's demonstration are those of {taught}, and this arm "
                    f"is the {arm.name}; {advice}"
                )

    def _shown_joints(self, model: Model, phases: Array, path: Array) -> Array | None:
        """The demonstration's joints at these phases, if they are this arm's and lead to this path."""
        shown = model.carried.get("joints")
        if shown is None or shown.shape[1] != len(self.arm.joints):
            return None
        joints = resample(_in_table(model, phases), model.phases, shown)
        off = np.linalg.norm(tool_poses(self.arm, joints[0])[:3] - path[0, :3])
        return joints if off < 0.02 else None

    def _approach(self, move: Model) -> Plan:
        run = move.start()
        course = self._course(move, *self.samples(move, run))
        seconds = _seconds(course, 1.0)
        return Plan([_leg("approach", run, course)], approach=seconds, duration=seconds)

    def _add_motion(
        self, plan: Plan, model: Model, run: Run, phases: Array, joints: Array, status: Status
    ) -> Array:
        _check_goal(model, run)
        skill, course = model.skill, self._course(model, phases, joints)
        if skill.press + skill.yield_force >= self.config.limits.force:
            raise InputError(
                f"the skill presses with {skill.press:g} N and yields beyond {skill.yield_force:g} N, "
                f"but limits.force is {self.config.limits.force:g} N"
            )
        if skill.press and not self.arm.senses_force:
            raise RefusedError(f"the skill presses, and the {self.arm.name} has no force sensor to press by")
        if skill.press and model.joint_space:
            raise InputError(
                "a skill can press only if its model is of the tool's pose, and this one is of joints"
            )
        speed = float(run.state["speed"].item())
        leg = _leg("motion", run, course)
        leg.stiffness, leg.yield_force = skill.stiffness, skill.yield_force
        leg.grips = grip_events(model.path, self.config.gripper.force, self.arm.gripper_width)
        if status.gripper is None and leg.grips:
            leg.grips = []
            plan.notes.append("this cell has no gripper, so the demonstration's grips are left out")
        plan.legs.append(leg)
        if phases[0] == 0 and (ready := self._ready_gripper(model, leg.grips, status)):
            plan.ready = GripEvent(0.0, plan.approach, ready.width, ready.force)
        seconds, asked = _seconds(course, speed), float(np.ptp(course[:, PHASE])) / speed
        if seconds > 1.02 * asked:
            plan.notes.append(f"slowed to keep the limits: {seconds:.1f} s instead of {asked:.1f} s")
        if model.periodic:
            seconds *= (float(run.state["stop"].item()) - run.phase) / model.duration
        plan.duration = plan.approach + seconds if math.isfinite(seconds) else None
        return course

    def _course(self, model: Model, phases: Array, joints: Array) -> Array:
        step = float(phases[1] - phases[0])
        positions = tool_poses(self.arm, joints)[:, :3]
        rates = fastest_rates(
            self._reference, joints, positions, step, not model.joint_space, not model.periodic
        )
        press = np.zeros(len(phases))
        if model.skill.press and not model.joint_space:
            press = model.skill.press * in_contact(model.path, _in_table(model, phases))
        course = np.column_stack([phases, rates, press, joints])
        return _one_cycle(course, model.duration) if model.periodic else course

    def _ready_gripper(self, model: Model, events: list[GripEvent], status: Status) -> GripEvent | None:
        """The fingers first go to where they were shown, but never let go of something for that."""
        if status.gripper is None or (widths := model.carried.get("gripper")) is None:
            return None
        width = float(np.clip(widths[0], 0, self.arm.gripper_width))
        opening = width > status.gripper
        if abs(width - status.gripper) < LEAST_CHANGE:
            return None
        if not status.grasping:
            return GripEvent(0.0, 0.0, width, 0.0 if opening else self.config.gripper.force)
        if opening and events and events[0].force:
            raise RefusedError(
                "the gripper holds something, and this skill begins empty-handed; run `hilctl gripper open`"
            )
        return None


def warm_up() -> None:
    """Compile or load preflight's kernels now, and not when the user is waiting for the arm."""
    config, arm = stand_in()
    model = joint_move(np.add(arm.home, [[0.0], [0.01]]), 0.5)
    now = Snapshot(Status(mode="run"), arm.home, [0.0] * len(arm.home))
    Planner(config, arm).blending(model, model.start(), now, True)


def _still_spheres(run: Run) -> Array:
    """Rows of centre and radius."""
    held = run.state[0]["obstacles"]
    spheres = np.column_stack([held["centre"], held["radius"]])[: held["count"]]
    return np.asarray(spheres[~held["velocity"][: held["count"]].any(axis=1)])


def _check_goal(model: Model, run: Run) -> None:
    if not model.periodic and len(spheres := _still_spheres(run)):
        (free := run.copy()).set_obstacles([])
        goal = triple(free.preview(model.duration)[1][-1, :3])
        if any(math.dist(goal, sphere[:3]) < sphere[3] + MARGIN for sphere in spheres):
            raise PreflightError(
                f"the goal lies inside an obstacle, or within {1000 * MARGIN:g} mm of it", goal
            )


def _in_table(model: Model, phases: Array) -> Array:
    return phases % model.duration if model.periodic else phases


def _leg(stage: Literal["approach", "motion"], run: Run, course: Array) -> Leg:
    run.state["reversible"] = True  # on an arm, motion against the path is a hand, which a DMP follows too
    return Leg(stage=stage, state=run.state.tobytes(), table=pack(run.table), course=pack(course))


def _seconds(course: Array, speed: float) -> float:
    rates = np.minimum(course[:, RATE], speed)
    return float((np.diff(course[:, PHASE]) * 2 / (rates[1:] + rates[:-1])).sum())


def _one_cycle(course: Array, period: float) -> Array:
    """The middle cycle, at the slowest rate that any cycle needs, with its phase counted from 0."""
    phases = course[:, PHASE]
    within = np.linspace(0, period, max(round(period / (phases[1] - phases[0])), 2) + 1)
    starts = period * np.arange(phases[0] // period, phases[-1] // period + 1)
    middle = starts[(len(starts) - 1) // 2]
    cycle = resample(middle + within, phases, course)
    cycle[:, PHASE] = within
    cycle[:, RATE] = np.min(
        [np.interp(start + within, phases, course[:, RATE], FASTEST, FASTEST) for start in starts], axis=0
    )
    return cycle
