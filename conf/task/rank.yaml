name: rank
k: 1000 # documents a query in run.trec
shown: 10 # and in ranking.csv
# null takes Ranker's default.
mu: null
lam: null
bm25: null
feedback: null
dense: null
encoder: null
