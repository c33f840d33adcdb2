"""MLflow, fed from a study's store beside the training. It can be rebuilt from the store."""
