"""Fast, rounded products of dosages and scores. Only this differs between processors."""
