"""A microphone under a joint whose gap varies, with vehicles for hits."""


def test_a_severed_bar_is_heard_under_traffic(command, tmp_path):
    simulate = ("simulate", "joint", "--traffic", "--duration", 120, "--jobs", 1)
    command(*simulate, "--healthy", 14, "--severed", 0, "-o", tmp_path / "before")
    command(*simulate, "--healthy", 3, "--severed", 3, "--gap", 30, 60, "--seed", 1, "-o", tmp_path / "after")
    model = tmp_path / "joint.spanwatch"
    fit = command("fit", tmp_path / "before/manifest.csv", "--compensate", "gap_mm", "-o", model, "--jobs", 1)
    assert fit.status == 0 and "gap_mm" in fit.out
    check = command("check", model, tmp_path / "after/manifest.csv", "--json", "--jobs", 1)
    assert [found["verdict"] for found in check.objects] == ["healthy"] * 3 + ["damaged"] * 3
