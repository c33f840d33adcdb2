"""The search for one dataset, split and model. Each step is a pure function of its history."""
