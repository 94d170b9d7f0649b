parts:
  clustering:
    title: "Clustering against α"
    grid:
      task: clustering
      task.seed: 0
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: [0.1, 1, 5], beta: 0.01, model.n_samples: 1}
      PLSA: {model: plsa}
    x: alpha
    y: nmi
    baselines: kmeans_nmi
    findings:
      - claim: α = 0.1 clusters better than α = 5
        a: {alpha: 0.1}
        b: {alpha: 5}

  retrieval:
    title: "Retrieval with and without topics"
    grid:
      task: retrieval
      n_topics: 50
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.5, beta: 0.01, model.n_samples: 1}
      PLSA: {model: plsa}
    y: [map, topics_only_map]
    baselines: [baseline_map, bm25_map]
    findings:
      - claim: Smoothing with topics helps
        a: {metric: map}
        b: {metric: baseline_map}
      - claim: Topics alone retrieve worse than words
        a: {metric: baseline_map}
        b: {metric: topics_only_map}
