# From scratch on 109 kinds of plankton: a deep, uneven tree, and images that no recipe was tuned for.
# The predictions were written before its first run. This is strong as it runs on CIFAR-100: 32 px, 40 epochs
# and mirrored images.
#
# Every test is a Student's 95% interval over the five seeds, paired by draw, on the test images. A prediction
# holds if its interval lies above zero, fails if it lies below, and is otherwise undecided.
#
# 1. The main one: the tree adds accuracy. Test: frame minus uniform, both in 108 dimensions.
# 2. Frame is more accurate than HXE, cross-entropy and the paper's method. Test: frame minus each.
# 3. The paper's method makes milder mistakes than cross-entropy. Test: cross-entropy's mistake_severity
#    minus the method's.

- &shared
  dataset: plankton
  recipe: strong
  image_size: 32
  epochs: 40
  mirror: true
  precision: float32
  shots: 10
  seed: [0, 1, 2, 3, 4]
  loss: chps
  hierarchy: [frame, uniform]
  dim: 108

- <<: *shared
  loss: [chps, hxe, ce]
  hierarchy: full
  dim: 64
