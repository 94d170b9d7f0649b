name: lda_variational
_target_: torchtopics.models.scikit.VariationalLDA
n_topics: ${n_topics}
max_iter: ${max_iter}
alpha: ${alpha}
beta: ${beta}
random_state: ${seed}
