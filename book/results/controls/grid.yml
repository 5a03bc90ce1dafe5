# Controls for the best results: how much of their lead is the tree's, the dimension's and the recipe's?
# The predictions were written before its first run. Every row is float32, so the two frame rows, which
# baselines and record hold partly or wholly in bfloat16, are trained again here.
#
# Every test is a Student's 95% interval over the five seeds, paired by draw, on test accuracy. A prediction
# holds if its interval lies above zero, fails if it lies below, and is otherwise undecided.
#
# 1. The main one: under strong, the tree adds accuracy. Test: frame minus uniform, both in 99 dimensions.
# 2. Under quick, frame's lead is not its dimension's. Test: frame minus each of full, weak and uniform, all
#    in 99 dimensions.
# 3. Under strong, frame is ahead of cross-entropy and of the paper's method. Test: frame minus each.

- &shared
  dataset: cifar100
  precision: float32
  shots: 10
  seed: [0, 1, 2, 3, 4]
  recipe: quick
  loss: chps
  hierarchy: [frame, full, weak, uniform]
  dim: 99

- <<: *shared
  recipe: strong
  hierarchy: [frame, uniform]

- <<: *shared
  recipe: strong
  loss: [chps, ce]
  hierarchy: full
  dim: 64
