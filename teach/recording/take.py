"""One take, from its countdown to its file."""

import math
from collections.abc import Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import Final

from msgspec import structs

from hilctl.bus.topics import TOPICS
from hilctl.config import CameraConfig
from hilctl.control.clutch import LET_GO
from hilctl.errors import FaultError, HilctlError, InputError, NoAnswerError, RefusedError
from hilctl.link import Link
from hilctl.messages import LEASE
from hilctl.messages.arm import DescribeArm
from hilctl.messages.control import GetStatus, Guide, Status, Stop, Teleoperate
from hilctl.messages.teach import AddSample, EndReset, StartTake, TakeState
from hilctl.models.objects import BASE, MOST_OBJECTS
from hilctl.trajectory import body_channel

from ..library import Library
from ..library.cards import checked_text
from ..library.store import check_name
from .added import AddedChannels
from .bodies import BodyLog
from .pose_cache import BodyName, PoseCache
from .sources import ArmSource, BodyFrame, BodySource, Notes
from .stream_writer import Messages, StreamWriter
from .videos import VideoLog

MAX_SECONDS = 4 * 3600
MAX_COUNTDOWN = 600
FLUSH_SECONDS = 0.1


class ActiveTake:
    """Its `state` goes from waiting or countdown through recording to kept or discarded."""

    def __init__(
        self,
        id: int,
        plan: StartTake,
        link: Link,
        library: Library,
        poses: PoseCache,
        cameras: Mapping[str, CameraConfig],
    ) -> None:
        """Checks the plan, and starts to wait. A refusal changes nothing."""
        self.plan, self._link, self._library, self._poses = plan, link, library, poses
        self._cameras = cameras
        self.tracker = None if plan.source == "arm" else plan.source.partition("/")[0]
        self._guided = self.tracker is None and plan.guide
        self._of_arm = self.tracker is None or plan.follow
        self.has_arm = self._guided or plan.follow
        """A person is moving the arm, or is about to."""
        self._check_plan()
        self._status = link.ask(GetStatus())
        """As it was when this take last changed the mode. Only a later one can end the take."""
        self._check_cell()
        if plan.follow and self._status.mode != "teleop":
            self._teleoperate(plan.interruptions)

        stage: Final = "waiting" if plan.on_button else "countdown"
        self.state = TakeState(
            id=id, name=plan.name, source=plan.source, stage=stage, can_reset=bool(plan.reset)
        )
        self.attended, self._flushed = link.now(), -math.inf
        self._start = math.inf if plan.on_button else link.now() + plan.countdown
        self._latest_status, self._has_followed = self._status, False
        self._writer: StreamWriter | None = None
        self._body_frame: BodyFrame | None = None
        self._videos: VideoLog | None = None

    def advance(self, messages: Messages) -> None:
        """Records what has arrived. A stop, a fault or the end of its time ends the take."""
        now, state = self._link.now(), self.state
        try:
            if state.stage == "recording":
                self._record(messages, now)
            for status in messages["status"] if state.resetting is None else ():
                if status.stamp > self._status.stamp and self._interrupted_by(status):
                    return self.end("the arm was stopped")
                self._note_clutch(status)
            if state.stage == "countdown":
                state.countdown = max(0.0, self._start - now)
                if self._guided and now > self._start + LEASE:
                    return self.end(f"teach stalled for over {LEASE:g} s at the end of the countdown")
                if not state.countdown:
                    self.begin()
        except HilctlError as error:
            state.faulted = True
            return self.end(str(error))
        if now - self._start >= (self.plan.seconds or MAX_SECONDS):
            self.end("" if self.plan.seconds else f"a take lasts at most {MAX_SECONDS // 3600} hours")
        elif self.plan.lease and now - self.attended > self.plan.lease:
            self.end("its client went away")
        return None

    def begin(self, pressed: BodyName | None = None) -> None:
        """Opens the file, and frees the arm if it is to be guided. `pressed` had its button pressed."""
        plan, link, poses = self.plan, self._link, self._poses
        metadata = {"source": plan.source, "started": datetime.now(UTC).isoformat(), "task": plan.task}
        notes = self._notes = Notes(link.now())
        self._source: ArmSource | BodySource = ArmSource(notes)
        arm = link.ask(DescribeArm())
        if self._of_arm:
            metadata["arm"] = arm.name
        else:
            body = pressed if pressed and "/" not in plan.source else poses.source(plan.source)
            tool = link.ask(GetStatus())
            self._source = BodySource(body, poses.frame(body.tracker), tool, arm.gripper_width, notes)
        objects = self._objects()
        if plan.relative_to and isinstance(plan.relative_to, str):
            reference = poses.body(plan.relative_to)
            self._body_frame = BodyFrame(reference, poses.frame(reference.tracker), notes)
            metadata["relative_to"] = str(reference)
        self._ref, file = self._library.new_recording(plan.name, metadata)
        self._writer = StreamWriter(file, link.now(), self._channels())
        self._bodies = BodyLog(file, objects, notes)
        self._added = AddedChannels(file, notes)
        self._videos = VideoLog(file.path.parent, self._cameras, notes)
        if self._guided:
            link.ask(Guide(self._status.interruptions))
            self._status = self._latest_status = link.ask(GetStatus())
        self._start = self._writer.origin = notes.start = link.now()
        self.state.stage, self.state.countdown, self.state.notes = "recording", 0.0, notes
        self.state.last = ""
        self._writer.add({"status": [structs.replace(self._latest_status, stamp=self._start)]})

    def add(self, sample: AddSample) -> None:
        if not -3600 < (ahead := sample.stamp - self._link.now()) < 1:
            raise InputError(f"the stamp is {ahead:+g} s from now; take it from cell.now()")
        self._added.add(sample, sample.stamp - self._start)

    def begin_reset(self) -> None:
        """Takes the arm from the operator, for the client to move. A held grip means a slip of the thumb."""
        if self.plan.reset and self.state.stage == "waiting" and not self._latest_status.clutch:
            self.state.resetting = self._link.ask(Stop("replaced", self._status.interruptions))
            self.has_arm = False

    def end_reset(self, request: EndReset) -> None:
        if self.state.resetting is not None:
            self._teleoperate(request.interruptions)
            self.has_arm, self.state.resetting = True, None
            self.state.last = request.problem and f"No reset: {request.problem}"

    def _teleoperate(self, interruptions: int) -> None:
        body = str(self._poses.source(self.plan.source)) if "/" in self.plan.source else None
        self._link.ask(Teleoperate(body, interruptions=interruptions))
        self._status = self._link.ask(GetStatus())

    def end(self, ending: str = "", keep: bool = True, hold: bool = True) -> None:
        """Keeps whatever was recorded, and with `hold` takes the arm back from the person."""
        state = self.state
        state.ending, state.countdown = ending, 0.0
        if state.resetting is not None:  # nobody is left to see the move through
            state.resetting = None
            with suppress(NoAnswerError):
                self._link.ask(Stop())
        if state.stage == "recording":
            self._source.finish(self._link.now())
            if self._body_frame:
                self._add({"state": self._body_frame.finish(self._link.now())})
            if self.plan.follow and not self._has_followed:
                self._notes.append("the arm never followed: that takes a held grip button, or a pedal")
        if hold and (self.plan.follow or (self._guided and state.stage == "recording")):
            with suppress(NoAnswerError):  # without control, the driver brakes
                if self._link.ask(GetStatus()).interruptions == self._status.interruptions:
                    self._link.ask(Stop("replaced"))  # a grip that was just asked for may finish
        keep = keep and state.samples > 0
        try:
            if self._writer:
                self._close(self._writer, keep)
        except HilctlError as error:
            state.ending, state.faulted = ending if state.faulted else str(error), True
        state.stage, state.saved = ("kept", self._ref) if keep else ("discarded", None)

    def _channels(self) -> dict[str, Mapping[str, str]]:
        """Commands are in the base frame, so they go only with the arm's own motion in that frame."""
        topics = TOPICS if self._of_arm and not self._body_frame else ["state"]
        return {topic: TOPICS[topic].in_takes for topic in topics}

    def _close(self, writer: StreamWriter, keep: bool) -> None:
        try:
            with closing(writer):
                self._bodies.flush(self.state.seconds)
                self._added.flush()
                if self._videos:
                    self._videos.close(self.state.seconds)
        except HilctlError:
            if keep:  # a full disk is a good reason to discard
                raise
        finally:
            self._library.end_recording(self._ref, keep)

    def _record(self, messages: Messages, now: float) -> None:
        assert self._writer and self._videos
        states = [state for state in messages["state"] if self._of_arm and state.stamp >= self._start]
        samples = self._source.samples(states, messages["poses"])
        if self._body_frame:
            samples = self._body_frame.express(samples, messages["poses"])
        self._add({topic: messages[topic] for topic in TOPICS if TOPICS[topic].in_takes} | {"state": samples})
        self._bodies.add(messages["poses"], self._start, self.plan.seconds or MAX_SECONDS)
        self._videos.add(messages["pictures"], self.plan.seconds or MAX_SECONDS)
        self.state.silent_cameras = self._videos.silent(self.state.seconds)
        if now - self._flushed >= FLUSH_SECONDS - 1e-6:
            self._flushed = now
            self._added.flush()
            self._writer.flush()
            self._bodies.flush(self.state.seconds)
        if states and states[-1].fault:
            raise FaultError(states[-1].fault)

    def _add(self, messages: Messages) -> None:
        assert self._writer
        start, seconds = self._start, self.plan.seconds or MAX_SECONDS
        kept = {
            topic: [m for m in batch if 0 <= m.stamp - start <= seconds] for topic, batch in messages.items()
        }
        self._writer.add(kept)
        if samples := kept["state"]:
            self.state.samples, self.state.seconds = (
                self.state.samples + len(samples),
                samples[-1].stamp - start,
            )

    def _note_clutch(self, status: Status) -> None:
        """With the arm following, a dropout leaves a pause in the take, and no gap."""
        was_in, self._latest_status = self._latest_status.clutch, status
        self._has_followed |= status.clutch
        cause = status.released_because
        if self.state.stage == "recording" and was_in and not status.clutch and cause not in (None, LET_GO):
            self._notes.add(status.stamp, f"the arm stopped following: {cause}")

    def _interrupted_by(self, status: Status) -> bool:
        if status.fault and self._of_arm:
            raise FaultError(status.fault)
        if self.state.stage == "recording" and not self.has_arm:
            # Runs come and go meanwhile, and count as interruptions of each other.
            return False
        engaged = self.plan.follow or self.state.stage == "recording"
        left = engaged and status.mode != ("teleop" if self.plan.follow else "guide")
        return left or status.interruptions != self._status.interruptions

    def _check_plan(self) -> None:
        plan = self.plan
        check_name(plan.name)
        checked_text(plan.task, "task")
        if plan.seconds is not None and not 0 < plan.seconds <= MAX_SECONDS:
            raise InputError(f"a take cannot last {plan.seconds:g} s; give more than 0, up to {MAX_SECONDS}")
        if not 0 <= plan.countdown <= MAX_COUNTDOWN:
            raise InputError(f"a countdown cannot last {plan.countdown:g} s; give 0 to {MAX_COUNTDOWN}")
        if self.tracker is None and (plan.follow or plan.on_button):
            raise InputError("--follow and --button need a tracker; name one with --source")
        if plan.reset and not (plan.follow and plan.on_button):
            raise InputError("--reset needs --follow and --button")
        if self.tracker is not None:
            self._poses.check_tracker(self.tracker)
        if not (self._of_arm or plan.on_button):
            body = self._poses.source(plan.source)
            BodySource.check(self._poses.frame(body.tracker))
        if plan.relative_to and isinstance(plan.relative_to, str):
            reference = self._poses.body(plan.relative_to)
            BodyFrame.locate(reference, self._poses.frame(reference.tracker))
        self._objects()

    def _objects(self) -> dict[str, BodyName]:
        """The bodies that the skill is to be tied to. Each must be in view."""
        names = self.plan.relative_to if isinstance(self.plan.relative_to, list) else []
        if len(names) > MOST_OBJECTS:
            raise InputError(f"a skill is tied to at most {MOST_OBJECTS} objects, not {len(names)}")
        objects = {name: self._poses.body(name) for name in names}
        for name, body in objects.items():
            BodyFrame.locate(body, self._poses.frame(body.tracker))
            if name == BASE or not body_channel("object", name):
                raise InputError(f"{name!r} cannot name an object; use a short name that is not {BASE!r}")
        return objects

    def _check_cell(self) -> None:
        status = self._status
        if status.fault and self._of_arm:
            raise FaultError(f"the arm has a fault: {status.fault}. Run `hilctl recover` first")
        if status.interruptions != self.plan.interruptions:
            raise RefusedError("the arm was stopped before the take could start")
        if self.has_arm and status.mode == "run":
            raise RefusedError(f"the arm is running {status.model}; end that first with `hilctl stop`")
