parts:
  picture:
    title: "Two classes and two topics (Lu et al., Figure 3)"
    grid:
      task: clustering
      task.seed: 0
      dataset: [reuters, tdt2]
      classes: 2
      seed: [0, 1, 2]
    lines:
      PLSA: {model: plsa}
      LDA, α = 5: {model: lda, alpha: 5, beta: 0.01, model.n_samples: 1}
      LDA, α = 1: {model: lda, alpha: 1, beta: 0.01, model.n_samples: 1}
      LDA, α = 0.1: {model: lda, alpha: 0.1, beta: 0.01, model.n_samples: 1}
    measure: proportions
    y: certainty
    findings:
      - claim: A smaller α moves documents towards one topic
        a: {alpha: 0.1}
        b: {alpha: 5}
