import math

import numpy as np
import pytest
import yaml
from capsule_gaps import gaps, world_capsules
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import Capsule
from hilctl.arms.chain import tool_poses
from hilctl.arms.tables import load_arm, shipped_arms
from hilctl.config import ArmConfig, Tool
from hilctl.errors import ConfigError


class MakersLoader(yaml.SafeLoader):
    pass


MakersLoader.add_constructor("!degrees", lambda _, node: math.radians(float(node.value)))


def makers(data, folder, name):
    return yaml.load((data / "arms" / folder / f"{name}.yaml").read_text(), MakersLoader)


def load(model, **settings):
    return load_arm(ArmConfig(driver="sim", model=model, **settings))


def close(actual, expected):
    np.testing.assert_allclose(actual, np.array(expected, float), rtol=1e-5, atol=1e-8)


def assert_placed_as(joint, origin):
    close(joint.xyz, [origin[axis] for axis in "xyz"])
    theirs = Rotation.from_euler("xyz", [origin["roll"], origin["pitch"], origin["yaw"]])
    assert (theirs.inv() * Rotation.from_euler("xyz", joint.rpy)).magnitude() < 1e-8


@pytest.mark.parametrize(("name", "folder"), [("fr3", "fr3"), ("panda", "fer")])
def test_franka_tables_hold_the_makers_figures(data, name, folder):
    kinematics, limits, links = (makers(data, folder, f) for f in ("kinematics", "joint_limits", "inertials"))
    arm = load(name)
    for number, joint in enumerate(arm.joints, 1):
        assert_placed_as(joint, kinematics[f"joint{number}"]["kinematic"])
        for key, value in limits[f"joint{number}"]["limit"].items():
            close(getattr(joint, key), value)
        link = links[f"link{number}"]
        close(joint.mass, link["mass"])
        close(joint.centre_of_mass, link["origin"]["xyz"].split())
        close(joint.inertia, [link["inertia"][key] for key in ("xx", "yy", "zz", "xy", "xz", "yz")])
    close(arm.flange_xyz, [kinematics["joint8"]["kinematic"][axis] for axis in "xyz"])


def test_ur_tables_hold_the_makers_figures(data):
    names = {folder.name for folder in (data / "arms").glob("ur*")} & set(shipped_arms())
    assert len(names) >= 8
    for name in sorted(names):
        assert_ur_table(data, name)


def assert_ur_table(data, name):
    kinematics = makers(data, name, "default_kinematics")["kinematics"]
    limits = makers(data, name, "joint_limits")["joint_limits"].values()
    bodies = makers(data, name, "physical_parameters")["inertia_parameters"]
    for joint, limit, link in zip(load(name).joints, limits, bodies["tensor"], strict=True):
        assert_placed_as(joint, kinematics[link])
        close([joint.velocity, joint.effort], [limit["max_velocity"], limit["max_effort"]])
        close(
            [joint.lower, joint.upper],
            [limit.get("min_position", -math.tau), limit.get("max_position", math.tau)],
        )
        close(joint.mass, bodies[f"{link}_mass"])
        close(joint.centre_of_mass, list(bodies["center_of_mass"][f"{link}_cog"].values()))
        theirs = [[float(bodies["tensor"][link]["i" + "".join(sorted(a + b))]) for a in "xyz"] for b in "xyz"]
        turn = Rotation.from_euler("xyz", list(bodies["rotation"][link].values())).as_matrix()
        close(joint.inertia, (turn @ theirs @ turn.T)[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]])


def test_a_ur_is_in_its_own_base_frame():
    arm = load("ur5e", tool=Tool())
    close(tool_poses(arm, np.zeros(6))[:3], [-0.425 - 0.3922, -0.1333 - 0.0996, 0.1625 - 0.0997])


@pytest.mark.parametrize("name", shipped_arms())
def test_at_home_the_tool_points_down_and_nothing_touches(name):
    arm = load(name)
    pose = tool_poses(arm, arm.home)
    assert pose[0] > 0.25 and abs(pose[3]) > 0.9999
    assert gaps(arm, arm.home).min() > 0.02


@pytest.mark.parametrize("name", ["fr3", "ur3e", "ur20"])
@pytest.mark.parametrize(
    "tool", [None, Tool(), Tool(xyz=(0.02, 0, 0.3), radius=0.01), Tool(xyz=(0, 0, 0.02))]
)
def test_the_tool_point_is_the_lowest_of_the_wrist(name, tool):
    arm = load(name, tool=tool)
    ends = world_capsules(arm, arm.home)
    lowest = min(
        ends[i, :, 2].min() - c.radius for i, c in enumerate(arm.capsules) if c.link >= len(arm.joints) - 1
    )
    assert lowest == pytest.approx(tool_poses(arm, arm.home)[2], abs=1e-5)


CORNERS = {
    "panda": {0: (-148, 43, 0), 2: (0, -74, 78), 5: (0, 126, 29), 7: (76, 32, 75)},
    "fr3": {0: (-152, 36, 0), 4: (-52, 51, 66), 5: (8, 128, 29), 7: (76, 32, 73)},
    "ur3": {0: (-12, 99, 5), 2: (-239, -30, 176), 3: (1, 37, 68), 5: (27, -45, -3)},
    "ur5": {0: (-5, 110, 7), 2: (-467, 41, 71), 3: (-1, -58, 68), 5: (-31, -56, -6)},
    "ur10": {1: (-69, -12, 81), 2: (-669, 15, 123), 3: (8, 57, 116), 5: (41, -53, -8)},
    "ur3e": {1: (-40, -9, 53), 5: (27, -43, -3)},
    "ur5e": {1: (-52, -13, 64), 2: (-432, 57, 65), 3: (51, 29, 60), 5: (-31, -56, -4)},
    "ur10e": {1: (68, -16, 87), 5: (-40, -53, -9)},
    "ur20": {2: (-862, -76, 143), 3: (10, -74, 136)},
}
"""By link, a point of the maker's mesh that a capsule easily misses, in mm in the link's frame."""


@pytest.mark.parametrize("name", CORNERS)
def test_the_corners_of_the_links_stay_within_the_limits_margin_of_the_capsules(name):
    arm = load(name)
    corners = [Capsule(link, *[np.divide(point, 1000)] * 2, 0.0) for link, point in CORNERS[name].items()]
    marked = replace(arm, capsules=arm.capsules + corners)
    for q in np.random.default_rng(0).uniform(-2, 2, (5, len(arm.joints))):
        ends, count = world_capsules(marked, q), len(arm.capsules)
        axes = np.linspace(ends[:count, 0], ends[:count, 1], 400)
        for corner in ends[count:, 0]:
            assert (np.linalg.norm(axes - corner, axis=2) - [c.radius for c in arm.capsules]).min() < 0.004


@pytest.mark.parametrize("name", ["fr3", "ur3", "ur15", "ur20", "ur30"])
def test_no_pair_is_mostly_in_contact(name):
    arm = load(name)
    lower, upper = np.array([[joint.lower, joint.upper] for joint in arm.joints]).T
    touching = np.mean(
        [gaps(arm, q) < 0 for q in np.random.default_rng(0).uniform(lower, upper, (200, len(lower)))], 0
    )
    assert 0 < touching.max() < 0.3


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model": "ur7"}, "'ur7'.*ur5e"),
        ({"model": "../sim"}, "give one of"),
        ({"model": "fr3", "home": [0] * 6}, "6 angles.*7 joints"),
        ({"model": "fr3", "home": [0, 0, 0, 0, 0, 1, 0]}, "joint 4 at 0.*-3.042"),
        ({"model": "fr3", "tool": Tool(mass=4)}, "4 kg.*3 kg"),
        ({"model": "fr3", "flange": "link8"}, "only a URDF"),
    ],
)
def test_wrong_settings_are_named(settings, words):
    with pytest.raises(ConfigError, match=words):
        load(**settings)
