"""The report's figures. Matplotlib is imported nowhere else."""
