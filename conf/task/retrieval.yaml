name: retrieval
_target_: torchtopics.tasks.Retrieval
mu: [50, 100, 200, 300, 500, 1000]
lambdas: [0.1, 0.2, 0.3, 0.5, 0.7]
bm25: null # [0, 0.3, 0.6]
feedback: null # the same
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
