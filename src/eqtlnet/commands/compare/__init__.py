"""Agreement between groups or studies, and their pooled effects: ``compare``."""
