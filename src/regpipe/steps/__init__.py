"""The workflow: its plan, the hooks of the Snakefile, and the jobs."""

import io

# How `regpipe run` names the config, so that Snakemake's own loader never reads it.
CONFIG_VARIABLE = "REGPIPE_CONFIG"


def tolerate_any_text(*streams: object) -> None:
    """On Windows, pipes and files have a code page, in which a name such as λ cannot be written."""
    for stream in streams:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
