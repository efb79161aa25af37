"""Gene networks: ``network``, ``modules`` and ``validate``."""
