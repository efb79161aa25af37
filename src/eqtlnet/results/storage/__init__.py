"""How a results folder lies on disk, and how it is written without losing anything."""
