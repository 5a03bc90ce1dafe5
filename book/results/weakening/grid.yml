# Does pruning move the best weakening towards full?
# The ablations suggest so, but only after the fact, so this study uses seeds that they did not. Its
# predictions were written before its first run.
#
# Every test is a Student's 95% interval over the five seeds, paired by draw, on test accuracy. Each is made
# at 10 and at 30 images per class. A prediction holds if its interval lies above zero, fails if it lies
# below, and is otherwise undecided.
#
# 1. The main one: going from weakening 0.6 to 0.3 gains more with pruning than without.
#    Test: (0.3 minus 0.6 at gamma 1/K) minus (0.3 minus 0.6 at gamma 0).
# 2. The same holds between the two ends.
#    Test: (full minus 0.85 at gamma 1/K) minus (full minus 0.85 at gamma 0).
# 3. With pruning, a little weakening still beats none.
#    Test: 0.3 minus full at gamma 1/K.

- &full
  dataset: cifar100
  recipe: quick
  precision: bfloat16
  loss: chps
  gamma: [1/K, 0]
  hierarchy: full
  shots: [10, 30]
  seed: [5, 6, 7, 8, 9]

- <<: *full
  hierarchy: weak
  weakening: [0.3, 0.6, 0.85]
