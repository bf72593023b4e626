"""Every threshold of the compliance law, with its unit and its reason."""

import math

from msgspec import Struct, structs

from hilctl.arms.arm import Arm
from hilctl.runtime.compiled import layout

FULL_SIZE = 1.2  # m of links, nearly a UR5e's
SERVO_CREEP = 25.0  # N·m/s at which a position servo's first joint may wind up against a rigid wall


class Parameters(Struct, frozen=True, kw_only=True):
    """Moments and joint torques count as the force at `lever`."""

    # What counts as a touch.
    give_force: float = 10.0
    """N down to which a touched arm gives way."""
    stop_force: float = 12.0
    """N that begin a touch, and stop the task: more than the errors that the bias estimate leaves."""
    lever: float = 0.16
    """m, or the tool's length if that is more: a wrist sensor's error then counts no more as a moment."""
    filter_time: float = 0.02
    """s over which the reading is smoothed."""
    filter_lag: float = 10.0
    """N by which the smoothed reading may trail, so that an impact is not smoothed away."""

    # The bias of the reading.
    most_bias: float = 11.0
    """N: the most that users report of a Franka or a UR, and a little."""
    bias_slope: float = 15.0
    """N for each radian that the joints travel. Even a soft hand's force grows several times as fast."""
    bias_drift: float = 0.05
    """N/s at any time: three times a UR's drift."""
    holding_drift: float = 1.0
    """N/s while the arm holds, untouched."""
    guided_drift: float = 30.0
    """N/s while a guided arm is at rest, and reads no more than a bias could. It has probably been let go."""

    # Giving way.
    damping: float = 130.0
    """N·s/m of a position servo, under a large force. Less would set a firm hand's grip bouncing."""
    soft_onset: float = 6.0
    """N over which giving way sets in. It is slow at first, so that the arm can rest on a rigid wall."""
    give_rate: float = 70.0
    """1/s at which a torque-controlled arm's reference closes on the deflected arm."""
    braking_room: float = 1.5
    """Times its deflection, in which a joint that gives way can stop. The hand's own give adds the rest."""
    bounce_time: float = 0.08
    """s over which a blow fades from what that arm gives way to."""
    slowest_give: float = 0.01
    """m/s below which a servo does not slow down to test a force for steadiness."""
    steady_play: float = 3.0
    """N within which a force counts as unchanged."""
    steady_time: float = 0.06
    """s over which the force is smoothed for that."""
    steady_travel: float = 0.04
    """m that the arm gives way to an unchanged force. A hand's force would have fallen by then."""
    steady_duration: float = 0.25
    """s that this takes at least, so that a fast hand has time to show."""

    # Going on after a touch.
    creep: float = 0.006
    """rad/s at the place of the last touch: slow enough to meet a rigid wall without a blow."""
    resume_rate: float = 24.0
    """1/s: the speed allowed grows by this for each radian from that place."""
    touch_memory: float = 1.5
    """s without a touch, after which the place is forgotten."""

    # Tasks in contact.
    firm_damping: float = 500.0
    """N·s/m of a force loop that is stable against anything rigid. A position servo needs more."""
    light_damping: float = 80.0
    """N·s/m, the least that it falls to against something soft."""
    feeling_speed: float = 0.03
    """m/s toward a surface that may be anywhere: slow enough to meet 20 N/mm with under 25 N."""

    # Loads.
    weighing_time: float = 2.0
    """s after the fingers begin to close, in which a weight may be handed over."""
    lift_off: float = 0.002
    """m of lifting, in which an object's whole weight comes onto the arm."""
    lift_height: float = 0.02
    """m above the grasp, where the weighing ends."""
    support_share: float = 0.7
    """When less than this share of a weight is felt, something else is bearing it."""

    # A torque-controlled arm's joint springs.
    spring_slack: float = 2.0
    """N·m, beside three times the friction, that a spring may bear with no force to explain it."""
    stiction_gain: float = 2.0
    """Times a joint's stiffness, added for small errors: unknown friction then leaves a third as much."""
    resting_gain: float = 4.0
    """More of that for a joint that is told to stand still, so that a move ends within 0.3 mm."""
    stiction_torque: float = 1.5
    """Times a joint's friction: the most that this adds."""


PARAMETERS = layout(**dict.fromkeys(Parameters.__struct_fields__, float))


def parameters_for(arm: Arm) -> Parameters:
    """A position servo is stiff and reacts late, so it comes up to a wall more slowly."""
    lever = max(Parameters().lever, 1.05 * math.hypot(*arm.tool.xyz))
    if arm.compliant:
        return Parameters(lever=lever)
    creep = SERVO_CREEP / arm.joints[0].stiffness
    # A small arm turns farther for each millimetre, and would take more of a soft contact for bias.
    size = min(sum(math.hypot(*joint.xyz) for joint in arm.joints) / FULL_SIZE, 1.0)
    slope = Parameters().bias_slope * size**2
    return Parameters(
        lever=lever,
        bias_slope=slope,
        soft_onset=12.0,
        resume_rate=12.0,
        creep=creep,
        firm_damping=3000.0,
        feeling_speed=0.015,
    )


def as_record(parameters: Parameters) -> tuple[float, ...]:
    return structs.astuple(parameters)
