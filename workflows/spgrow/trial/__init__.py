"""The training that a study asks for, as pure functions of rows, settings and seeds."""
