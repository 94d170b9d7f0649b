parts:
  clustering:
    title: "Clustering against α (Lu et al., Figure 2)"
    grid:
      task: clustering
      task.seed: 0
      dataset: [reuters, tdt2]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: [0.01, 0.1, 0.5, 2, 5], beta: 0.01, model.n_samples: 1}
      PLSA: {model: plsa}
    x: alpha
    y: nmi
    baselines: kmeans_nmi
    findings:
      - claim: α = 0.1 clusters better than α = 50/K
        a: {alpha: 0.1}
        b: {alpha: 5}

  classification:
    title: "Classification against α, 20 topics (Lu et al., Figure 9)"
    grid:
      task: classification
      task.tune_on_test: true
      task.features: [[topics, unigram]]
      dataset: [reuters, tdt2]
      n_topics: 20
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: [0.01, 0.1, 0.5, 2.5], beta: 0.01, model.n_samples: 1}
      PLSA: {model: plsa}
    x: alpha
    y: error
    baselines: unigram_error
    findings:
      - claim: α of 0.1 to 0.5 classifies better than α = 50/K
        a: {alpha: [0.1, 0.5]}
        b: {alpha: 2.5}

  retrieval:
    title: "Retrieval against α (Lu et al., Figure 14)"
    grid:
      task: retrieval
      dataset: [cranfield, med, cacm, vaswani]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: [0.01, 0.1, 0.5, 2], beta: 0.01, model.n_samples: 1}
      PLSA: {model: plsa}
    x: alpha
    y: map
    baselines: baseline_map
    findings:
      - claim: α of 0.5 to 2 retrieves better than smaller α
        a: {alpha: [0.5, 2]}
        b: {alpha: [0.01, 0.1]}

  sampled:
    title: "Retrieval against α, topics from a fifth of the documents (Lu et al., Figure 15)"
    grid:
      task: retrieval
      task.sample: 0.2
      dataset: [vaswani, scifact]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: [0.1, 0.5, 2], beta: 0.01, model.n_samples: 1}
      PLSA: {model: plsa}
    x: alpha
    y: map
    baselines: baseline_map
    findings:
      - claim: With a sample of a larger collection, α = 0.5 beats α = 0.1
        a: {alpha: 0.5}
        b: {alpha: 0.1}

  topics:
    title: "Held-out perplexity against α (not in the paper)"
    grid:
      task: topics
      n_topics: 20
      dataset: [kos, ap]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: [0.01, 0.1, 0.5, 2], beta: 0.01, model.n_samples: 1}
      learned α: {model: lda, alpha: auto, beta: 0.01, model.n_samples: 1}
    x: alpha
    y: perplexity
    findings:
      - claim: A learned α predicts better than α = 0.1 (our question)
        a: {alpha: auto}
        b: {alpha: 0.1}
