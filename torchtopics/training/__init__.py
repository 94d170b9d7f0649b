"""The one training loop, what it tells callbacks, and the division of work among ranks."""
