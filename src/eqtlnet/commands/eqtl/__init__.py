"""The scan for cis and trans eQTLs: ``map``, ``run`` and ``demo``."""
