name: movmf
_target_: torchtopics.MovMF
n_topics: ${n_topics}
max_iter: ${max_iter}
n_chains: ${n_chains}
n_starts: ${n_starts}
device: ${device}
backend: ${backend}
n_jobs: ${n_jobs}
batch_size: ${batch_size}
random_state: ${seed}
keep_documents: null
weighting: null # tfidf, tf or none
encoder: null # to model embeddings in place of words
prompt: null # put before each text for the encoder, such as "query: " for e5
tol: null
