"""An OpenXR session that only reads poses and buttons."""

import ctypes
from contextlib import suppress
from typing import Any

from hilctl.errors import DeviceError
from hilctl.messages.trackers import Body

CONTROLLERS = {"left": "/user/hand/left", "right": "/user/hand/right"}
ROLES = {
    role: f"/user/vive_tracker_htcx/role/{role}"
    for role in (
        *("handheld_object", "camera", "keyboard", "chest", "waist"),
        *(f"{side}_{part}" for side in CONTROLLERS for part in ("foot", "knee", "elbow", "shoulder")),
    )
}
BUTTONS = ("grip", "trigger", "record", "align")
WAND = ("squeeze/click", "trigger/value", "menu/click", "trackpad/click")
LETTERED = ("squeeze/value", "trigger/value", "a/click", "b/click")
INPUTS: dict[str, dict[str, tuple[str, ...]]] = {
    "valve/index_controller": dict.fromkeys(CONTROLLERS.values(), LETTERED),
    "htc/vive_controller": dict.fromkeys(CONTROLLERS.values(), WAND),
    "oculus/touch_controller": {
        CONTROLLERS["left"]: (*LETTERED[:2], "x/click", "y/click"),
        CONTROLLERS["right"]: LETTERED,
    },
    "htc/vive_tracker_htcx": dict.fromkeys(ROLES.values(), WAND),
}
"""For each kind of device and each place that it can be in, the inputs that serve as BUTTONS."""

PULSE = 0.08


class OpenXRSession:
    """A session that draws nothing. Destroying the instance frees all that it holds."""

    def __init__(self, xr: Any, instance: Any, places: dict[str, str]) -> None:
        self._xr, self._instance, self._running = xr, instance, False
        self._changes: list[int] = []
        system = xr.get_system(instance, xr.SystemGetInfo(xr.FormFactor.HEAD_MOUNTED_DISPLAY))
        self._session = xr.create_session(instance, xr.SessionCreateInfo(system_id=system))
        self._paths = {name: xr.string_to_path(instance, place) for name, place in places.items()}
        self._set = xr.create_action_set(instance, xr.ActionSetCreateInfo("hilctl", "hilctl"))
        kinds = dict.fromkeys(BUTTONS, xr.ActionType.FLOAT_INPUT)
        kinds |= {"pose": xr.ActionType.POSE_INPUT, "pulse": xr.ActionType.VIBRATION_OUTPUT}
        self._actions = {
            name: xr.create_action(
                self._set,
                xr.ActionCreateInfo(
                    name, kind, subaction_paths=list(self._paths.values()), localized_action_name=name
                ),
            )
            for name, kind in kinds.items()
        }
        known = [profile for profile, inputs in INPUTS.items() if set(inputs) <= set(places.values())]
        if not sum(self._bind(profile) for profile in known):
            raise DeviceError(
                "the OpenXR runtime accepts none of the controllers that hilctl knows; use SteamVR or Monado"
            )
        xr.attach_session_action_sets(self._session, xr.SessionActionSetsAttachInfo(action_sets=[self._set]))
        self._stage = xr.create_reference_space(
            self._session, xr.ReferenceSpaceCreateInfo(xr.ReferenceSpaceType.STAGE)
        )
        self._spaces = {
            name: xr.create_action_space(self._session, xr.ActionSpaceCreateInfo(self._actions["pose"], path))
            for name, path in self._paths.items()
        }

    def handle_events(self, stamp: float) -> bool:
        """Whether the stage's origin has moved."""
        xr = self._xr
        with suppress(xr.EventUnavailable):
            while True:
                event = xr.poll_event(self._instance)
                if event.type == xr.StructureType.EVENT_DATA_SESSION_STATE_CHANGED:
                    self._enter(xr.SessionState(_read_as(xr.EventDataSessionStateChanged, event).state))
                elif event.type == xr.StructureType.EVENT_DATA_REFERENCE_SPACE_CHANGE_PENDING:
                    change = _read_as(xr.EventDataReferenceSpaceChangePending, event)
                    if change.reference_space_type == xr.ReferenceSpaceType.STAGE:
                        self._changes.append(change.change_time)
                elif event.type == xr.StructureType.EVENT_DATA_INSTANCE_LOSS_PENDING:
                    raise DeviceError("the OpenXR runtime is closing; start it again")
        now, pending = self._time(stamp).value, self._changes
        self._changes = [when for when in pending if when > now]
        return len(self._changes) < len(pending)

    def bodies(self, stamp: float) -> dict[str, Body] | None:
        """None while the runtime withholds input."""
        xr = self._xr
        if not self._running:
            return None
        try:
            xr.sync_actions(
                self._session, xr.ActionsSyncInfo(active_action_sets=[xr.ActiveActionSet(self._set)])
            )
        except xr.SessionNotFocused:
            return None
        flags, when, bodies = xr.SpaceLocationFlags, self._time(stamp), {}
        # A pose that is merely valid is the runtime's guess at a device that it cannot see.
        tracked = flags.POSITION_TRACKED_BIT | flags.ORIENTATION_TRACKED_BIT
        for name, path in self._paths.items():
            if name in CONTROLLERS or self._state(xr.get_action_state_pose, "pose", path).is_active:
                location = xr.locate_space(self._spaces[name], self._stage, when)
                p, q = location.pose.position, location.pose.orientation
                buttons = {
                    key: self._state(xr.get_action_state_float, key, path).current_state for key in BUTTONS
                }
                valid = location.location_flags & tracked == tracked
                bodies[name] = Body((p.x, p.y, p.z), (q.x, q.y, q.z, q.w), valid, buttons)
        return bodies

    def pulse(self, names: list[str]) -> None:
        xr = self._xr
        for name in names:
            target = xr.HapticActionInfo(self._actions["pulse"], self._paths[name])
            with suppress(xr.SessionNotFocused):
                xr.apply_haptic_feedback(self._session, target, xr.HapticVibration(int(PULSE * 1e9), 0, 1))

    def _bind(self, profile: str) -> bool:
        """One path that a runtime rejects voids a whole suggestion, so each place is first tried alone."""
        places = INPUTS[profile].items()
        accepted = {place: buttons for place, buttons in places if self._suggest(profile, {place: buttons})}
        return bool(accepted) and self._suggest(profile, accepted)

    def _suggest(self, profile: str, inputs: dict[str, tuple[str, ...]]) -> bool:
        """It replaces the profile's earlier bindings, if the runtime accepts it."""
        xr = self._xr
        bindings = []
        for place, buttons in inputs.items():
            parts = {"pose": "input/grip/pose", "pulse": "output/haptic"}
            parts |= {name: f"input/{part}" for name, part in zip(BUTTONS, buttons, strict=True)}
            bindings += [
                xr.ActionSuggestedBinding(
                    self._actions[name], xr.string_to_path(self._instance, f"{place}/{part}")
                )
                for name, part in parts.items()
            ]
        path = xr.string_to_path(self._instance, f"/interaction_profiles/{profile}")
        try:
            xr.suggest_interaction_profile_bindings(
                self._instance, xr.InteractionProfileSuggestedBinding(path, suggested_bindings=bindings)
            )
        except (xr.PathUnsupportedError, xr.PathInvalidError):
            return False
        return True

    def _enter(self, state: Any) -> None:
        xr = self._xr
        if state == xr.SessionState.READY:
            xr.begin_session(self._session, xr.SessionBeginInfo(xr.ViewConfigurationType.PRIMARY_STEREO))
            self._running = True
        elif state in (xr.SessionState.STOPPING, xr.SessionState.LOSS_PENDING, xr.SessionState.EXITING):
            raise DeviceError("the OpenXR runtime has ended the session; start it again")

    def _state(self, read: Any, action: str, path: Any) -> Any:
        return read(self._session, self._xr.ActionStateGetInfo(self._actions[action], path))

    def _time(self, stamp: float) -> Any:
        moment = self._xr.timespec(*divmod(int(stamp * 1e9), 10**9))
        return self._xr.convert_timespec_time_to_time_khr(self._instance, moment)


def _read_as(kind: Any, event: Any) -> Any:
    return ctypes.cast(ctypes.byref(event), ctypes.POINTER(kind)).contents
