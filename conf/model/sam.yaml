name: sam
_target_: torchtopics.SAM
n_topics: ${n_topics}
max_iter: ${max_iter}
alpha: ${alpha}
seed_words: ${seed_words}
n_chains: ${n_chains}
n_starts: ${n_starts}
device: ${device}
backend: ${backend}
n_jobs: ${n_jobs}
batch_size: ${batch_size}
random_state: ${seed}
keep_documents: null
positive: null
weighting: null # tfidf, tf or none
kappa: null
kappa0: null
topic_certainty: null
learn: null
encoder: null # to model embeddings in place of words
prompt: null # put before each text for the encoder, such as "query: " for e5
tol: null
