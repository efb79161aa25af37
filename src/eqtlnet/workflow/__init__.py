"""What the commands share, between the files and the numerical packages."""
