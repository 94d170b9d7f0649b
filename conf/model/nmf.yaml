name: nmf
_target_: torchtopics.models.scikit.NMF
n_topics: ${n_topics}
max_iter: ${max_iter}
random_state: ${seed}
