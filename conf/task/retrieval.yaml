name: retrieval
_target_: torchtopics.tasks.Retrieval
# The values to choose from, such as [0.3, 0.7]. bm25=0 with feedback=0 is the paper's formula.
mu: null
lambdas: null
bm25: null
feedback: null
dense: null
encoder: null # for embeddings, if the model has none
runs: null # TREC run files of your own, such as [mine.trec]
sample: null
seed: ${seed}

# For the model keys that are not set; docs/findings.md gives the reasons.
model_defaults:
  all: {n_topics: 100, n_starts: 1}
  # These apply together, and only if you set no n_chains, max_iter, burn_in or n_samples.
  short_chains:
    lda: {n_chains: 8, max_iter: 25}
    lda_cvb0: {n_chains: 8, max_iter: 15}
