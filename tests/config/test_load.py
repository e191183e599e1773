"""YAML, as people type it."""

import json
import re

import jsonschema
import pytest
import yaml

from regpipe import InputError, limits
from regpipe.cli import schema
from regpipe.config import schema as specs
from regpipe.config.load import intended_output, load_config, output_folder
from tests.workflow.project import CHECKOUT

START = "datasets:\n  d:\n    file: f.csv\n    x: t\n    y: v\n"


@pytest.fixture
def load(tmp_path):
    def loaded(text, **overrides):
        (tmp_path / "study.yaml").write_text(text, encoding="utf-8")
        config = load_config(tmp_path / "study.yaml", overrides)
        if config.problems:
            raise config.refusal()
        return config.study

    return loaded


def test_scalars_mean_what_the_key_calls_for(load):
    study = load(
        "\ufeffseed: 010\ntitle: no\ndatasets:\n  007:\n    file: f.csv\n    x: on\n    y: 1:30\n"
        "    predict: 1e-3\n    fits:\n"
        "      1.50: {search: no, start: {b0: 1e-3}, bounds: {b0: [-.inf, null], b1: [0, inf]}}\n"
    )
    dataset = study.datasets["007"]
    assert (study.seed, study.title) == (10, "no")
    assert (dataset.x, dataset.y, dataset.predict) == (("on",), ("1:30",), (0.001,))
    fit = dataset.fits["1.50"]
    assert (fit.search, fit.start) == (False, {"b0": 0.001})
    assert fit.bounds == {"b0": (None, None), "b1": (0, None)}


def test_anchors_merge_and_the_command_line_overrides(load):
    text = START.replace("d:", "d: &usual") + "  e: {<<: *usual, y: w}\n"
    study = load(text, seed=3, datasets={"d": {"x": "u"}})
    assert study.seed == 3
    assert [(d.x, d.y) for d in study.datasets.values()] == [(("u",), ("v",)), (("t",), ("w",))]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
REFUSED = [
    (START + "    y: w\n", "line 6: datasets.d.y: This key is already given on line 5"),
    (START + "    fits:\n      f: {modle: line}\n", "line 7: .*Did you mean 'model'"),
    (START + "    generate: {truth: t, ranges: {t: [0, 1]}, n: 5, noise: 1}\n", "not both"),
    (START.replace("file", "fiel"), r"^study.yaml, line 3: .*Did you mean 'file'\?$"),
    (START.replace("    file: f.csv\n", ""), "line 2: .*Give `file`"),
    (START + "seed: 1:30\n", "line 6: seed: This must be a whole number"),
    (START + "confidence: 95\n", "less than 1"),
    (START + "\ty_error: 1\n", "line 6: This is not valid YAML"),
    (START + "    where: `a b` > 1\n", "line 6: .*needs quotes"),
    (START + "title: !!python/object/apply:os.getcwd []\n", "no YAML tags"),
    (START + "title: a\x00\n", "line 6: Remove the control character"),
    (START + 'output: "a\\0"\n', "line 6: .*character"),
    ("", "`datasets` is missing"),
    ("- a\n", "`key: value` pairs"),
    ("datasets: {}\n", "at least one dataset"),
    ("a: &a [*a]\n", "nests too deeply"),
    ("a: " + "[" * 1000, "nests too deeply"),
    (BOMB, "more than 200,000 values"),
    ("#" * 1_000_001, "too long"),
]


@pytest.mark.parametrize(("text", "words"), REFUSED, ids=range(len(REFUSED)))
def test_refusals_name_the_line(load, text, words):
    with pytest.raises(InputError, match=words):
        load(text)


def test_the_output_folder_lies_beside_the_config(tmp_path):
    assert output_folder(tmp_path / "config.yaml", None) == tmp_path / "reports"
    assert output_folder(tmp_path / "trial.yaml", None) == tmp_path / "reports/trial"
    assert output_folder(tmp_path / "trial.yaml", "out") == tmp_path / "out"
    (tmp_path / "trial.yaml").write_text("a: [\noutput: 'my out'  # here\n")
    assert intended_output(tmp_path / "trial.yaml", {}) == tmp_path / "my out"
    assert intended_output(tmp_path / "trial.yaml", {"output": "b"}) == tmp_path / "b"


def test_the_published_schema_is_current_and_accepts_the_example():
    published = json.loads((CHECKOUT / "config.schema.json").read_text())
    assert published == json.loads(schema()), "run `regpipe schema > config.schema.json`"
    jsonschema.validate(yaml.safe_load((CHECKOUT / "config.yaml").read_bytes()), published)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(START + "    colour: red\n"), published)


def test_the_manual_has_every_key_and_limit_and_its_examples_load(load):
    manual = (CHECKOUT / "docs/config.md").read_text(encoding="utf-8")
    for spec in (specs.Study, specs.DatasetSpec, specs.GenerateSpec, specs.FitSpec):
        assert [key for key in spec.model_fields if f"`{key}`" not in manual] == []
    stated = manual[manual.index("## Limits") :]
    bounds = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert [name for name, value in bounds.items() if f" {value:,}" not in stated] == []
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert examples and all(load(text).datasets for text in examples)
