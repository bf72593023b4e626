"""Pressing on a surface with a set force: finding it, keeping the force, and following its slope."""

from hilctl.control.compliance.offset import ALONG, across, comply, explain, with_slope
from hilctl.geometry.lie import add, clip, dot, norm, scale, store, vector_at
from hilctl.runtime.compiled import Record, kernel, layout

DEEPEST = 0.025  # m that the surface may lie off the demonstrated path, and the tool sink into it
TABLE_GIVE = 0.005  # m that the reference may sink into the table, which a real contact needs
FRICTION = 0.6  # of the pressing force, which drags on the tool along its stroke and is no hand
SLEW = 60.0  # N/s
TOUCH = 3.0  # N at which the surface counts as found
LOST_AFTER = 0.25  # s with under a third of that
FULL_SPEED, SLOWEST = 10.0, 0.5  # N under which it lands more slowly, down to this share of the speed
LANDING_TIME = 0.25  # s over which the force sets in
LIGHT = 5.0  # N under which it regains its force twice as fast, since the reading's error may be half of that
FIRM = 0.8  # of its force, at which a stroke may begin

PRESSING = layout(
    force=float,  # what it presses with now; 0 until the surface is felt
    spared=float,  # N that are still left out of it, while the blow of the landing fades
    found=bool,
    firm=bool,
    unfelt=float,  # seconds
    borne=float,  # N of the surface's force that are no hand
    stroke=3,  # the direction of the last motion along the surface
    missing=bool,  # there is no surface
    lifted=bool,  # it can give way no farther, so to go on would be to press harder
)


@kernel
def press(pressing: Record, offset: Record, t: Record) -> None:
    """Add the offset's speed along the task's axis, which points into the surface."""
    task, estimate, p, dt = t.task, t.estimate, t.parameters, t.dt
    normal, velocity = vector_at(task.axis, 0), vector_at(offset.path_velocity, 0)
    felt, depth = -dot(vector_at(estimate.external, 0), normal), dot(vector_at(offset.measured, 0), normal)
    touch, along = min(TOUCH, 0.6 * task.press), across(velocity, normal)
    pressing.unfelt = pressing.unfelt + dt if felt < touch / 3 else 0.0
    if task.press == 0 or pressing.unfelt > LOST_AFTER:
        pressing.found = pressing.firm = False
    elif felt > touch and not pressing.found:
        pressing.found, pressing.force, pressing.spared = True, touch, task.press - touch
        store(offset.slope, 0, (0.0, 0.0, 0.0))
    pressing.spared *= 1 - dt / LANDING_TIME
    wanted = max(task.press - pressing.spared, touch) * pressing.found
    pressing.force += clip(wanted - pressing.force, -SLEW * dt, SLEW * dt)
    pressing.firm |= pressing.found and felt > FIRM * task.press

    speed = 0.0
    if pressing.found:
        error = pressing.force - felt
        error += max(min(pressing.force, LIGHT) - felt, 0.0) * pressing.firm
        relief = comply(offset, ALONG, p, scale(normal, error), 0.0, dt)
        relief = scale(normal, min(dot(relief, normal), p.feeling_speed))  # what was felt may have gone
        if task.on_surface:
            speed = dot(with_slope(offset, relief, norm(along), dt), normal)
        else:  # the surface is higher than it was shown, and the path is still on its way down
            speed = dot(relief, normal) - dot(velocity, normal)
    elif task.on_surface and not (task.paused or t.yielding.level > 0):
        speed = p.feeling_speed * clip(task.press / FULL_SPEED, SLOWEST, 1.0)
    speed = clip(speed, -20 * max(DEEPEST + depth, 0.0), 20 * max(DEEPEST + 0.001 - depth, 0.0))
    store(offset.wanted, 0, add(across(vector_at(offset.wanted, 0), normal), scale(normal, speed)))
    pressing.lifted = pressing.found and DEEPEST + depth < (0.001 if pressing.lifted else 0.0005)
    if pressing.lifted:
        offset.pace, offset.busy = 0.0, True
    if task.on_surface and not pressing.firm:
        offset.pace, offset.busy = 0.0, True
        pressing.missing = max(depth, dot(vector_at(offset.position, 0), normal) - 0.01) > DEEPEST

    # The force stays on the tool until the path has lifted it.
    pressing.borne = max(pressing.force, min(pressing.borne, felt + TOUCH), task.press * pressing.found)
    pressing.borne *= felt > TOUCH / 3 or pressing.found
    if norm(along) > 0.002:
        store(pressing.stroke, 0, scale(along, 1 / norm(along)))
    stroke, most = vector_at(pressing.stroke, 0), FRICTION * pressing.borne
    drag = clip(dot(vector_at(estimate.external, 0), stroke), -most, most)
    explain(estimate, 0, add(scale(normal, -clip(felt, 0.0, pressing.borne)), scale(stroke, drag)))
    offset.felt |= pressing.borne > 0
