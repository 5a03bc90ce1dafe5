# Trials on validation images, one seed each, for the baselines' own parameters and the new recipes.

- &trial
  dataset: cifar100
  recipe: quick
  precision: float32
  evaluation: validation
  shots: 10
  seed: 0
  loss: chps
  hierarchy: frame
  dim: [64, 99]

- <<: *trial
  loss: soft
  beta: [10, 20, 5, 30]

- <<: *trial
  loss: cosine
  dim: 64
  scale: [10, 5, 2.5]

- <<: *trial
  loss: hxe
  alpha: [0.1, 0.3, 0.6]

- <<: *trial
  loss: guided
  dim: 64
  guidance: [1, 10, 0.1, 0.01]
