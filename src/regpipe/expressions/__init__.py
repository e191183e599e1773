"""Plain mathematics as a small tree: parse, evaluate, differentiate, typeset. Never run as code."""
