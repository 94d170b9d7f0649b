name: classification
_target_: torchtopics.tasks.Classification
protocol: svm # or logistic
train_fraction: null
repeats: null
tune_on_test: false
features: [topics, unigram, combined]
seed: ${seed}

# For the model keys that are not set; docs/findings.md gives the reasons.
model_defaults:
  all: {n_topics: 50}
