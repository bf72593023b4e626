"""Which bindings a session ends up with. The structures are pyopenxr's, and the runtime is a stand-in."""

from unittest.mock import Mock

import pytest

from hilctl.drivers.trackers.openxr_session import CONTROLLERS, ROLES, OpenXRSession
from hilctl.errors import DeviceError

xr = pytest.importorskip("xr")


def bound_places(monkeypatch, rejected):
    """For each profile. As in OpenXR, one bad path voids a suggestion, and a good one replaces the last."""
    paths, bound = [None], {}

    def string_to_path(_, text):
        paths.append(text)
        return xr.Path(len(paths) - 1)

    def suggest(_, suggestion):
        profile = paths[suggestion.interaction_profile].removeprefix("/interaction_profiles/")
        inputs = [paths[binding.binding] for binding in suggestion.suggested_bindings]
        if any(rejected in f"{profile} {path}" for path in inputs):
            raise xr.PathUnsupportedError
        bound[profile] = {path.split("/")[-4] for path in inputs if path.endswith("/input/grip/pose")}

    for call in """get_system create_session attach_session_action_sets create_reference_space
        create_action_space""".split():  # noqa: SIM905
        monkeypatch.setattr(xr, call, Mock(return_value=1))
    monkeypatch.setattr(xr, "create_action_set", lambda *_: xr.ActionSet())
    monkeypatch.setattr(xr, "create_action", lambda *_: xr.Action())
    monkeypatch.setattr(xr, "string_to_path", string_to_path)
    monkeypatch.setattr(xr, "suggest_interaction_profile_bindings", suggest)
    OpenXRSession(xr, None, CONTROLLERS | ROLES)
    return bound


def test_a_rejected_role_costs_only_that_role(monkeypatch):
    bound = bound_places(monkeypatch, "handheld_object")
    assert bound["htc/vive_tracker_htcx"] == set(ROLES) - {"handheld_object"}
    assert bound["valve/index_controller"] == set(CONTROLLERS)


def test_a_rejected_profile_costs_only_that_profile(monkeypatch):
    assert set(bound_places(monkeypatch, "htc/")) == {"valve/index_controller", "oculus/touch_controller"}


def test_a_runtime_that_rejects_everything_is_named(monkeypatch):
    with pytest.raises(DeviceError, match="accepts none of the controllers"):
        bound_places(monkeypatch, "/user/")
