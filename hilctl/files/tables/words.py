"""The words in column names that say what a column holds. Any other word says whose it is."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


POSITION = _set("p t pos position positions translation trans location loc point xyz")
QUATERNION = _set("q o quat quats quaternion quaternions ori orient orientation orientations rot rotation")
ROTVEC = _set("r rv rotvec rotvecs vec vector axisangle")
EULER = _set("euler eul rpy ypr attitude angle angles ang phi")
MATRIX = _set("r m t rot rotation rotations rotmat mat matrix dcm")
JOINT = _set("q j qpos joint joints theta axis")
POSE = _set("pose poses transform matrix")
GRIPPER = _set("gripper grip finger fingers")
JAWS = _set("jaw jaws claw clamp aperture opening pinch grasp grasping")
"""These may be a gripper, or something else."""
SWITCH = _set("is open opened close closed shut")
_FILLER = _set("field data state states width opening xyzw wxyz")
KINDS = POSITION | QUATERNION | ROTVEC | EULER | MATRIX | JOINT | POSE | GRIPPER | _FILLER
ROTATION = (QUATERNION | EULER | _set("r rotvec rotmat dcm theta psi heading azimuth")) - _set(
    "o angle angles ang"
)

ANGLE_NAMES = [
    tuple(names.split())
    for names in ("a b c", "w p r", "r p y", "o a t", "u v w", "alpha beta gamma", "phi theta psi")
]
"""Names for three angles, in their usual order, that do not say about which axes they turn."""

MEASURED = _set(
    "actual act current cur curr measured meas msr real observed observation obs feedback fb sensed "
    "present ist rist"
)
COMMANDED = _set(
    "target tgt goal cmd command commanded commands desired des ref reference setpoint set sp demand "
    "demanded planned plan requested action actions attractor equilibrium wanted soll rsol aspos"
)
INERTIAL = _set("omega gyr gyro gyroscope acc accel acceleration accelerations accelerometer jerk")
DERIVED = INERTIAL | _set(
    "delta deltas δ diff difference inc incr increment increments incremental change step displacement disp "
    "offset correction corr rkorr vel velo velocity velocities speed spd rate twist linear lin angular dot "
    "ddot deriv derivative per mps"
)
"""Increments and rates."""
STEP_OR_PLACE = _set("action actions rel relative move movement d")
"""Some use these for increments, and others for positions."""
OTHER = _set(
    "cov covariance std var sigma error err effort torque torques tau force forces wrench moment voltage "
    "amps temperature temperatures mode name mag scale stiffness damping gain bias limit output "
    "next temp pressure humidity fx fy fz mx my mz ax ay az gx gy gz wx wy wz xd yd zd"
)
SYMBOLS = _set("v w f")
"""A velocity or a force, unless the name says that it is a position or an orientation."""

TIME = _set("t ts time times timestamp timestamps stamp stamps datetime elapsed")
INTERVAL = _set("delta d diff step period cycle exposure execution")

SEEN = _set("valid validity tracked tracking visible visibility found detected seen ok")
LOST = _set("invalid untracked occluded occlusion lost missing dropped")
RESIDUAL = _set("residual error err")
QUALITY = _set("confidence conf quality likelihood")
TRACKING_FILLER = _set("is flag status frame sample body rigid marker tracker mocap")
