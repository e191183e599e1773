"""The manual's examples run, and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import pytest
import yaml

from regpipe.config.check import study_from_keys
from regpipe.config.fits import fits_of
from regpipe.data.load import load
from regpipe.tables.assess import assess
from regpipe.tables.conclude import conclude

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_REAL_DATA = ("README.md", "first-dataset.md", "examples.md")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@pages_with("python")
def test_python_examples_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    code = "".join(blocks(page, "python"))
    assert "assert" in code
    exec(code, {})


@pages_with("yaml")
def test_configs_are_valid_and_those_on_real_data_run(page, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    shutil.copy(ROOT / "data" / "puromycin.csv", tmp_path)
    for block in blocks(page, "yaml"):
        study, problems = study_from_keys(yaml.safe_load(block))
        assert not problems
        for name, spec in study.datasets.items() if page.name in WITH_REAL_DATA else ():
            [measurements] = load(name, spec, tmp_path, study.seed)
            assessments = assess(measurements, spec, study, list(fits_of(spec)))
            fits = conclude(measurements, spec, assessments).tables["fits"]
            assert set(fits["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("place", "table", "rows", "columns", "truth"),
    [
        (0, "contrasts", "parameter == 'ec50'", ["ratio", "ratio_lower", "ratio_upper"], 2.5),
        (1, "inverse", "sample == 'river'", ["estimate", "lower", "upper"], 12),
        (1, "inverse", "sample == 'well'", ["estimate", "lower", "upper"], 3.5),
        (2, "coefficients", "parameter == 'ratio'", ["estimate", "lower", "upper"], 4 / 9),
    ],
)
def test_the_worked_examples_give_the_answers_that_they_print(place, table, rows, columns, truth):
    page = ROOT / "docs" / "examples.md"
    study, _ = study_from_keys(yaml.safe_load(blocks(page, "yaml")[place]))
    [(name, spec)] = study.datasets.items()
    [measurements] = load(name, spec, ROOT, study.seed)
    found = conclude(measurements, spec, assess(measurements, spec, study, list(fits_of(spec))))
    [(value, lower, upper)] = found.tables[table].query(rows)[columns].to_numpy()
    assert lower < truth < upper
    assert re.search(rf"{value:.2f}[^(]*\({lower:.2f} to {upper:.2f}\)", page.read_text())


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
