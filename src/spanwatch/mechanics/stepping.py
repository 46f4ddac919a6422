"""The compiled time step of a beam under a sprung load."""

import numpy as np

from spanwatch.compiled import kernel


@kernel
def advance(
    accelerations: np.ndarray,
    modal: np.ndarray,
    load: np.ndarray,
    track: np.ndarray,
    wander: np.ndarray,
    steps: np.ndarray,
    sensor: np.ndarray,
    vehicle: tuple[float, float, float, float, float],
) -> None:
    """Fills `accelerations`, (samples, modes), and leaves the state in `modal` and `load`.

    Downward is positive. Forces vary linearly within a step, for which `steps` is exact, and the contact
    force is solved for implicitly, so the coupling is stable.

    modal: (modes, 5) of displacement, velocity, force and the sensor's two delays.
    load: distance travelled in points of `track`, displacement, velocity, acceleration, and the spring's
        last two compressions beyond its static one.
    track: (points, modes + 1) of the shapes and the surface's height along the beam.
    wander: the height that differs from pass to pass, by distance travelled; its length is a power of two.
    steps: (modes, 3, 4) from (displacement, velocity, last force, force) to the next displacement, velocity
        and acceleration.
    sensor: the (b0, b1, b2, a1, a2) of its low-pass response.
    vehicle: time step, points travelled in it, and the load's mass, stiffness and damping.
    """
    dt, stride, mass, stiffness, damping = vehicle
    count, last = len(modal), len(track) - 1
    travelled, height, speed, acceleration, squeezed, squeezed_before = load
    b0, b1, b2, a1, a2 = sensor
    weight = 9.81 * mass
    resistance = stiffness + 1.5 * damping / dt
    shapes, coasting = np.empty(count), np.empty(count)
    mask = len(wander) - 1
    lap = travelled % (2 * last)
    for sample in range(len(accelerations)):
        travelled += stride
        lap += stride
        if lap >= 2 * last:
            lap -= 2 * last
        place = last - abs(lap - last)
        point = min(int(place), last - 1)
        part = place - point
        ground = track[point, count] + part * (track[point + 1, count] - track[point, count])
        whole = int(travelled)
        ground += wander[whole & mask] + (travelled - whole) * (
            wander[(whole + 1) & mask] - wander[whole & mask]
        )

        give = 0.0
        for mode in range(count):
            shapes[mode] = track[point, mode] + part * (track[point + 1, mode] - track[point, mode])
            row = steps[mode, 0]
            coasting[mode] = row[0] * modal[mode, 0] + row[1] * modal[mode, 1] + row[2] * modal[mode, 2]
            ground += shapes[mode] * coasting[mode]
            give += shapes[mode] ** 2 * row[3]

        # `extra` is the contact force beyond the weight; the spring's rate is a backward difference.
        height += dt * speed + dt * dt / 3 * acceleration
        unforced = height - ground - give * weight
        give += dt * dt / (6 * mass)
        history = damping * (squeezed_before - 4 * squeezed) / (2 * dt)
        extra = (resistance * unforced + history) / (1 + resistance * give)
        squeezed_before, squeezed = squeezed, unforced - give * extra
        speed += dt / 2 * (acceleration - extra / mass)
        acceleration = -extra / mass
        height += dt * dt / 6 * acceleration

        for mode in range(count):
            force = shapes[mode] * (weight + extra)
            was, going, pushed = modal[mode, 0], modal[mode, 1], modal[mode, 2]
            row = steps[mode, 2]
            felt = row[0] * was + row[1] * going + row[2] * pushed + row[3] * force
            row = steps[mode, 1]
            modal[mode, 0] = coasting[mode] + steps[mode, 0, 3] * force
            modal[mode, 1] = row[0] * was + row[1] * going + row[2] * pushed + row[3] * force
            modal[mode, 2] = force
            sensed = b0 * felt + modal[mode, 3]
            modal[mode, 3] = b1 * felt - a1 * sensed + modal[mode, 4]
            modal[mode, 4] = b2 * felt - a2 * sensed
            accelerations[sample, mode] = sensed
    load[0], load[1], load[2] = travelled, height, speed
    load[3], load[4], load[5] = acceleration, squeezed, squeezed_before
