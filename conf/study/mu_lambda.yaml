parts:
  plsa:
    title: "Retrieval with PLSA against μ and λ (Lu et al., Figure 10)"
    grid:
      task: retrieval
      dataset: [cranfield, med, cacm, vaswani]
      task.mu: [[50, 100, 250, 500, 1000, 2000]]
      task.lambdas: [[0.1, 0.3, 0.5, 0.7, 0.9]]
      seed: [0, 1, 2]
    lines:
      PLSA: {model: plsa}
    measure: grid
    x: mu
    y: grid_map
    baselines: baseline_map_oracle
    findings:
      - claim: Smoothing helps at λ of 0.5 to 0.7 with μ = 500
        a: {lambda: [0.5, 0.7], mu: 500}
        b: {metric: baseline_map_oracle}
      - claim: A larger λ wants a smaller μ
        a: {metric: log2_best_mu, lambda: 0.1}
        b: {metric: log2_best_mu, lambda: 0.9}
