name: transform
sample: 20000 # documents of a large source that intervals and examples come from; null holds them all
