"""What several test modules share: cohorts, file writers, plain references and assertions."""
