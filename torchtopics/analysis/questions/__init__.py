"""Questions about topics and metadata. Making one checks it, and draws of the proportions answer it."""
