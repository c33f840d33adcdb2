"""The tags by which runs are found and shown."""

# MLflow chooses a run's id itself, so these are how a run is known again.
STUDY_TAG, KEY_TAG, VERSION_TAG = "spgrow.study", "spgrow.key", "spgrow.version"
SUMMARY_TAG = "spgrow.summary"  # a summary's dataset, in a spelling that a filter can quote
WINNER_TAG = "winner"
PARENT_TAG = "mlflow.parentRunId"
COLOUR_TAG = "mlflow.runColor"
NOTE_TAG = "mlflow.note.content"  # Markdown, of a run or an experiment

# These may change after a run has ended. Every other tag is set once.
MARKS = (VERSION_TAG, PARENT_TAG, WINNER_TAG, COLOUR_TAG)
