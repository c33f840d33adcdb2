"""A study's records: the store that holds them, and the tables that are read from it."""
