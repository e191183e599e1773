"""Methods: named presets, each a function from a `Dataset` and a `Task` to a `Fit`.

`regpipe.config.methods` lists them.
"""
