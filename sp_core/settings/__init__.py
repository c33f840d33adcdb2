"""The settings of each kind of network. Nothing slow is imported to check them."""
