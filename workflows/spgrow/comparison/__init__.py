"""From stored results to an answer: the verdict, its table in the terminal, and the report."""
