"""Emulate a UR's controller on a loopback address, until Ctrl-C."""

import argparse
import ipaddress
import selectors
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

from hilctl.arms.tables import shipped_arms
from hilctl.bus import Bus
from hilctl.config import ArmConfig, CellConfig
from hilctl.errors import HilctlError, InputError

from .. import dashboard, grippers, primary
from .peer import Peer
from .robot import EmulatedRobot
from .rtde import RTDEPeer
from .services import DashboardPeer, PrimaryPeer, RobotiqPeer, ScriptPeer

SERVERS: dict[int, type[Peer]] = {
    primary.PORT: PrimaryPeer,
    30003: ScriptPeer,
    30004: RTDEPeer,
    grippers.ROBOTIQ_PORT: RobotiqPeer,
}
EVENTS_PORT = 29998
"""Takes the `emulate` commands where there is no dashboard to take them."""
CB3 = ("ur3", "ur5", "ur10")
MODELS = {model: 125 if model in CB3 else 500 for model in shipped_arms() if model.startswith("ur")}


class Network:
    def __init__(self, address: ipaddress.IPv4Address, robot: EmulatedRobot) -> None:
        self._robot, self._peers = robot, list[Peer]()
        self._selector = selectors.DefaultSelector()
        commands = dashboard.PORT if robot.version[0] < 10 else EVENTS_PORT
        for port, kind in (SERVERS | {commands: DashboardPeer}).items():
            try:
                self._selector.register(
                    socket.create_server((str(address), port)), selectors.EVENT_READ, kind
                )
            except OSError:
                raise InputError(f"port {port} of {address} is taken; give another 127.x.y.z") from None

    def receive(self) -> None:
        for key, _ in self._selector.select(0):
            if isinstance(peer := key.data, Peer):
                try:
                    peer.cut |= not peer.receive()
                except (ValueError, IndexError, struct.error):  # not the protocol
                    peer.cut = True
            elif isinstance(key.fileobj, socket.socket):
                self._peers.append(peer := key.data(key.fileobj.accept()[0], self._robot, self._peers))
                self._selector.register(peer.link, selectors.EVENT_READ, peer)

    def send(self) -> None:
        for peer in list(self._peers):
            peer.cycle()
            if not peer.flush():
                self._selector.unregister(peer.link)
                self._peers.remove(peer)
                peer.link.close()


def emulate(arguments: argparse.Namespace) -> None:
    if not arguments.address.is_loopback:
        raise InputError(f"the emulator listens on loopback only; give 127.x.y.z, not {arguments.address}")
    options = {"object_width": arguments.object_width, "object_mass": arguments.object_mass, "latency": 0}
    options["realism"] = "ideal"  # the emulator has the errors of its own sensor
    arm = ArmConfig(driver="sim", model=arguments.model, options=options)
    newer = (10, 10) if arguments.polyscope_x else (5, 15)
    robot = EmulatedRobot(
        CellConfig(rate=MODELS[arguments.model], arm=arm), (3, 15) if arguments.model in CB3 else newer
    )
    network = Network(arguments.address, robot)
    hand = Bus(arguments.hand).server("arm") if arguments.hand else None
    print(f"Emulating a {arguments.model} at {arguments.address}", flush=True)
    while True:
        robot.clock.wait()
        network.receive()
        network.send()  # on the tick, however long this computer takes over the step
        robot.step()
        if hand:
            hand.serve(robot.sim)


def main() -> None:
    parser = argparse.ArgumentParser("python -m hilctl.drivers.ur.emulator", description=__doc__)
    parser.add_argument("address", type=ipaddress.IPv4Address, help="a loopback address, such as 127.0.0.2")
    parser.add_argument("--model", choices=MODELS, default="ur5e")
    parser.add_argument("--polyscope-x", action="store_true", help="be PolyScope X, with no dashboard")
    parser.add_argument("--object-width", type=float, default=0.0, help="m, of an object between the fingers")
    parser.add_argument("--object-mass", type=float, default=0.0, help="kg")
    parser.add_argument("--hand", type=Path, metavar="FOLDER", help="serve Hand(Bus(FOLDER))")
    try:
        with suppress(KeyboardInterrupt):
            emulate(parser.parse_args())
    except HilctlError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
