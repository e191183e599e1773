"""One fit to several responses: they are stacked, fitted as one, and cut apart again."""
