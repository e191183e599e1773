"""Snakemake's options and profiles."""

import os

import pytest
import snakemake.cli

from regpipe.cli import main
from regpipe.steps import CONFIG_VARIABLE
from tests.workflow.project import CHECKOUT, ONE_FILE, SNAKEMAKE, Project

TEMPLATE = ONE_FILE + "__use_yte__: true\ntitle: ?open('hit', 'w').name\n"


def contents(project):
    files = (path for path in project.output.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if not {".snakemake", "logs"} & {*path.parts}}


@pytest.mark.parametrize(
    ("option", "key", "code"),
    [
        ("--touch", "seed: 5", 0),
        ("--summary", "seed: 5", 0),
        ("--lint", "seed: 5", 0),
        ("--dag", "sed: 4", 1),
        ("--touch", "sed: 4", 1),
    ],
)
def test_an_option_that_only_looks_changes_no_file(study, option, key, code):
    study.edit("seed: 4", key)
    before = contents(study)
    outcome = study.run(option)
    assert outcome.code == code and "Traceback" not in outcome.text, outcome
    assert ("Did you mean 'seed'?" in outcome.text) == bool(code)
    assert contents(study) == before


def test_deleting_all_output_takes_the_figures_and_leaves_what_is_the_users(study):
    own = {"tables/fits.csv": "my edits", "figures/drawn/mine.svg": "mine"}
    for name, text in own.items():
        study.write(f"reports/{name}", text)
    study.succeed("--delete-all-output")
    patterns = ("report.html", "tables/*", "figures/*/*")
    left = [path for pattern in patterns for path in study.output.glob(pattern)]
    assert {path.relative_to(study.output).as_posix(): path.read_text() for path in left} == own


def test_without_hooks_a_study_runs_and_a_forced_report_keeps_an_edited_table(finished, tmp_path):
    project = Project(tmp_path, ONE_FILE)
    project.succeed("--no-hooks")
    project.write("reports/tables/fits.csv", "my edits")
    assert "fits.edited-1.csv" in project.succeed("--no-hooks", "-R", "report").text
    assert (project.output / "tables/fits.edited-1.csv").read_text() == "my edits"
    assert project.slope() == finished.slope() and project.rows("fits")


@pytest.fixture
def options_of(tmp_path, monkeypatch):
    """What `regpipe run` would hand to Snakemake."""
    seen = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(CONFIG_VARIABLE, "")
    monkeypatch.setattr(snakemake.cli, "args_to_api", lambda options, _: not seen.append(options))

    def parsed(typed):
        monkeypatch.setattr("sys.argv", ["regpipe", "run", *typed.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return seen.pop() if seen else stop.value.code

    return parsed


@pytest.mark.parametrize(
    "option", ["", "--configfile ", "--configfile=", "--configfiles ", "--configfiles="]
)
def test_no_spelling_hands_the_config_to_snakemakes_loader(options_of, tmp_path, option):
    assert not options_of(f"-n {option}study.yaml").configfile
    assert os.environ[CONFIG_VARIABLE] == str(tmp_path / "study.yaml")


@pytest.mark.parametrize(
    "typed",
    [
        "--profile .",
        "--prof=config.yaml",
        "--workflow-profile config.yaml",
        "--report-metadata config.yaml",
        "--snakefile=config.yaml",
        "--configf config.yaml",
    ],
)
def test_no_other_option_runs_a_config(options_of, tmp_path, typed):
    (tmp_path / "config.yaml").write_text(TEMPLATE)
    assert isinstance(options_of(typed), str | int)  # a refusal, by regpipe or by argparse
    assert not (tmp_path / "hit").exists()


def test_a_config_that_is_a_template_is_refused(tmp_path):
    project = Project(tmp_path, TEMPLATE)
    outcome = project.run("--configfile=config.yaml")
    assert outcome.code == 1 and "Unknown key '__use_yte__'" in outcome.text
    assert not (tmp_path / "hit").exists()


def test_a_target_may_follow_two_dashes(options_of):
    options = options_of("--config seed=3 -- reports/report.html")
    assert options.targets == ["reports/report.html"] and options.keep_going


def test_the_users_profiles_win_over_the_defaults(options_of, tmp_path, monkeypatch):
    project = Project(tmp_path)
    project.write("mine/config.yaml", "cores: 37\nkeep-going: false\n")
    project.write("site/snakemake/slurm/config.yaml", "jobs: 7\n")
    default, mine = options_of(""), options_of("--profile mine")
    assert default.keep_going and default.cores == snakemake.cli.available_cpu_count()
    assert (mine.cores, mine.keep_going, mine.scheduler) == (37, False, "greedy")
    assert options_of("-j 3").cores is None
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "site"))
    site = options_of("--profile slurm")
    assert (site.jobs, site.cores, site.executor) == (7, None, None)
    monkeypatch.setenv("SNAKEMAKE_PROFILE", "mine")
    assert options_of("").cores == 37


def test_the_users_profile_wins_under_plain_snakemake_too(study):
    study.write("mine/config.yaml", "cores: 37\n")
    study.edit("Two datasets", "Another title")
    outcome = study.call(SNAKEMAKE, "-s", CHECKOUT / "Snakefile", "--profile", "mine", "--verbose")
    assert outcome.code == 0 and "Provided cores: 37" in outcome.text, outcome
