parts:
  clustering:
    title: "Clustering against iterations (Lu et al., Figure 1)"
    grid:
      task: clustering
      task.seed: 0
      dataset: [reuters, tdt2]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.1, beta: 0.01, model.sampler: collapsed, model.burn_in: 0, model.n_samples: 1}
      PLSA: {model: plsa, model.tol: 0}
    iterations: [10, 20, 50, 100, 200, 400]
    x: iteration
    y: nmi
    findings:
      - claim: LDA clusters as well after 200 iterations as after more
        a: {line: LDA, iteration: 200}
        b: {line: LDA, iteration: 400}
        expect: not_worse
        margin: 0.02
      - claim: PLSA clusters as well after 200 iterations as after more
        a: {line: PLSA, iteration: 200}
        b: {line: PLSA, iteration: 400}
        expect: not_worse
        margin: 0.02

  classification:
    title: "Classification against iterations (Lu et al., Figure 6)"
    grid:
      task: classification
      task.tune_on_test: true
      task.features: [[topics, unigram]]
      dataset: [reuters, tdt2]
      n_topics: 100
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.1, beta: 0.01, model.sampler: collapsed, model.burn_in: 0, model.n_samples: 1}
      PLSA: {model: plsa, model.tol: 0}
    iterations: [10, 20, 50, 100, 200]
    x: iteration
    y: error
    baselines: unigram_error
    findings:
      - claim: PLSA classifies worse after more iterations
        a: {line: PLSA, iteration: 50}
        b: {line: PLSA, iteration: 200}

  retrieval:
    title: "Retrieval against iterations (Lu et al., Figure 11)"
    grid:
      task: retrieval
      dataset: [cranfield, med, cacm, vaswani]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.5, beta: 0.01, model.sampler: collapsed, model.burn_in: 0, model.n_samples: 1}
      PLSA: {model: plsa, model.tol: 0}
    iterations: [5, 20, 50, 200]
    x: iteration
    y: map
    baselines: baseline_map
    findings:
      - claim: LDA retrieves as well after 50 iterations as after 200
        a: {line: LDA, iteration: 50}
        b: {line: LDA, iteration: 200}
        expect: not_worse
      - claim: PLSA retrieves as well after 50 iterations as after 200
        a: {line: PLSA, iteration: 50}
        b: {line: PLSA, iteration: 200}
        expect: not_worse
