import pytest

from spanwatch.io import limits
from spanwatch.io.tables import delimited


@pytest.fixture(params=["by cell", "by polars", "streamed"])
def saved(request, tmp_path, monkeypatch):
    """Each route through the reader must give the same."""
    if request.param != "by cell":
        for name, size in {"_HEAD": 5000, "_PIECE": 4000, "_ONE_PIECE": 0, "_BY_CELL": 300}.items():
            monkeypatch.setattr(delimited, name, size)
    if request.param == "streamed":
        monkeypatch.setattr(limits, "HELD_PARSED", 1)

    def save(text, encoding="utf-8"):
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        return tmp_path / "a.csv"

    return save
