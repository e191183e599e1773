"""The arguments of `regpipe run`."""

import pytest

from regpipe.cli.run import split_config


@pytest.mark.parametrize(
    ("typed", "config", "options"),
    [
        ("", None, ""),
        ("study.json -n", "study.json", "-n"),
        ("--cores 1 study.yaml", "study.yaml", "--cores 1"),
        ("-n study.yml --config seed=3", "study.yml", "-n --config seed=3"),
        ("-n --configfile study.yaml -F", "study.yaml", "-n -F"),
        ("--config title=a.yaml", None, "--config title=a.yaml"),
        ("--configf study.yaml", None, "--configf study.yaml"),
        ("--profile site.yaml", None, "--profile site.yaml"),
    ],
)
def test_the_config_may_stand_among_the_options(typed, config, options):
    assert split_config(typed.split()) == (config, options.split())
