name: clustering
_target_: torchtopics.tasks.Clustering
consensus: false
seed: ${seed}

# For the model keys that are not set.
model_defaults:
  all: {n_topics: classes}
