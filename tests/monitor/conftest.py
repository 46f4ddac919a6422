import pytest
from sites import site_in, write_rows

import spanwatch


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("baseline")
    files = [write_rows(folder / f"{number}.csv", 10_000 + number) for number in range(40)]
    spanwatch.fit(files, kind="features", jobs=1).save(folder / "span.spanwatch")
    return folder / "span.spanwatch"


@pytest.fixture
def make_site(tmp_path, model_file):
    """A site whose model is of feature tables, and whose files are ready at once unless `top` says else."""
    (tmp_path / "span.spanwatch").write_bytes(model_file.read_bytes())
    return lambda top="settle_s = 0", **others: site_in(tmp_path, top=top, **others)
