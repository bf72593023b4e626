"""Real processes and a real browser: episodes are recorded, marked, redone and reset from the headset."""

import pytest
from headset_session import record_in_vr

from hilctl.client import open_library

pytestmark = pytest.mark.webxr


def test_episode_after_episode_from_the_headset(home):
    printed = record_in_vr(home, episodes=3, reset_every=2, attempts=50)
    assert printed.count("it is good") == 3 and printed.count("it is in the bin") == 1
    with open_library(home) as library:
        takes = [(entry.ref, entry.task, entry.success) for entry in library.list() if entry.kind == "demo"]
        assert takes == [(f"serve@{version}", "Sway", True) for version in (2, 3, 4)]
        for ref, _, _ in takes:
            assert (library.demo(ref)["steering"] == 2).any() and len(library.videos(ref)["front"])
