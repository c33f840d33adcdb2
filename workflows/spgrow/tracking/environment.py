"""Environment variables that MLflow reads when it is imported."""

# Without the first two, MLflow contacts hosts that the user never named.
QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}

# A study uses neither, and the job runners take gigabytes.
SERVER = QUIET | {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
}

CLIENT = QUIET | {
    # A blind retry can create a run twice, and can block for minutes. Delivery does its own.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    # Or each model would carry the working folder's pyproject.toml and uv.lock to the server.
    "MLFLOW_UV_AUTO_DETECT": "false",
}
