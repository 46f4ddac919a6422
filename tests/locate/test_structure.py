import pytest

from spanwatch.errors import InputError
from spanwatch.locate import Structure, read_structure

CLEAN = """[beam]
spans_m = [1.2]
width_m = 0.1
height_m = 0.017
[sensors]
K1 = 0.15
K2 = 0.45
K3 = 0.75
K4 = 1.05
"""
SENSORS = {"K1": 0.15, "K2": 0.45, "K3": 0.75, "K4": 1.05}


def read(tmp_path, text):
    path = tmp_path / "beam.toml"
    path.write_text(text)
    return read_structure(path)


@pytest.mark.parametrize(
    ("old", "new"), [("", ""), ("[1.2]", "1.2"), ("0.45", '"0.45"'), ("[beam]\nspans_m", "[Beam]\nSpans_M")]
)
def test_typed_forms_read_alike(tmp_path, old, new):
    assert read(tmp_path, CLEAN.replace(old, new)) == Structure((1.2,), SENSORS, 0.1, 0.017)


def test_a_name_with_a_dot_stays_whole(tmp_path):
    assert read(tmp_path, CLEAN.replace("K1", "deck.1")).sensors["deck.1"] == 0.15


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.05", "1.3", r"sensors\.K4 is 1\.3, off the beam"),
        ("0.15", "-0.15", r"sensors\.K1 .* off the beam"),
        ("0.15", "150", r"sensors\.K1 .*150 mm is 0\.15"),
        ("[1.2]", "[1200]", r"beam\.spans_m .*1200 mm is 1\.2"),
        ("[1.2]", "[120]", r"beam\.spans_m .* metres"),
        ("[1.2]", "[]", r"beam\.spans_m"),
        ("[1.2]", "[1.2, 0]", r"beam\.spans_m"),
        ("0.017", "17", r"beam\.height_m .*17 mm is 0\.017"),
        ("0.1\n", "100\n", r"beam\.width_m"),
        ("0.017", "nan", r"beam\.height_m"),
        ("0.017", '"17 mm"', r"beam\.height_m"),
        ("height_m", "height", r"beam\.height .* height_m"),
        ("spans_m = [1.2]\n", "", r"beam\.spans_m is missing"),
        ("K4 = 1.05\n", "", r"\[sensors\] gives 3"),
        ("1.05", "1.2", r"\[sensors\] gives 3"),
        ("[sensors]", "[sensor]", "did you mean sensors"),
    ],
)
def test_a_mistake_names_its_file_and_key(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"beam\.toml.*{message}"):
        read(tmp_path, CLEAN.replace(old, new))


def test_sensors_take_the_channels_spelling_and_order():
    structure = Structure((1.2,), SENSORS)
    assert list(structure.for_channels(["k4", "other", "k3", "k2", "k1"]).sensors) == ["k4", "k3", "k2", "k1"]
    with pytest.raises(InputError, match=r"sensors\.K2 .* no channel .* K1, K3, K4"):
        structure.for_channels(["K1", "K3", "K4"])
