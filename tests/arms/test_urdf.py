from importlib.resources import files

import mujoco
import numpy as np
import pytest
from arm_rig import Rig
from capsule_gaps import gaps, world_capsules
from scipy.spatial.transform import Rotation

from hilctl.arms.chain import chain_of, forward_kinematics, inertial_torque, tool_poses
from hilctl.arms.tables import load_arm
from hilctl.config import ArmConfig
from hilctl.errors import ConfigError

AXES = ["0 0 1", "0 1 0", "0 -1 0", "1 0 0", "0 0.6 0.8", "0 0 -1", "0 1 0", "-1 0 0", "0 1 0"]
MAKERS = files("rtbdata") / "xacro"
REAL = [
    "kuka_description/kuka_lbr_iiwa/urdf/lbr_iiwa_14_r820.urdf",
    "kuka_description/kuka_kr16/urdf/kr16_2.urdf",
    "abb_irb140_description/urdf/irb140.urdf",
    "unimation_puma560_description/urdf/puma560_robot.urdf",
]


def link(name):
    return f"""<link name="{name}"><inertial><origin xyz="0.01 0.02 0.05" rpy="0.3 0.2 0.1"/>
        <mass value="0.6"/>
        <inertia ixx="0.004" iyy="0.005" izz="0.003" ixy="0.0002" ixz="0.0001" iyz="0"/></inertial></link>"""


def joint(name, kind, parent, child, axis="1 0 0", rpy="0.1 -0.2 0.3"):
    return f"""<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>
        <origin xyz="0.02 0 0.07" rpy="{rpy}"/><axis xyz="{axis}"/>
        <limit lower="-2.5" upper="2.5" effort="50" velocity="2"/></joint>{link(child)}"""


def urdf(count=6, extra=""):
    """Joints about all kinds of axes, each followed by a fixed one."""
    parts = [link("f0")]
    for i in range(1, count + 1):
        parts.append(joint(f"j{i}", "revolute", f"f{i - 1}", f"l{i}", AXES[i - 1]))
        parts.append(
            joint(f"w{i}", "fixed", f"l{i}", f"f{i}", rpy="0 1.5707963267948966 0" if i == 2 else "0 0.1 0")
        )
    return f'<robot name="odd">{"".join(parts)}{extra}</robot>'


@pytest.fixture
def load(tmp_path):
    def load(text, flange=None, encoding="utf-8"):
        (path := tmp_path / "my arm.urdf").write_text(text, encoding=encoding)
        return load_arm(ArmConfig(driver="sim", model=str(path), flange=flange))

    return load


@pytest.mark.parametrize("count", [6, 8])
def test_it_moves_and_weighs_as_mujoco_reads_the_same_file(load, count):
    extra = joint("camera", "fixed", "l3", "lens") + '<mujoco><compiler fusestatic="false"/></mujoco>'
    arm, model = load(urdf(count, extra)), mujoco.MjModel.from_xml_string(urdf(count, extra))
    model.opt.gravity, model.dof_armature = 0, [joint.armature for joint in arm.joints]
    data, chain, torque = mujoco.MjData(model), chain_of(arm), np.empty(count)
    for q, dq, ddq in np.random.default_rng(0).uniform(-2, 2, (5, 3, count)):
        data.qpos, data.qvel, data.qacc = q, dq, ddq
        mujoco.mj_inverse(model, data)
        pose, end = tool_poses(arm, q), data.body(f"f{count}")
        np.testing.assert_allclose(pose[:3], end.xpos, atol=1e-7)
        np.testing.assert_allclose(Rotation.from_quat(pose[3:]).as_matrix().ravel(), end.xmat, atol=1e-7)
        forward_kinematics(chain, q)
        inertial_torque(chain, dq, ddq, torque)
        np.testing.assert_allclose(torque, data.qfrc_inverse, atol=1e-5)


@pytest.mark.parametrize("file", REAL)
def test_a_makers_urdf_stands_clear_and_follows_setpoints(file):
    rig = Rig(str(MAKERS / file))
    arm = rig.host.arm
    assert gaps(arm, arm.home).min() > 0 and world_capsules(arm, arm.home)[2:, :, 2].min() > 0.1
    rig.move(0.3, seconds=1.5)
    rig.sleep(0.5)
    assert rig.state.fault is None
    np.testing.assert_allclose(rig.state.q, np.add(arm.home, 0.3), atol=0.005)


def test_saving_it_otherwise_changes_nothing(load):
    plain = load(urdf())
    mesh = '<visual><geometry><mesh filename="package://gone/link.stl"/></geometry></visual></link>'
    assert load(urdf().replace("</link>", mesh).replace("\n", "\r\n"), encoding="utf-8-sig") == plain
    assert load(urdf(), encoding="utf-16") == plain


def test_the_flange_chooses_among_ends(load):
    fingers = joint("a", "prismatic", "f6", "left") + joint("b", "prismatic", "f6", "right")
    with pytest.raises(ConfigError, match=r"left, right.*arm\.flange"):
        load(urdf(6, fingers))
    assert load(urdf(6, fingers), "f6").joints[-1].mass == pytest.approx(4 * 0.6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (urdf(5), "5 joints.*6 to 8"),
        (urdf(9), "9 joints"),
        (urdf().replace('"j3" type="revolute"', '"j3" type="prismatic"'), "'j3' is prismatic"),
        (urdf().replace("0.02 0 0.07", "20 0 70"), "in metres"),
        (urdf().replace("0.02 0 0.07", "nan 0 0"), "not finite"),
        (urdf().replace("0.02 0 0.07", "${x} 0 0"), "my arm.urdf"),
        (urdf().replace("0 0.6 0.8", "0 0 0"), "'j5' has the axis"),
        (urdf().replace('lower="-2.5"', 'lower="3"'), "lower must be below"),
        (urdf().replace('value="0.6"', 'value="-1"'), "negative"),
        (urdf().replace('<parent link="f2"/>', '<parent link="gone"/>'), "'j3' names a link"),
        (urdf().replace('<parent link="f0"/>', '<parent link="f3"/>'), "loop"),
        (urdf()[:500], "line"),
        ('<robot xmlns:x="http://ros.org/wiki/xacro"><x:include/></robot>', "xacro"),
        ("<mujoco/>", "<robot>"),
        ("<robot name='empty'/>", "link"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_urdf_is_explained(load, text, words):
    with pytest.raises(ConfigError, match=words):
        load(text)


def test_a_missing_file_is_named():
    with pytest.raises(ConfigError, match=r"gone\.urdf: No such file"):
        load_arm(ArmConfig(driver="sim", model="gone.urdf"))
