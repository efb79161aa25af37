"""Results in the formats of other programs. These functions only rename and rearrange tables."""
