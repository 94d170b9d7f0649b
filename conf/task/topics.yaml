name: topics
_target_: torchtopics.tasks.TopicQuality
held_out: 0.1
n_top: 10
cluster: auto # or none, or a column, such as speech, whose documents are held out together
seed: ${seed}

# For the model keys that are not set; docs/findings.md gives the reasons.
model_defaults:
  all: {n_topics: 20}
  lda: {n_topics: auto}
  embedding: {n_topics: auto}
