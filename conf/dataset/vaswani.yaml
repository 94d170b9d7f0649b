name: vaswani
