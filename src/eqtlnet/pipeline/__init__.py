"""The public functions, which join readers, numerical packages and writers."""
