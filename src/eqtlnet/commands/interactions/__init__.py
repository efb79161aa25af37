"""eQTLs that depend on a state: ``states``, ``interact``, ``effects`` and ``patterns``."""
