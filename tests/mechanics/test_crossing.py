import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from spanwatch.errors import SettingError
from spanwatch.mechanics import Rig, crossing, simulate_beam

# A bare beam with a smooth surface and ideal sensors.
BARE = Rig(sensor_kg=0, sensor_hz=np.inf, roughness_m=0, elements_per_span=48)
WAVENUMBERS = np.arange(1, 7) * np.pi / 1.2
MASS_KG_M = 600 * 0.1 * 0.017
ANGULAR = WAVENUMBERS**2 * np.sqrt(10e9 * 0.1 * 0.017**3 / 12 / MASS_KG_M)


def sines(x):
    return np.sqrt(2 / (MASS_KG_M * 1.2)) * np.sin(WAVENUMBERS * x)


def one_pass(rig, speed):
    samples = int(1.2 / speed * rig.rate_hz)
    moving = crossing.Crossing(
        rig, rig.modes(), speed, start=0, samples=samples, rng=np.random.default_rng(0)
    )
    return np.arange(1, samples + 1) / rig.rate_hz, moving.advance(samples) @ rig.modes().shapes(0.45)[0]


def test_a_softly_sprung_load_gives_the_moving_force_solution():
    times, found = one_pass(replace(BARE, damping=0, load_hz=1e-4), 8)
    driving, t = WAVENUMBERS * 8, times[:, None]
    scale = 3 * 9.81 * np.sqrt(2 / (MASS_KG_M * 1.2)) / (ANGULAR**2 - driving**2)
    exact = scale * driving * (ANGULAR * np.sin(ANGULAR * t) - driving * np.sin(driving * t)) @ sines(0.45)
    assert found == pytest.approx(exact, abs=0.005 * abs(exact).max())


def test_a_sprung_load_agrees_with_a_general_solver():
    speed, bounce = 3.0, 2 * np.pi * 15

    def rates(t, state):
        q, dq, z, dz = state[:6], state[6:12], *state[12:]
        here, moving = sines(speed * t), (sines(speed * (t + 1e-7)) - sines(speed * (t - 1e-7))) / 2e-7
        extra = 3 * bounce**2 * (z - here @ q) + 0.6 * bounce * (dz - here @ dq - moving @ q)
        modal = here * (3 * 9.81 + extra) - 0.04 * ANGULAR * dq - ANGULAR**2 * q
        return np.concatenate([dq, modal, [dz, -extra / 3]])

    times, found = one_pass(BARE, speed)
    solved = solve_ivp(rates, (0, times[-1]), np.zeros(14), t_eval=times, rtol=1e-6, atol=1e-11)
    exact = np.array([rates(t, state)[6:12] for t, state in zip(times, solved.y.T, strict=True)]) @ sines(
        0.45
    )
    assert found == pytest.approx(exact, abs=0.02 * abs(exact).max())


def test_the_sensor_is_five_percent_down_at_60_hz():
    b0, b1, b2, a1, a2 = crossing._low_pass(Rig().sensor_hz / 2000)
    delay = np.exp(-2j * np.pi * 60 / 2000)
    assert abs(np.polyval([b2, b1, b0], delay) / np.polyval([a2, a1, 1], delay)) == pytest.approx(
        0.95, abs=0.005
    )


def test_the_surface_has_its_stated_roughness():
    assert crossing._profile(2**18, np.random.default_rng(0)).std() == pytest.approx(1, rel=0.05)


def test_a_recording_is_the_same_in_any_blocks_and_after_pickling(monkeypatch):
    recording = simulate_beam(duration_s=3, seed=4)
    whole = recording.array()
    assert whole.shape == (recording.samples, 7) == (6000, 7)
    monkeypatch.setattr(crossing, "_BLOCK", 777)
    assert pickle.loads(pickle.dumps(recording)).array() == pytest.approx(whole, abs=1e-5)
    assert abs(simulate_beam(duration_s=3, seed=5).array() - whole).max() > 0.1


def test_gains_and_noise_are_as_stated():
    gains = (1, 2, 1, 1, 1, 0.5, 1)
    quiet = simulate_beam(Rig(noise_m_s2=0), duration_s=5).array()
    noisy = simulate_beam(Rig(gains=gains, noise_m_s2=0.02), duration_s=5).array()
    assert (noisy - quiet * gains).std(axis=0) == pytest.approx([0.02] * 7, rel=0.05)


def test_a_bridge_scaled_from_the_rig_moves_about_as_much():
    bridge = Rig.like_paper((24.0, 30.0), {"a": 12, "b": 39}, 4, 1.5)
    assert bridge.rate_hz == 200
    levels = simulate_beam(bridge, duration_s=300).array().std(axis=0)
    assert np.all((levels > 0.05) & (levels < 1))


@pytest.mark.parametrize("options", [{"duration_s": 0}, {"speed_m_s": -1}, {"rig": Rig(rate_hz=50)}])
def test_impossible_settings_are_refused(options):
    with pytest.raises(SettingError):
        simulate_beam(**options)
