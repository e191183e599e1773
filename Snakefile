"""From a YAML config to one report: `snakemake`, or `snakemake --configfile study.yaml`.

Each job's name ends in a digest of its config, data and code, so a result that exists is current.
As a module, its study is the module's `config`, and its data files are inputs like any other.
"""

from regpipe.steps.run import Run

RUN = Run(workflow, config)


wildcard_constraints:
    job=r"\w+-[0-9a-f]{16}",


rule all:
    input:
        RUN.targets,
    localrule: True


if not RUN.is_module:

    # Every path is then regpipe's own, whatever the user calls the output folder.
    workdir: RUN.output.folder

    envvars:
        "REGPIPE_PLAN",

    # `snakemake reports/report.html`: a target given from outside the output folder means `all`.
    for alias in RUN.aliases:

        rule:
            name:
                alias
            input:
                RUN.targets,
            localrule: True

    onstart:
        RUN.note_interruptions()

    onerror:
        RUN.salvage()


include: "workflow/rules/data.smk"
include: "workflow/rules/fit.smk"
include: "workflow/rules/conclude.smk"
include: "workflow/rules/report.smk"
