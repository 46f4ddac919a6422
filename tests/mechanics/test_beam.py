import subprocess
import sys

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq

from spanwatch.errors import SettingError
from spanwatch.mechanics import Beam, Hinge, Rig, SawCut, cut_depth_mm, cut_flexibility_m
from spanwatch.mechanics.cuts import cut_depth_range_mm

UNIT = Beam((1.0,), 1.0, 1.0)


def wavenumbers(beam, hinges=(), **options):
    return np.sqrt(2 * np.pi * beam.modes(hinges, **options).frequencies_hz)


@pytest.mark.parametrize(
    ("beam", "exact"),
    [
        (UNIT, np.pi * np.arange(1, 4)),
        (Beam((1.0,), 1, 1, clamping_nm=np.inf), [4.730041, 7.853205, 10.995608]),
        (Beam((1.0,), 1, 1, (np.inf, 0), (np.inf, 0)), [1.875104, 4.694091, 7.854757]),
        (Beam((1.0, 1.0), 1, 1), [np.pi, 3.926602, 2 * np.pi]),
    ],
)
def test_frequencies_match_the_closed_forms(beam, exact):
    assert wavenumbers(beam, count=3) == pytest.approx(exact, rel=5e-5)


def test_shapes_are_sines_of_unit_modal_mass():
    modes = Beam((2.0,), 400, 3).modes(count=3, elements_per_span=40)
    x, k = np.linspace(0, 2, 37)[:, None], np.arange(1, 4) * np.pi / 2
    assert modes.shapes(x[:, 0]) * 3**0.5 == pytest.approx(np.sin(k * x), abs=1e-4)
    assert modes.curvatures(x[:, 0]) * 3**0.5 / k**2 == pytest.approx(-np.sin(k * x), abs=1e-2)


def test_a_stiff_beam_bounces_on_its_supports_with_its_point_mass():
    beam = Beam((1.0,), 1e6, 2.0, support_n_m=10.0, point_masses=((0.5, 3.0),))
    assert 2 * np.pi * beam.modes().frequencies_hz[0] == pytest.approx(2, rel=1e-3)


@pytest.mark.parametrize(
    "position", [0.05, 0.1 + 1e-12, 0.37, 0.5, *np.random.default_rng(0).uniform(size=4)]
)
def test_a_hinge_gives_the_root_of_the_exact_frequency_equation(position):
    def equation(k):
        left, right = k * position, k * (1 - position)
        bent = np.sin(left) * np.sin(right) - np.sin(k) * np.sinh(left) * np.sinh(right) / np.sinh(k)
        return np.sin(k) - 0.2 * k / 2 * bent

    assert wavenumbers(UNIT, [Hinge(position, 0.2)])[0] == pytest.approx(brentq(equation, 2, np.pi), rel=1e-6)


def test_the_slope_jumps_by_flexibility_times_curvature():
    modes = UNIT.modes([Hinge(0.43, 0.1)], count=2, elements_per_span=60)
    before, after = np.diff(modes.shapes([0.43 - 1e-6, 0.43, 0.43 + 1e-6]), axis=0) / 1e-6
    assert after - before == pytest.approx(0.1 * modes.curvatures(0.43)[0], rel=2e-3)


@pytest.mark.parametrize("height_m", [0.017, 1.5])
def test_the_range_of_depths_holds_cracks_saw_cuts_and_slots(height_m):
    shares = np.linspace(0.05, 0.8, 16)
    depths_mm = 1000 * height_m * shares
    cuts = [cut_flexibility_m(depths_mm, height_m, width_mm=width * height_m) for width in (0, 100, 340)]
    slot = 0.36 * height_m * ((1 - shares) ** -3 - 1)
    shallow, deep = cut_depth_range_mm([*cuts, slot], height_m)
    assert np.all((shallow < depths_mm) & (depths_mm < deep))
    assert np.all(deep - shallow < 0.17 * 1000 * height_m)


def test_two_hinges_at_one_place_add():
    assert wavenumbers(UNIT, [Hinge(0.33, 0.1)] * 2) == pytest.approx(wavenumbers(UNIT, [Hinge(0.33, 0.2)]))


@pytest.mark.parametrize("relative", [0.1, 0.35, 0.65])
def test_a_cracks_flexibility_is_the_integral_of_its_stress_intensity(relative):
    def released(depth):
        angle = np.pi * depth / 2
        factor = np.sqrt(np.tan(angle) / angle) * (0.923 + 0.199 * (1 - np.sin(angle)) ** 4) / np.cos(angle)
        return depth * factor**2

    exact = 6 * np.pi * 0.02 * quad(released, 0, relative)[0]
    assert cut_flexibility_m(20 * relative, 0.02) == pytest.approx(exact, rel=0.04)  # two fits to one curve


def test_a_cuts_width_adds_its_thinner_section_and_depth_comes_back():
    assert cut_flexibility_m(10, 0.02, width_mm=6) - cut_flexibility_m(10, 0.02) == pytest.approx(0.006 * 7)
    depths = np.linspace(0, 16, 23)
    assert cut_depth_mm(cut_flexibility_m(depths, 0.017), 0.017) == pytest.approx(depths, abs=1e-3)


def test_temperature_moves_the_stiffness_and_freezing_adds_a_step():
    def stiffness(rig, degrees):
        return (rig.modes(temperature_c=degrees).frequencies_hz[0] / Rig().modes().frequencies_hz[0]) ** 2

    assert stiffness(Rig(), -10) - stiffness(Rig(), 30) == pytest.approx(0.1)
    assert stiffness(Rig(freezing_gain=0.2), -5) - stiffness(Rig(), -5) == pytest.approx(0.2, abs=1e-3)
    assert stiffness(Rig(freezing_gain=0.2), 5) == pytest.approx(stiffness(Rig(), 5), abs=1e-3)


@pytest.mark.parametrize(
    ("cut", "cause"), [(SawCut(620, 3), "off the beam"), (SawCut(0.6, 17), "17 mm deep")]
)
def test_an_impossible_cut_is_refused(cut, cause):
    with pytest.raises(SettingError, match=cause):
        Rig().modes([cut])


def test_the_model_needs_numpy_only():
    code = "import sys; from spanwatch.mechanics import Rig; Rig().modes(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy"} & set(loaded)


def test_a_forced_kink_folds_a_pinned_span_and_is_resisted_by_a_clamped_one():
    deflection, moment = UNIT.kinks([0.33], [0.33, 0.8])
    assert deflection[:, 0] == pytest.approx([-0.33 * 0.67, -0.33 * 0.2])
    assert moment[0, 0] == pytest.approx(0, abs=1e-7)
    _, moment = Beam((2.0,), 5, 1, clamping_nm=np.inf).kinks([1.0], [1.0])
    assert moment[0, 0] == pytest.approx(5 / 2)
