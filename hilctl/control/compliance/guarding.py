"""A guarded move: the force that ends it, and where that force began."""

from hilctl.geometry.lie import Vector, dot, norm, quaternion_at, scale, store, subtract, vector_at
from hilctl.runtime.compiled import Record, kernel, layout

ONSET = 0.3  # of the force that ends the move: up to here, the tool counts as free

GUARDING = layout(
    active=bool,
    force=3,  # on the tool, with what a spring bears
    least=float,  # N: the least of it since the move began, as from what the last one met
    place=7,  # the measured tool, when it was last free
    met=bool,
)


@kernel
def watch_for_contact(
    guarding: Record, estimate: Record, p: Record, force: Vector, heading: Vector, until: float
) -> None:
    """A force that was there at the start ends the move only if it stands against the `heading`."""
    tool = estimate.chain.tool
    store(guarding.force, 0, force)
    guarding.least = min(guarding.least, norm(force)) if guarding.active else norm(force)
    if not guarding.active or norm(force) < guarding.least + ONSET * until:
        late = scale(vector_at(estimate.velocity, 0), p.filter_time)  # the force is smoothed
        store(guarding.place, 0, subtract(vector_at(tool, 0), late) + quaternion_at(tool, 3))
    against = -dot(force, heading) / (norm(heading) + 1e-6)
    guarding.active, guarding.met = True, max(against, norm(force) - guarding.least) >= until
