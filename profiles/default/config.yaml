cores: all
# The default scheduler solves an integer programme, which takes longer than most jobs.
scheduler: greedy
# One crashed job stops no other dataset.
keep-going: true
# regpipe holds a lock that dies with the process, so no interruption needs `--unlock`.
nolock: true
rerun-incomplete: true
# A job's name holds a digest of its config, data and code, so Snakemake need not track them.
rerun-triggers: mtime
drop-metadata: true
