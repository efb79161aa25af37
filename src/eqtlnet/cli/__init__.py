"""The command line, which is built from the public functions' signatures and docstrings."""
