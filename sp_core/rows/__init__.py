"""From a user's rows to what a network trains on."""
