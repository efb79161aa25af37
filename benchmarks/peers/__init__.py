"""One small adapter per peer: the command that runs it, and the files that it needs."""
