"""The workflow: its plan, the hooks of the Snakefile, and the jobs."""
