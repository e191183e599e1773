"""What regpipe keeps on disk, and the rules for writing it."""
