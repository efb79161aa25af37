"""Reads what is already known of the genome: gene sets, regions, sequences and motifs."""
