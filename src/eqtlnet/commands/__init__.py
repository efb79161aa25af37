"""The public functions, by topic. Each topic has an ``api``, and the modules that do its work."""
