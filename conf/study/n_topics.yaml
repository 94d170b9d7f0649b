parts:
  clustering:
    title: "Clustering against the number of classes (Lu et al., Figure 4 and its Wilcoxon test)"
    grid:
      task: clustering
      task.seed: 0
      dataset: [reuters, tdt2]
      classes: [2, 4, 6, 8, 10]
      seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    lines:
      LDA: {model: lda, alpha: 0.1, beta: 0.01, model.n_samples: 1}
      PLSA: {model: plsa}
      LDA, α = 5: {model: lda, alpha: 5, beta: 0.01, model.n_samples: 1}
    x: classes
    y: nmi
    findings:
      - claim: Tuned, LDA and PLSA cluster equally well
        a: {line: LDA}
        b: {line: PLSA}
        expect: level
        wilcoxon: true

  classification:
    title: "Classification against the number of topics (Lu et al., Figure 8 and its Wilcoxon test)"
    grid:
      task: classification
      task.tune_on_test: true
      task.features: [[topics, unigram]]
      dataset: [reuters, tdt2]
      n_topics: [20, 50, 100, 200]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.1, beta: 0.01, model.n_samples: 1}
      PLSA: {model: plsa}
    x: n_topics
    y: error
    baselines: unigram_error
    findings:
      - claim: PLSA classifies worse with many topics
        a: {line: PLSA, n_topics: 50}
        b: {line: PLSA, n_topics: 200}
      - claim: LDA classifies better than PLSA
        a: {line: LDA}
        b: {line: PLSA}
        wilcoxon: true

  retrieval:
    title: "Retrieval against the number of topics (Lu et al., Figure 13)"
    grid:
      task: retrieval
      dataset: [cranfield, med, cacm, vaswani]
      n_topics: [25, 100, 400]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.5, beta: 0.01, model.n_samples: 1}
      PLSA: {model: plsa}
    x: n_topics
    y: map
    baselines: baseline_map
    findings:
      - claim: Retrieval gains with 25 topics
        a: {n_topics: 25}
        b: {metric: baseline_map}
      - claim: Retrieval gains with 400 topics
        a: {n_topics: 400}
        b: {metric: baseline_map}

  topics:
    title: "Held-out perplexity against the number of topics (not in the paper)"
    grid:
      task: topics
      dataset: kos
      n_topics: [10, 20, 50, 100]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: auto, beta: 0.01, model.n_samples: 1}
    x: n_topics
    y: perplexity
