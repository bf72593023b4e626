"""The compiled chain against two implementations that share no arithmetic with it."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hilctl.arms.chain import chain_of, forward_kinematics, inertial_torque, tool_poses, tool_twist
from hilctl.arms.tables import load_arm, shipped_arms
from hilctl.arms.toolbox import toolbox_model
from hilctl.config import ArmConfig, Tool
from hilctl.drivers.sim.model import mjcf

ODD_TOOL = Tool(xyz=(0.03, -0.02, 0.2), rpy=(0.3, -0.5, 1.0), mass=1.2, centre_of_mass=(0.02, 0.01, 0.08))


@pytest.fixture(params=shipped_arms())
def arm(request):
    return load_arm(ArmConfig(driver="sim", model=request.param, tool=ODD_TOOL))


def motions(arm):
    return np.random.default_rng(1).uniform(-3, 3, (10, 3, len(arm.joints)))


def test_pose_and_jacobian_match_the_toolbox(arm):
    chain, robot, twist = chain_of(arm), toolbox_model(arm), np.empty(6)
    for q, dq, _ in motions(arm):
        forward_kinematics(chain, q)
        tool_twist(chain, dq, twist)
        T, pose = robot.fkine(q).A, tool_poses(arm, q)
        np.testing.assert_allclose(pose[:3], T[:3, 3], atol=1e-12)
        np.testing.assert_allclose(Rotation.from_quat(pose[3:]).as_matrix(), T[:3, :3], atol=1e-12)
        np.testing.assert_allclose(chain["jacobian"][: len(q)].T, robot.jacob0(q), atol=1e-12)
        np.testing.assert_allclose(twist, robot.jacob0(q) @ dq, atol=1e-11)


def test_links_and_torque_match_mujoco(arm):
    chain, count = chain_of(arm), len(arm.joints)
    model = mujoco.MjModel.from_xml_string(mjcf(arm))
    model.opt.gravity = 0
    model.opt.disableflags = mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
    data, torque = mujoco.MjData(model), np.empty(count)
    for q, dq, ddq in motions(arm):
        data.qpos, data.qvel, data.qacc = q, dq, ddq
        mujoco.mj_inverse(model, data)
        forward_kinematics(chain, q)
        inertial_torque(chain, dq, ddq, torque)
        np.testing.assert_allclose(chain["link"][: count + 1, :3], data.xpos[: count + 1], atol=1e-12)
        np.testing.assert_allclose(chain["tool"][:3], data.site("tool").xpos, atol=1e-12)
        # One of the Panda's published inertias is not quite physical, and is rounded up for MuJoCo.
        np.testing.assert_allclose(torque, data.qfrc_inverse, atol=0.02 if arm.name == "panda" else 1e-4)


def test_torque_matches_the_toolbox(arm):
    chain, robot = chain_of(arm), toolbox_model(arm)
    q, dq, ddq = motions(arm)[0]
    torque = np.empty(len(q))
    forward_kinematics(chain, q)
    inertial_torque(chain, dq, ddq, torque)
    np.testing.assert_allclose(torque, robot.rne(q, dq, ddq, gravity=[0, 0, 0]), atol=1e-9)
