rule fit:
    """Fit and validate a dataset's cheap models, or one slow one, on a shard of its groups."""
    input:
        RUN.field("fit", "inputs"),
    output:
        "results/fit-{job}.json",
    log:
        "logs/fit-{job}.log",
    params:
        command=RUN.command,
        title=RUN.field("fit", "title"),
    resources:
        mem_mb=RUN.doubling("fit", "mem_mb"),
        runtime=RUN.doubling("fit", "minutes"),
    message:
        "{params.title}"
    shell:
        "{params.command:q} fit-{wildcards.job} 2> {log}"
