"""report.html: its template, style and scripts, and the data that they explore."""
