# Snakemake ranks this profile above the user's own, so each key is dropped if one of those has it.
__use_yte__: true
__definitions__:
  - from regpipe.cli.profiles import unless_chosen
__variables__:
  defaults:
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
?for key, value in unless_chosen(defaults).items():
  ?key: ?value
