"""From a model, its options and the arm's joints to segments that control can step. No I/O."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import Arm
from hilctl.arms.chain import tool_poses
from hilctl.arms.identification import other_arm
from hilctl.arms.tables import stand_in
from hilctl.config import CellConfig
from hilctl.control.compliance.asking import check_until_force
from hilctl.control.limits.bounds import OVERHANG
from hilctl.control.sources.path import take_over
from hilctl.control.tracking import JOINTS, PHASE
from hilctl.errors import PreflightError, RefusedError
from hilctl.link import Progress
from hilctl.messages import Packed, Six
from hilctl.messages.control import GripEvent, Segment, Snapshot, Status
from hilctl.messages.moves import Move
from hilctl.messages.options import RunOptions
from hilctl.messages.packing import pack, unpack
from hilctl.models import Model, Run, joint_move
from hilctl.models.execution.offsets import catch_up
from hilctl.models.grips import grip_events
from hilctl.models.metric import LEVER
from hilctl.models.tables import angles, resample
from hilctl.trajectory import Array

from . import gripper, places, tool_shape
from .approach import ApproachPlanner, blocked_approach, objection
from .blending import BLEND_DISTANCE, blends
from .contact import Contact, check_spring_reaches, lay_out, lead_in
from .detour import is_free
from .moves import JOINT_GOAL, MovePlanner, check_joint_goals
from .surfaces import lift_out_of
from .timing import easing_time, fastest_rates, one_cycle, travel_time

STEP = 0.02  # s of phase between the samples that are checked
SAME_PLACE = 0.005  # m: two passes of a path that are so much alike in distance are equally near
FARTHEST = 100.0  # m, rad: a path that is bent farther is not worth sampling


class Task(NamedTuple):
    """A model as this cell is to perform it.

    Attributes:
        load_radius: Of the ball about the tool point that stands for what the gripper holds, m.
        pace: The share of its usual speed at which the arm approaches the start.
        displaced: How far contact had led the run that this one resumes off its path.
    """

    model: Model
    run: Run
    grips: list[GripEvent]
    load_radius: float = 0.0
    pace: float = 1.0
    notes: tuple[str, ...] = ()
    contact: Contact | None = None
    displaced: Six | None = None


@dataclass
class Plan:
    """A checked move. The fields are those of `Execute` and `Started`."""

    segments: list[Segment] = field(default_factory=list)
    ready: GripEvent | None = None
    blend: bool = False
    take_over: bool = False
    approach: float = 0.0
    duration: float | None = 0.0
    notes: list[str] = field(default_factory=list)


class Planner:
    """Preflight: checks a model against the arm and the cell's limits, and plans its move."""

    def __init__(self, config: CellConfig, arm: Arm) -> None:
        self.config, self.arm = config, arm
        self._approaches = ApproachPlanner(arm, config.limits)
        self._tracer = self._approaches.tracer

    def task(
        self, model: Model, options: RunOptions, now: Snapshot, same_skill: bool, taught: bool = True
    ) -> Task:
        """Start `model` with these options, in which no body is named."""
        self._check_joints(model)
        frame, here, notes = options.get("frame"), tool_poses(self.arm, now.q), []
        R_base_frame = Rotation.from_quat(model.start(frame=frame).state[0]["frame"]["pose"][3:])
        if not (model.joint_space or model.has_orientation):
            model = model.with_orientation((R_base_frame.inv() * Rotation.from_quat(here[3:])).as_quat())
        model, lift = self._along_the_table(model, frame, R_base_frame) if taught else (model, 0.0)
        if lift > 0.0005:
            notes.append(f"the take lies up to {1000 * lift:.0f} mm in the table, so it runs along the table")
        grips = grip_events(model.phases, model.carried)
        if now.status.gripper is None and grips:
            grips = []
            notes.append("this cell has no gripper, so the demonstration's grips are left out")
        run = model.start(**options | {"nearest": False})
        load_radius = OVERHANG if now.status.grasping or any(grip.grasp for grip in grips) else 0.0
        if not model.joint_space:
            shapes, obstacles = tool_shape.cylinders(self.arm, load_radius), run.state[0]["obstacles"]
            obstacles["cylinders"], obstacles["cylinder"][: len(shapes)] = len(shapes), shapes
        task = Task(model, run, grips, load_radius, min(options.get("speed") or 1.0, 1.0), tuple(notes))
        task = task._replace(contact=lay_out(model, grips, self.arm, self.config.limits))
        if (until := options.get("until_force")) is not None:
            check_until_force(self.arm, self.config.limits, until)
            check_spring_reaches(task.contact, until)
        if options.get("nearest"):
            unfinished = same_skill and now.last_run and now.last_run.outcome != "finished"
            phase = self._nearest(task, now, now.status.phase if unfinished else 0.0)
            if model.periodic:
                run.state["stop"] += phase
            if arrive_in := options.get("arrive_in"):
                run.set_speed(max((model.duration - phase) / arrive_in, 1e-3))
            run.skip_to(phase)
        return task

    def from_rest(self, task: Task, now: Snapshot, confirmed: bool, progress: Progress) -> Plan:
        """A gentle approach to where the task begins, and then the task."""
        model, q, (phases, path) = task.model, np.array(now.q), self._samples(task)
        ready = gripper.ready(model, task.grips, float(phases[0]), now)
        stays = self._heed_obstacles(task, phases)
        task.run.state[0]["target"][: path.shape[1]] = path[0]  # it is logged before the first step
        offset, resistance = None, 0.0
        if model.joint_space:
            route = self._approaches.to_joints(q, phases, path)
        else:
            if task.contact:
                share = _in_table(model, phases[:1])[0] / model.duration
                offset, resistance = task.contact.beginning(share, path[0, 3:], task.displaced)
            led = lead_in(offset, phases, path, self._shown_joints(model, phases, path))
            route = self._approaches.to_poses(q, *led, progress)
        if offset is None and places.begins_at_a_grip(task.grips, phases, tool_poses(self.arm, route.joints)):
            route = self._approaches.along_tool_axis(q, route)
        if stays:
            self._trace(model, route.joints[-len(phases)], *stays)
        route.need(confirmed)
        plan = Plan() if route.approach is None else self._approach(route.approach, task.pace)
        for segment in plan.segments:
            segment.yield_force = resistance
        self._add_motion(plan, task, phases, route.joints[-len(phases) :])
        plan.segments[-1].offset = offset
        # The fingers get ready on the way, and the motion waits for them.
        plan.ready = ready and replace(ready, end=math.inf if route.approach else float(phases[0]))
        return plan

    def joined(
        self,
        steps: list[Model | Move],
        now: Snapshot,
        last_target: Array | None,
        confirmed: bool,
        progress: Progress,
    ) -> Model:
        """Skills and plain moves as one model. A first `MoveBy` counts from any `last_target`."""
        if len(steps) == 1 and isinstance(steps[0], Model):
            return steps[0]
        self._tracer.box[0]["limits"]["spheres"] = 0
        return MovePlanner(self._approaches, np.array(now.q), confirmed, progress).model(steps, last_target)

    def from_here(self, task: Task, now: Snapshot) -> Plan:
        """A task that begins where the arm is, in the arm's present configuration."""
        (phases, path), plan = self._samples(task), Plan()
        if ready := gripper.ready(task.model, task.grips, float(phases[0]), now):
            plan.ready = replace(ready, end=float(phases[0]))
        self._add_motion(plan, task, phases, self._checked_joints(task, np.array(now.q), phases, path))
        return plan

    def blending(self, task: Task, now: Snapshot, same_skill: bool) -> Plan | None:
        """The task, taking over from the present motion without a stop; None if it is too far off."""
        model, q, joining = task.model, np.array(now.q), task._replace(run=task.run.copy())
        here = q if model.joint_space else tool_poses(self.arm, q)
        if same_skill and now.last_run:
            take_over(joining.run, now.status.phase, now.status.duration, now.last_run.offset, here)
        phases, path = self._samples(joining)
        if _distances(path[:1], here, model.joint_space)[0] > BLEND_DISTANCE:
            return None
        places.check_in_time(joining.run, task.grips)
        plan = Plan(blend=True, take_over=same_skill)
        if not same_skill and (ready := gripper.ready(model, task.grips, float(phases[0]), now)):
            plan.ready = replace(ready, end=float(phases[0]))
        try:
            joints = self._checked_joints(joining, q, phases, path)
        except PreflightError:
            return None
        # Control joins the run itself, at the phase that the old one has reached by then.
        retimed = self._add_motion(plan, task, phases, joints)
        return plan if blends(self._tracer.box, q, np.array(now.dq), joining.run, retimed) else None

    def revised(self, task: Task, q: Array, approach: Segment | None) -> Packed:
        """The retimed path that is left of a changed run, from the joints `q`, and after any `approach`."""
        places.check_in_time(task.run, task.grips)
        task.run.skip_to(float(task.run.state["phase"].item()))  # to where a new frame will have come
        phases, path = self._samples(task)
        way = q[None] if approach is None else unpack(approach.retimed)[:, JOINTS:]
        joints = self._checked_joints(task, way[-1], phases, path)
        way = way[np.linalg.norm(way - q, axis=1).argmin() :]
        if not (trace := self._tracer.joints(way)).complete:
            raise blocked_approach(tool_poses(self.arm, way[len(trace.joints)])[:3], trace.limit)
        return pack(self._retimed(task.model, phases, joints, task.contact))

    def tool_path(self, task: Task) -> Array:
        """Rows of phase and the tool's pose."""
        phases, path = self._samples(task)
        return np.column_stack([phases, tool_poses(self.arm, path) if task.model.joint_space else path])

    def _samples(self, task: Task) -> tuple[Array, Array]:
        """The phases and coordinates that the task has ahead of it."""
        if (far := abs(task.run.state["plan"]["aim"]).max()) > FARTHEST:
            raise PreflightError(
                f"that moves the path by {far:.0f} m, far out of reach; the unit is the metre"
            )
        phases, path = task.run.preview(min(STEP, task.model.duration / 50))
        if not np.isfinite(path).all():
            raise PreflightError(
                f"the model's path is not a number at {phases[np.isfinite(path).all(axis=1).argmin()]:.2f} s"
            )
        while len(phases) < 3:  # differences need three
            phases, path = np.append(phases, 2 * phases[-1] - phases[-2]), np.vstack([path, path[-1]])
        return phases, path

    def _nearest(self, task: Task, now: Snapshot, last_phase: float) -> float:
        """The phase nearest to the tool, of those at which the gripper was as it is now.

        It lies before any release that the last run did not get to, or a whole job could be left out.
        """
        model, (phases, path) = task.model, self._samples(task)
        here = np.array(now.q) if model.joint_space else tool_poses(self.arm, now.q)
        fits = gripper.fitting(model, task.grips, phases, now.closed)
        if model.periodic:  # its centre and amplitude have blended in by the last cycle
            fits &= phases >= phases[-1] - model.duration
        else:
            releases = (grip.start for grip in task.grips if grip.start >= last_phase and not grip.grasp)
            grasped = min((grip.start for grip in task.grips if grip.grasp), default=math.inf)
            fits &= phases <= next((start for start in releases if start > grasped), math.inf)
        if not fits.any():
            raise RefusedError(
                f"the gripper is {'closed' if now.closed else 'open'}, as nowhere in this skill"
            )
        distances = np.r_[np.inf, np.where(fits, _distances(path, here, model.joint_space), np.inf), np.inf]
        inner = distances[1:-1]
        passes = phases[
            (inner <= distances[:-2]) & (inner <= distances[2:]) & (inner < inner.min() + SAME_PLACE)
        ]
        apart = abs(_in_table(model, passes) - _in_table(model, np.array(last_phase)))
        return float(passes[apart.argmin()])

    def _along_the_table(self, model: Model, frame: object, R_base_frame: Rotation) -> tuple[Model, float]:
        """The model, raised where it was guided a little into the table, and by how much at most."""
        step = model.phases[1]
        path = model.start(frame=frame).play(model.phases, step)
        poses = tool_poses(self.arm, path) if model.joint_space else path.copy()
        if not (lift := lift_out_of(self.config.limits.table, self.arm, poses)).any():
            return model, 0.0
        change = np.zeros(path.shape)
        if model.joint_space:
            poses[:, 2] += lift
            self._tracer.box[0]["limits"]["spheres"] = 0
            if not (trace := self._tracer.poses(path[0], poses, path)).complete:
                return model, 0.0
            change = trace.joints - path
        else:
            change[:, :3] = np.outer(lift, R_base_frame.inv().apply([0, 0, 1.0]))
        table = model.table + np.hstack([change, np.gradient(change, step, axis=0)])
        return model._changed(table=table), float(lift.max())

    def _heed_obstacles(self, task: Task, phases: Array) -> tuple[Array, Array] | None:
        """Make the task's obstacles limits of each trace. With any, gives its path, staying at each place."""
        limits, obstacles = self._tracer.box[0]["limits"], task.run.state[0]["obstacles"]
        limits["spheres"], limits["load_radius"] = obstacles["count"], task.load_radius
        limits["sphere"] = np.column_stack([obstacles["centre"], obstacles["radius"]])
        limits["sphere"][obstacles["velocity"].any(axis=1), :3] = (
            1e6  # where one that moves will be is unknown
        )
        return places.path_with_stays(task.run, task.grips, phases) if obstacles["count"] else None

    def _checked_joints(self, task: Task, q: Array, phases: Array, path: Array) -> Array:
        if stays := self._heed_obstacles(task, phases):
            self._trace(task.model, q, *stays)
        return self._trace(task.model, q, phases, path)

    def _trace(self, model: Model, q: Array, phases: Array, path: Array) -> Array:
        """The joints along the path, from `q` and with no change of configuration."""
        if model.joint_space:
            trace = self._tracer.joints(path)
            row = min(len(trace.joints), len(path) - 1)
        else:
            trace, row = self._approaches.follow(q, path, guide := self._shown_joints(model, phases, path))
            if guide is not None and not trace.complete:
                trace, row = self._approaches.follow(q, path, None)
        if not trace.complete:
            pose = tool_poses(self.arm, path[row]) if model.joint_space else path[row]
            raise objection(phases[row], pose, trace.limit)
        return trace.joints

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
        return joints if off < 0.02 or JOINT_GOAL in model.carried else None

    def _approach(self, move: Model, pace: float) -> Plan:
        run = move.start(speed=pace)
        retimed = self._retimed(move, *self._samples(Task(move, run, [])))
        seconds = travel_time(retimed, pace)
        return Plan([_segment("approach", run, retimed)], approach=seconds, duration=seconds)

    def _add_motion(self, plan: Plan, task: Task, phases: Array, joints: Array) -> Array:
        model, run, skill = task.model, task.run, task.model.skill
        check_joint_goals(model, phases, joints)
        speed, retimed = float(run.state["speed"].item()), self._retimed(model, phases, joints, task.contact)
        segment = _segment("motion", run, retimed)
        segment.stiffness, segment.yield_force, segment.grips = skill.stiffness, skill.yield_force, task.grips
        segment.contact = task.contact and pack(task.contact.rows)
        plan.segments.append(segment)
        plan.notes += [*task.notes, *places.moved_pours(model, run, task.grips)]
        seconds, asked = travel_time(retimed, speed), float(np.ptp(retimed[:, PHASE])) / speed
        if seconds > 1.02 * asked:
            why = "keep the limits and to feel its way" if task.contact else "keep the limits"
            plan.notes.append(f"slowed to {why}: {seconds:.1f} s instead of {asked:.1f} s")
        if model.periodic:
            seconds *= (float(run.state["stop"].item()) - run.phase) / model.duration
            seconds += easing_time(retimed, speed, run.phase)
        plan.duration = plan.approach + seconds if math.isfinite(seconds) else None
        return retimed

    def _retimed(self, model: Model, phases: Array, joints: Array, contact: Contact | None = None) -> Array:
        step = float(phases[1] - phases[0])
        positions = tool_poses(self.arm, joints)[:, :3]
        rates = fastest_rates(
            self._tracer.box, joints, positions, step, not model.joint_space, not model.periodic
        )
        if contact:
            rates = np.minimum(rates, np.interp(_in_table(model, phases), model.phases, contact.fastest))
        retimed = np.column_stack([phases, rates, joints])
        return one_cycle(retimed, model.duration) if model.periodic else retimed


def warm_up() -> None:
    """Compile or load preflight's kernels now, and not when the user is waiting for the arm."""
    config, arm = stand_in()
    planner, model = Planner(config, arm), joint_move(np.add(arm.home, [[0.0], [0.01]]), 0.5)
    now = Snapshot(Status(mode="run"), arm.home, [0.0] * len(arm.home))
    task = planner.task(model, {"nearest": True}, now, False)
    planner.blending(task, now, False)
    places.check_in_time(task.run, [GripEvent(0.1, 0.2, 0.0)])
    task.run.seek(arm.home)
    is_free(planner._tracer.box, np.array(arm.home))
    catch_up(task.run.state[0], 0.0)


def _distances(path: Array, here: Array, joint_space: bool) -> Array:
    """In metres, with a turn counted by the models' lever."""
    if joint_space:
        return np.asarray(LEVER * np.linalg.norm(path - here, axis=1))
    return np.asarray(
        np.hypot(np.linalg.norm(path[:, :3] - here[:3], axis=1), LEVER * angles(path[:, 3:], here[3:]))
    )


def _in_table(model: Model, phases: Array) -> Array:
    return phases % model.duration if model.periodic else phases


def _segment(stage: Literal["approach", "motion"], run: Run, retimed: Array) -> Segment:
    run.state["reversible"] = True  # on an arm, motion against the path is a hand, which a DMP follows too
    return Segment(stage=stage, state=run.state.tobytes(), table=pack(run.table), retimed=pack(retimed))
