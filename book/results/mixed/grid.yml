# The recipes mixed and mixed-ensemble, and what the tree and the loss add under mixed.
# Both recipes were frozen, and these predictions written, before the first of these runs.
#
# 1. At 10 per class, mixed averages at least 37.0%, and mixed-ensemble at least 40.0%.
# 2. At 30 per class, mixed averages more than the ensemble's 49.8%.
#
# The other tests are Student's 95% intervals over the five seeds, paired by draw, on test accuracy. A
# prediction holds if its interval lies above zero, fails if it lies below, and is otherwise undecided.
#
# 3. Mixed is ahead of strong. Test: mixed minus strong's rows in the study record.
# 4. The tree adds accuracy, but under a point. Test: frame minus uniform, both in 99 dimensions.
# 5. The loss adds more than the tree. Test: uniform minus cross-entropy, less frame minus uniform.

- &shared
  dataset: cifar100
  precision: bfloat16
  threads: 1
  recipe: mixed
  loss: chps
  hierarchy: frame
  dim: 99
  shots: 10
  seed: [0, 1, 2, 3, 4]

- <<: *shared
  hierarchy: uniform

# At the best of its rates in the study mixed-tuning.
- dataset: cifar100
  precision: bfloat16
  threads: 1
  recipe: mixed
  loss: ce
  learning_rate: 0.00025
  shots: 10
  seed: [0, 1, 2, 3, 4]

- <<: *shared
  recipe: mixed-ensemble

- <<: *shared
  shots: 30
  seed: [0, 1, 2]
