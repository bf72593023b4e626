"""franka-sim with its limits enforced, run by its own Python for `franka_rig`.

It takes one JSON call of a `Bench` method on each line of its input. The protocol and every check are
franka-sim's. Added here are what it lacks: a flange and a tool, a person, a load, the
biased torques and wrench that they cause, and the refusal of settings during a reflex.
"""

import json
import logging
import os
import socket
import struct
import sys
import threading
import time
from contextlib import suppress

import mujoco
import numpy as np
from franka_sim import mujoco_franka_sim
from franka_sim.franka_protocol import ConnectStatus, RobotMode
from franka_sim.franka_sim_server import FrankaSimServer

LOCKSTEP = float(os.environ.get("FRANKA_LOCKSTEP", "0.45"))
"""Seconds for which a cycle waits for its command. After one such wait, cycles are lost at 1 kHz."""
HALF = 0.5**0.5
FLANGE = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0.107], [0, 0, 0, 1]])
TOOL = np.array([[HALF, HALF, 0, 0], [-HALF, HALF, 0, 0], [0, 0, 1, 0.1034], [0, 0, 0, 1]])
WEIGHT = np.array([0, 0, -9.81])
NOT_POSSIBLE = 1
BIAS = np.array([0.6, -1.0, 0.4, 0.6, 0.15, -0.2, 0.1])
"""N·m of error in each joint's estimate, which turns with the posture. It is about 3 N at the tool."""


class Physics(mujoco_franka_sim.MujocoFrankaSim):
    wrench = np.zeros(6)
    torque = np.zeros(7)

    def update_ee_transform(self, f_t_ee):
        super().update_ee_transform((FLANGE @ np.reshape(f_t_ee, (4, 4)).T).T.ravel())

    def _apply_control(self):
        super()._apply_control()
        self.data.qfrc_applied[:] += self.wrench @ self._state_snapshot["O_J_EE"] + self.torque


class Server(FrankaSimServer):
    def __init__(self, host, physics, clock):
        super().__init__(
            host=host,
            physics_sim=physics,
            enforce_motion_limits=True,
            enforce_comm_constraints=True,
            gripper_object_width=0.04,
        )
        self.trips, self.settings, self.fastest = [], {}, 0.0
        self.force, self.hung, self.grip, self.version = np.zeros(3), 0.0, None, None
        self.bias, self.stubborn, self.lossy = 1.0, False, False
        self.received, self._clock = {}, clock
        self.cutting, self._sent_before_cut, self.surface = False, None, None

    def reset_state(self):
        """As a robot does, keep the load and the errors from one connection to the next."""
        old = self.robot_state.state
        kept = {key: old[key] for key in ("m_load", "F_x_Cload", "errors", "reflex_reason")}
        super().reset_state()
        self.robot_state.state.update(
            kept, F_T_NE=TOOL.T.ravel().tolist(), m_ee=0.73, F_x_Cee=[-0.01, 0, 0.03]
        )
        self.robot_state.state.update(self.settings)
        if any(kept["errors"]):
            self.robot_state.state["robot_mode"] = RobotMode.kReflex
        self._refresh_ee_transform()
        self.physics_sim.step(200 if abs(self.physics_sim.data.qvel).max() > 1e-3 else 1)

    def receive_message(self, client_socket):
        """libfranka looks for a cut only between two states, so one must follow before the session ends."""
        while self.states_sent == self._sent_before_cut and self.transmitting_state:
            time.sleep(0.001)
        self._sent_before_cut = None
        return super().receive_message(client_socket)

    def send_response(self, client_socket, command, command_id, status, version):
        if self.version:
            status, version = ConnectStatus.kIncompatibleLibraryVersion, self.version
        super().send_response(client_socket, command, command_id, status, version)

    def handle_move_command(self, client_socket, header, payload):
        self.received["moves"] = self.received.get("moves", 0) + 1
        super().handle_move_command(client_socket, header, payload)

    def handle_set_collision_behavior_command(self, client_socket, header, payload):
        if not self._rejects(client_socket, header):
            self.received["thresholds"] = np.frombuffer(payload, "<f8").tolist()
            super().handle_set_collision_behavior_command(client_socket, header, payload)

    def handle_set_ee_to_k_command(self, client_socket, header, payload):
        if not self._rejects(client_socket, header):
            super().handle_set_ee_to_k_command(client_socket, header, payload)

    def handle_automatic_error_recovery_command(self, client_socket, header, payload):
        if not (self.stubborn and self._rejects(client_socket, header)):
            super().handle_automatic_error_recovery_command(client_socket, header, payload)

    def _rejects(self, client_socket, header):
        if in_reflex := self.robot_state.state["robot_mode"] == RobotMode.kReflex:
            self.received["rejections"] = self.received.get("rejections", 0) + 1
            self._send_tcp(
                client_socket, struct.pack("<3IB", header.command, header.command_id, 13, NOT_POSSIBLE)
            )
        return in_reflex

    def handle_set_load_command(self, client_socket, header, payload):
        if self.current_motion_id:
            self.trips.append("a load was set during a motion, which a robot refuses")
        if not self._rejects(client_socket, header):
            super().handle_set_load_command(client_socket, header, payload)

    def _abort_with_error(self, error_index, reason, motion_id=0):
        self.trips.append(reason)
        super()._abort_with_error(error_index, reason, motion_id)

    def _account_for_communication_cycle(self):
        super()._account_for_communication_cycle()
        if self.lossy:
            self.robot_state.state["control_command_success_rate"] *= 0.9

    def _drain_gate(self, answer_deadline=0.0):
        """The arm advances one step for each state, so that a stalled machine stalls the arm too."""
        waited = super()._drain_gate(answer_deadline + (0 if self.comm.consecutive_lost else LOCKSTEP))
        self._act()
        self.physics_sim.step()
        self._clock[0] += 1
        if self.cutting:
            self.cutting, self._sent_before_cut = False, self.states_sent
            self.client_socket.shutdown(socket.SHUT_RDWR)
        return waited

    def _act(self):
        physics, state = self.physics_sim, self.robot_state.state
        now = physics.get_robot_state()
        pose = now["O_T_EE"].reshape(4, 4).T
        force, moment = self.force + (self.hung - state["m_load"]) * WEIGHT, np.zeros(3)
        if grip := self.grip:
            start, offset, began, seconds = grip
            share = min((physics.data.time - began) / seconds, 1)
            goal = start[:3, 3] + offset * share**2 * (3 - 2 * share)
            twist, turn = now["O_J_EE"] @ now["dq"], start[:3, :3] @ pose[:3, :3].T
            force = force + 2000 * (goal - pose[:3, 3]) - 100 * twist[:3]
            moment = 10 * (turn - turn.T)[[2, 0, 1], [1, 2, 0]] - twist[3:]
        if self.surface is not None and (depth := self.surface - pose[2, 3]) > 0:
            velocity = (now["O_J_EE"] @ now["dq"])[:3]
            normal = max(20e3 * depth - 50 * velocity[2], 0.0)
            sliding = velocity[:2] / max(np.linalg.norm(velocity[:2]), 0.01)
            force = force + normal * np.r_[-0.3 * sliding, 1]
        physics.wrench = np.concatenate([force, moment])
        # libfranka's sign: what the robot exerts is positive. Its wrench best explains its torques.
        jacobian, bias = now["O_J_EE"], self.bias * BIAS * (1 + 0.3 * np.sin(2 * now["q"]))
        torque = bias - physics.wrench @ jacobian - physics.torque
        wrench = np.linalg.solve(jacobian @ jacobian.T + 1e-9 * np.eye(6), jacobian @ torque)
        state["tau_ext_hat_filtered"] = torque.tolist()
        state["K_F_ext_hat_K"] = (wrench.reshape(2, 3) @ pose[:3, :3]).ravel().tolist()
        self.fastest = max(self.fastest, abs(now["dq"]).max())


class Bench:
    def __init__(self, server):
        self._server, self._physics = server, server.physics_sim
        self._hand_free = threading.Event()
        self._as_a_real_hand(server.gripper_server.backend)

    def look(self):
        """`fastest` is the greatest joint speed since the last look."""
        server, now = self._server, self._physics.get_robot_state()
        fastest, server.fastest = server.fastest, 0.0
        return server.received | {
            "q": now["q"].tolist(),
            "dq": now["dq"].tolist(),
            "position": now["O_T_EE"][12:15].tolist(),
            "time": self._physics.data.time,
            "fastest": fastest,
            "force": self._physics.wrench[:3].tolist(),
            "torque": list(map(float, server.robot_state.state["tau_J_d"])),
            "trips": server.trips,
            "connected": server.connection_running,
            "controlled": bool(server.current_motion_id),
            "load": [server.robot_state.state["m_load"], *server.robot_state.state["F_x_Cload"]],
        }

    def reset(self, q):
        """A fresh robot at `q`. No client may be connected."""
        server, physics = self._server, self._physics
        self.release()
        server.trips, server.settings, server.received, server.hung, server.version = [], {}, {}, 0.0, None
        server.robot_state.state.update(m_load=0.0, errors=[False] * 41, reflex_reason=[False] * 41)
        server.bias, server.stubborn, server.lossy = 1.0, False, False
        self.jam_hand(False)
        server.gripper_server.backend.homing()
        physics.data.qpos[:] = q
        physics.data.qvel[:] = physics.wrench[:] = 0
        physics.update_joint_positions(q)
        physics.set_control_mode(mujoco_franka_sim.ControlMode.POSITION)
        mujoco.mj_forward(physics.model, physics.data)

    def configure(self, settings):
        """Fields of the state for the next connections, as Desk would set them."""
        self._server.settings = settings

    def bias(self, share):
        self._server.bias = share

    def refuse_recovery(self, stubborn):
        self._server.stubborn = stubborn

    def lose_commands(self):
        """One in ten, by the robot's account."""
        self._server.lossy = True

    def speak(self, version):
        self._server.version = version

    def lead(self, offset, seconds):
        """Grip the tool, move it, and keep hold."""
        start = self._physics.get_robot_state()["O_T_EE"].reshape(4, 4).T
        self._server.grip = start, np.array(offset), self._physics.data.time, seconds

    def press(self, force):
        self._server.force = np.array(force, float)

    def turn(self, joint, torque):
        self._physics.torque = np.eye(7)[joint] * torque

    def surface(self, height):
        """A plane of 20 N/mm that bears on the tool point, or None."""
        self._server.surface = height

    def hang(self, kg):
        self._server.hung = kg

    def release(self):
        self._server.grip, self._server.force, self._physics.torque = None, np.zeros(3), np.zeros(7)

    def reflex(self, index):
        self._server._abort_with_error(index, "a reflex was asked for")

    def cut(self):
        self._server.cutting = True

    def jam_hand(self, jammed):
        (self._hand_free.clear if jammed else self._hand_free.set)()

    def _as_a_real_hand(self, hand):
        """franka-sim's fingers always arrive at once, and grasp as often as they are told to."""
        move, grasp = hand.move, hand.grasp

        def slow_move(width, *arguments):
            self._hand_free.wait()
            if hand.is_grasped and width < hand.width:
                self._server.trips.append("the fingers were sent through an object, which hangs a hand")
            return move(width, *arguments)

        def single_grasp(*arguments):
            if hand.is_grasped:
                self._server.trips.append("a second grasp was sent, which a hand fails")
            return grasp(*arguments)

        hand.move, hand.grasp = slow_move, single_grasp


def main(host, model, clock):
    logging.disable(logging.WARNING)
    physics = Physics(model_path=model)
    physics.initialize_simulation()
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(70))
    server = Server(host, physics, np.memmap(clock, np.int64))
    server._bind_listener()
    server.start_gripper_server()
    threading.Thread(target=server.run_server, daemon=True).start()
    while not (server.running and server.gripper_server.running):
        time.sleep(0.01)
    bench = Bench(server)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(getattr(bench, name)(*arguments)), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
