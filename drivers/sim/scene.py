"""The boxes around the simulated arm: adding and moving them, and grasping the loose ones."""

import mujoco
import numpy as np
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import GRAVITY, Arm
from hilctl.errors import InputError, NotFoundError, RefusedError
from hilctl.geometry.poses import pose_numbers
from hilctl.geometry.vectors import triple
from hilctl.messages.sim import AddBox, BoxState
from hilctl.messages.trackers import Body, Seven
from hilctl.trajectory import Array

from .boxes import add_boxes, place_fingers, set_stiffness
from .contacts import FORCE, PEAK, Contacts
from .mechanisms import check_mechanism, is_handle, opened
from .plant import Plant
from .shapes import check_shape

MOST_BOXES = 32
MECHANISM_MASS = 2.0  # kg, unless one is given
PAD = np.array([[x, 0.0, z] for x in (-0.01, 0.0, 0.01) for z in (0.0, -0.01, -0.02, -0.04)])
"""The points of a finger's pad, in the tool's frame. The fingers travel along y."""
OVERLAP, OVERLAP_FORCE = 0.002, 40.0
"""A box that is put deeper into something than these m, or into the arm with more N, would be flung."""


class Scene:
    """
    Attributes:
        boxes: By name, each at the pose where it was last put or seen.
    """

    def __init__(self, plant: Plant, arm: Arm, table: float) -> None:
        self._plant, self._arm, self._table = plant, arm, table
        self.boxes: dict[str, AddBox] = {}
        self._held: str | None = None
        self._held_width, self._opening = 0.0, arm.gripper_width
        self._contacts = Contacts(plant, 0)

    def add(self, box: AddBox) -> None:
        _check(box)
        if box.name in self.boxes:
            raise RefusedError(f"the scene already has a box named {box.name!r}; remove it, or place it")
        if len(self.boxes) >= MOST_BOXES:
            raise RefusedError(f"a scene holds at most {MOST_BOXES} boxes; remove one first")
        self._put(replace(box, mass=box.mass or MECHANISM_MASS) if is_handle(box) else box)

    def place(self, name: str, pose: list[float]) -> None:
        """A position alone leaves the box turned as it is. The fingers lose a box that they hold."""
        self.state(name)
        box = self._as_they_lie()[name]
        self._put(replace(box, pose=[*pose, *box.pose[3:]] if len(pose) == 3 else pose))

    def remove(self, name: str) -> None:
        self.state(name)
        self._rebuild({other: box for other, box in self._as_they_lie().items() if other != name}, name)

    def state(self, name: str) -> BoxState:
        if name not in self.boxes:
            raise NotFoundError(
                f"the scene has no box named {name!r}; it has {', '.join(self.boxes) or 'none'}"
            )
        x, y, z, qx, qy, qz, qw = self._pose(name)
        row = self._contacts.boxes[self._index(name)]
        force = float(np.linalg.norm(row[FORCE : FORCE + 3]))
        opening = float(self._joint(name).qpos[0]) if is_handle(self.boxes[name]) else 0.0
        return BoxState((x, y, z), (qx, qy, qz, qw), force, float(row[PEAK]), name == self._held, opening)

    def bodies(self) -> dict[str, Body]:
        """The loose boxes, as a perfect tracker would see them."""
        poses = {name: self._pose(name) for name in self._loose()}
        return {name: Body(pose[:3], pose[3:], True) for name, pose in poses.items()}

    def feel(self) -> None:
        """Add the forces of the step just made to the plant's, for its sensors."""
        self._contacts.add_to_plant(-1 if self._held is None else self._index(self._held))

    def width_between(self, opening: float) -> float:
        """Of the box that lies between fingers so far apart; 0 if none does."""
        if self._held is not None:
            return self._held_width
        return min(caught[2] - caught[1], opening) if (caught := self._caught(opening)) else 0.0

    def move_fingers(self, opening: float, squeezing: bool, moving: bool) -> None:
        """Closing fingers centre a box, and hold it while they are `squeezing` it."""
        self._opening = opening
        if self._held is None and (caught := self._caught(opening)):
            name, low, high = caught
            shift = max(-opening / 2 - low, 0.0) + min(opening / 2 - high, 0.0)
            if not is_handle(self.boxes[name]):
                self._joint(name).qpos[:3] += self._tool_axes()[:, 1] * shift
            if squeezing:
                self._held, self._held_width = name, opening
                self._weld(name)
        elif self._held is not None and not squeezing:
            self._plant.data.eq_active[:], self._held = False, None
        if self.boxes:
            place_fingers(self._plant.model, opening, solid=not moving and self._held is None)

    def _put(self, box: AddBox) -> None:
        box = replace(box, pose=[*pose_numbers(box.pose, f"the pose of {box.name!r}"), 0, 0, 0, 1][:7])
        if max(map(abs, box.pose[:3])) > 100:
            raise InputError(
                f"{box.name!r} is at {box.pose[:3]}, over 100 m from the base; the unit is the metre"
            )
        boxes = self._as_they_lie() | {box.name: box}
        self._check_clear(boxes, box)
        self._rebuild(boxes, box.name)

    def _check_clear(self, boxes: dict[str, AddBox], box: AddBox) -> None:
        model = self._specification(boxes).compile()
        place_fingers(model, self._opening, solid=box.name != self._held)
        data, joints = mujoco.MjData(model), len(self._plant.q)
        data.qpos[:joints] = self._plant.q
        for name, opening in self._openings(box.name).items():
            data.joint(f"box{list(boxes).index(name)}").qpos = opening
        mujoco.mj_fwdPosition(model, data)
        own = model.body(f"box{list(boxes).index(box.name)}").id
        for contact in data.contact:
            if own in (bodies := model.geom_bodyid[contact.geom]):
                body = bodies.sum() - own
                of_arm = 0 < body < joints + 2
                if -contact.dist > max(OVERLAP, of_arm * OVERLAP_FORCE / box.stiffness):
                    other = (
                        "the arm" if of_arm else repr(list(boxes)[body - joints - 2]) if body else "the table"
                    )
                    raise RefusedError(
                        f"{box.name!r} would lie {-1000 * contact.dist:.0f} mm inside {other}; "
                        "a box's pose is that of its centre"
                    )

    def _specification(self, boxes: dict[str, AddBox]) -> mujoco.MjSpec:
        spec = self._plant.specification()
        add_boxes(spec, self._arm, self._table, list(boxes.values()))
        return spec

    def _rebuild(self, boxes: dict[str, AddBox], changed: str) -> None:
        """All but the `changed` box go on as they were."""
        plant = self._plant
        speeds = {name: self._joint(name).qvel.copy() for name in self._loose() if name != changed}
        openings = self._openings(changed)
        peaks = dict(zip(self.boxes, self._contacts.boxes[:, PEAK], strict=True))
        plant.rebuild(self._specification(boxes))
        self.boxes, self._contacts = boxes, Contacts(plant, len(boxes))
        set_stiffness(plant.model, list(boxes.values()))
        self._contacts.boxes[:, PEAK] = [peaks[name] if name != changed else 0.0 for name in boxes]
        for name in self._loose():
            self._joint(name).qvel = speeds.get(name, 0.0)
            if is_handle(boxes[name]):
                self._joint(name).qpos = openings.get(name, 0.0)
            else:
                self._joint(name).qfrc_applied[2] = -GRAVITY * (boxes[name].mass or 0.0)
        self._held = None if self._held == changed else self._held
        if self._held is not None:
            self._weld(self._held)
        place_fingers(plant.model, self._opening, solid=self._held is None)

    def _weld(self, name: str) -> None:
        model, tool, pose = self._plant.model, self._plant.tool, self._pose(name)
        weld, back = model.equality(f"grasp{self._index(name)}"), Rotation.from_quat(tool[3:7]).inv()
        turn = (back * Rotation.from_quat(pose[3:])).as_quat(scalar_first=True)
        weld.data[:10] = [0, 0, 0, *back.apply(pose[:3] - tool[:3]), *turn]
        self._plant.data.eq_active[weld.id] = True

    def _caught(self, opening: float) -> tuple[str, float, float] | None:
        """The loose box between the pads, and where it begins and ends along their travel."""
        tool = self._plant.tool[:3]
        for name in self._loose():
            pose, half = self._pose(name), np.array(self.boxes[name].size) / 2
            if np.linalg.norm(pose[:3] - tool) > np.linalg.norm(half) + opening:
                continue
            axes, R = self._tool_axes(), Rotation.from_quat(pose[3:]).as_matrix()
            points, along = (PAD @ axes.T + tool - pose[:3]) @ R, axes[:, 1] @ R + 1e-12
            faces = np.array([(-half - points) / along, (half - points) / along])
            enter, leave = faces.min(axis=0).max(axis=1), faces.max(axis=0).min(axis=1)
            if (hit := enter < leave).any():
                low, high = float(enter[hit].min()), float(leave[hit].max())
                if is_handle(self.boxes[name]):  # it cannot be centred, so the first finger to touch it stops
                    low, high = -max(-low, high), max(-low, high)
                if max(-low, high) < opening / 2 + OVERLAP:
                    return name, low, high
        return None

    def _as_they_lie(self) -> dict[str, AddBox]:
        """A handle keeps the pose that it has when shut."""
        return {
            name: box if is_handle(box) else replace(box, pose=list(self._pose(name)))
            for name, box in self.boxes.items()
        }

    def _openings(self, but: str) -> dict[str, float]:
        handles = [name for name, box in self.boxes.items() if is_handle(box) and name != but]
        return {name: float(self._joint(name).qpos[0]) for name in handles}

    def _pose(self, name: str) -> Seven:
        if self.boxes[name].mass is None:
            x, y, z, qx, qy, qz, qw = self.boxes[name].pose
        elif is_handle(self.boxes[name]):
            x, y, z, qx, qy, qz, qw = opened(self.boxes[name], float(self._joint(name).qpos[0]))
        else:
            x, y, z, qw, qx, qy, qz = self._joint(name).qpos.tolist()
        return x, y, z, qx, qy, qz, qw

    def _tool_axes(self) -> Array:
        return Rotation.from_quat(self._plant.tool[3:7]).as_matrix()

    def _loose(self) -> list[str]:
        return [name for name, box in self.boxes.items() if box.mass is not None]

    def _index(self, name: str) -> int:
        return list(self.boxes).index(name)

    def _joint(self, name: str) -> mujoco._structs._MjDataJointViews:
        return self._plant.data.joint(f"box{self._index(name)}")


def _check(box: AddBox) -> None:
    if not 0 < len(box.name) <= 100 or "/" in box.name:
        raise InputError(f"a box cannot be named {box.name[:100]!r}; give 1 to 100 characters, without /")
    if not all(0.001 <= side <= 10 for side in triple(box.size, "the size")):
        raise InputError(f"the size is {list(box.size)}; each side must be from 0.001 to 10 m")
    if box.mass is not None and not 0.001 <= box.mass <= 100:
        raise InputError(f"the mass is {box.mass:g} kg; give 0.001 to 100 kg, or none for a fixed box")
    if not 10 <= box.stiffness <= 1e9:
        raise InputError(f"the stiffness is {box.stiffness:g} N/m; give 10 to 1e9 N/m")
    check_shape(box)
    check_mechanism(box)
