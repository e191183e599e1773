rule fit:
    """Fit and validate a dataset's cheap models, or one slow one, on a shard of its groups."""
    input:
        RUN.inputs("fit"),
    output:
        RUN.path("results/fit-{job}.json"),
    log:
        RUN.path("logs/fit-{job}.log"),
    conda:
        RUN.environment
    params:
        command=RUN.command,
        title=RUN.field("fit", "title"),
    resources:
        mem_mb=RUN.doubling("fit", "mem_mb"),
        runtime=RUN.doubling("fit", "minutes"),
    message:
        "{params.title}"
    shell:
        "{params.command:q} {output:q} 2> {log:q}"
