parts:
  plsa:
    title: "Training error against iterations (Lu et al., Figure 7)"
    grid:
      task: classification
      task.tune_on_test: true
      task.features: [[topics, unigram]]
      dataset: [reuters, tdt2]
      n_topics: 100
      seed: [0, 1, 2]
    lines:
      PLSA: {model: plsa, model.tol: 0}
    iterations: [10, 20, 50, 100, 200]
    measure: training_error
    x: iteration
    y: training_error
    findings:
      - claim: More iterations do not lower PLSA's training error
        a: {iteration: 50}
        b: {iteration: 200}
        expect: not_worse
