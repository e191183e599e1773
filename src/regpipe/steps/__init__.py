"""The workflow: its plan, the hooks of the Snakefile, and the jobs."""

# How `regpipe run` names the config, so that Snakemake's own loader never reads it.
CONFIG_VARIABLE = "REGPIPE_CONFIG"
