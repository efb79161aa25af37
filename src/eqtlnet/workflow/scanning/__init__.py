"""What ``map`` and ``interact`` share: from input files to groups that are ready to fit."""
