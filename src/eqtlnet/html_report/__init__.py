"""The report's page: its template, styles and scripts, and what fills them."""
