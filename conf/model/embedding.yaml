name: embedding
_target_: torchtopics.EmbeddingTopics
n_topics: ${n_topics}
max_iter: ${max_iter}
beta: ${beta}
seed_words: ${seed_words}
n_chains: ${n_chains}
n_starts: ${n_starts}
device: ${device}
backend: ${backend}
n_jobs: ${n_jobs}
batch_size: ${batch_size}
random_state: ${seed}
keep_documents: null
encoder: null # chosen by the texts' language, unless dataset.embeddings is set
prompt: null # put before each text for the encoder, such as "query: " for e5
kappa: null
word_weight: null
seed_weight: null
tol: null
