"""SIGNET's network as its program makes it (Jiang et al. 2023). It controls no error rate."""
