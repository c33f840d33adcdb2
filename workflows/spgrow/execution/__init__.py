"""Running a study's searches on Ray."""
