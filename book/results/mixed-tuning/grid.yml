# Trials on validation images for the recipe mixed, and for cross-entropy's rate under it.
# Those in trials.csv were runs of edited copies of the recipe. Two views always came with SimCLR's loss.

- &trial
  dataset: cifar100
  precision: bfloat16
  threads: 1
  evaluation: validation
  shots: 10
  seed: 0
  recipe: strong

- <<: *trial
  recipe: mixed
  loss: ce
  learning_rate: [0.00025, 0.0005, 0.001, 0.002]
