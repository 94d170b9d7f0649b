name: clustering
_target_: torchtopics.tasks.Clustering
consensus: false
seed: ${seed}

# For the model keys that are not set; docs/findings.md gives the reasons.
model_defaults:
  all: {n_topics: classes}
