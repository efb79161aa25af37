"""Results for people and for other programs: ``report``, ``explore`` and ``export``."""
