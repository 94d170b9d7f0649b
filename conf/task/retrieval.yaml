name: retrieval
_target_: torchtopics.tasks.Retrieval
mu: [50, 100, 200, 300, 500, 1000]
lambdas: [0.1, 0.2, 0.3, 0.5, 0.7]
sample: null
seed: ${seed}

# For the model keys that are not set; docs/findings.md gives the reasons.
model_defaults:
  all: {n_topics: 100}
