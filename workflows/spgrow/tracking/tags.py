"""The tags by which runs are found."""

# MLflow chooses a run's id itself, so these are how a run is known again.
STUDY_TAG, KEY_TAG, VERSION_TAG = "spgrow.study", "spgrow.key", "spgrow.version"
SUMMARY_TAG = "spgrow.summary"  # a summary's dataset, in a spelling that a filter can quote
PARENT_TAG = "mlflow.parentRunId"
