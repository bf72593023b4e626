"""The things around the simulated arm: `cell.scene`."""

from collections.abc import Iterator, Sequence

from hilctl.errors import InputError
from hilctl.geometry.poses import PoseLike, pose_numbers
from hilctl.geometry.vectors import triple
from hilctl.link import Link
from hilctl.messages import Quaternion, Triple
from hilctl.messages.sim import BOX_STIFFNESS, AddBox, GetBox, ListBoxes, PlaceBox, RemoveBox, SetBias, Shape


class Box:
    """One thing of a scene. Each property is the simulator's truth at the moment that it is read."""

    def __init__(self, link: Link, name: str) -> None:
        self._link, self.name = link, name

    @property
    def position(self) -> Triple:
        """Of its centre, in the base frame."""
        return self._link.ask(GetBox(self.name)).position

    @property
    def quat_xyzw(self) -> Quaternion:
        """Its orientation in the base frame."""
        return self._link.ask(GetBox(self.name)).quat_xyzw

    @property
    def force(self) -> float:
        """N between the box and the arm, or whatever the arm holds."""
        return self._link.ask(GetBox(self.name)).force

    @property
    def peak_force(self) -> float:
        """The greatest `force` since the box was added or placed."""
        return self._link.ask(GetBox(self.name)).peak_force

    @property
    def held(self) -> bool:
        """Whether the gripper has it."""
        return self._link.ask(GetBox(self.name)).held

    @property
    def opening(self) -> float:
        """How far a drawer has slid, in m, or a door has turned, in rad."""
        return self._link.ask(GetBox(self.name)).opening

    def __repr__(self) -> str:
        return f"<Box {self.name!r}>"


class Scene:
    """Things that the arm can run into or pick up. Control is not told of them, and has to feel them."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def add(
        self,
        name: str,
        size: Sequence[float],
        at: PoseLike,
        *,
        mass: float | None = None,
        stiffness: float = BOX_STIFFNESS,
        shape: Shape = "box",
        hole: float | None = None,
        slide: Sequence[float] | None = None,
        hinge: Sequence[float] | None = None,
        resistance: float = 0.0,
    ) -> Box:
        """Put a thing with this size along its own axes, in m, with its centre at a pose or a position.

        Args:
            mass: in kg, makes it loose: it falls, can be grasped, and is a tracked body of that name.
            stiffness: in N/m, at each point where the arm touches it.
            shape: a "box", a "cylinder" about its z axis, or a "ball".
            hole: the diameter of a round hole through a fixed box, along its z axis.
            slide: makes it the handle of a drawer, with this travel in its own frame.
            hinge: makes it the handle of a door, which turns about z through this point of its own frame.
            resistance: the friction of the drawer or the door, in N at the handle.
        """
        pose = pose_numbers(at, f"the pose of {name!r}")
        request = AddBox(name, triple(size, "the size"), pose, mass, stiffness, shape, hole)
        request.slide = None if slide is None else triple(slide, "the slide")
        request.hinge = None if hinge is None else triple(hinge, "the hinge")
        request.resistance = resistance
        self._link.ask(request)
        return self._settled(name)

    def place(self, name: str, pose: PoseLike) -> None:
        """Put a box elsewhere, at once and at rest. A position alone leaves it turned as it is."""
        self._link.ask(PlaceBox(name, pose_numbers(pose, f"the pose of {name!r}")))
        self._settled(name)

    def remove(self, name: str) -> None:
        """Take a thing away."""
        self._link.ask(RemoveBox(name))

    def bias(self, wrench: Sequence[float]) -> None:
        """Make the force reading wrong by three forces in N, or by those and three moments in N·m.

        They are along the base's axes, replace the last bias, and add to the errors of `realism`.
        """
        if not hasattr(wrench, "__len__") or len(wrench) not in (3, 6):
            raise InputError(f"the bias is {wrench!r}; give three forces, or three forces and three moments")
        moment = triple(wrench[3:] if len(wrench) == 6 else (0, 0, 0), "the bias's moment")
        self._link.ask(SetBias(triple(wrench[:3], "the bias's force") + moment))

    def __getitem__(self, name: str) -> Box:
        self._link.ask(GetBox(name))
        return Box(self._link, name)

    def __iter__(self) -> Iterator[str]:
        """The names of the boxes."""
        return iter(self._link.ask(ListBoxes()))

    def _settled(self, name: str) -> Box:
        self._link.sleep(0.02)  # until the cell has seen it, as a tracked body
        return Box(self._link, name)
