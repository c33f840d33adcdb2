"""Sending a study to a cluster's job server, and bringing back its results."""
