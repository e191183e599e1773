rule conclude:
    """Correlate one dataset, judge its fits against each other, and draw them."""
    input:
        RUN.field("conclude", "inputs"),
    output:
        "results/conclude-{job}.json",
    log:
        "logs/conclude-{job}.log",
    params:
        command=RUN.command,
        title=RUN.field("conclude", "title"),
    resources:
        mem_mb=RUN.doubling("conclude", "mem_mb"),
        runtime=RUN.doubling("conclude", "minutes"),
    message:
        "{params.title}"
    shell:
        "{params.command:q} conclude-{wildcards.job} 2> {log}"
