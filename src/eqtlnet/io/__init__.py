"""Readers of users' files and objects. Input is checked here, once, and trusted afterwards."""
