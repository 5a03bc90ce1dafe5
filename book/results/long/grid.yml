# Are the claims that fail under quick the short schedule's doing? This is quick with four times the epochs.
# Predictions 1 to 3 were written before its first run. The fourth was written after the first seed of the
# other rows, and before any longer run of cross-entropy.
#
# Every test is a Student's 95% interval over the three seeds, paired by draw, on test accuracy. The 40-epoch
# runs are those of table1 with the same seeds, trained again in bfloat16 where table1 has float32. A
# prediction holds if its interval lies above zero, fails if it lies below, and is otherwise undecided.
#
# 1. The main one: with pruning, longer training narrows the gap by which full prototypes trail weak ones.
#    Test: (full minus weak at 160 epochs) minus (full minus weak at 40), at gamma 1/K.
# 2. The same holds without pruning.
#    Test: the same difference, at gamma 0.
# 3. If the schedule is the whole cause, the paper's order returns: with pruning, full is ahead of weak.
#    Test: full minus weak at 160 epochs, at gamma 1/K.
# 4. With longer training, the paper's method also passes cross-entropy that is trained for as long.
#    Test: full at gamma 1/K minus cross-entropy, both at 160 epochs.
#
# These were written after the runs above, and before any longer run of uniform, HXE or frame.
#
# 5. With longer training, full prototypes beat none. Test: full minus uniform at 160 epochs, at gamma 1/K.
# 6. Frame keeps its lead over HXE. Test: frame minus HXE at 160 epochs.
# 7. The paper's method gains on HXE. Test: (full minus HXE at 160 epochs) minus (full minus HXE at 40).

- &plain
  dataset: cifar100
  recipe: quick
  precision: bfloat16
  epochs: [null, 160]  # null is the recipe's own 40.
  loss: ce
  shots: 30
  seed: [0, 1, 2]

- <<: *plain
  loss: chps
  gamma: [1/K, 0]
  hierarchy: [full, weak]

- <<: *plain
  epochs: 160
  loss: [chps, hxe]
  hierarchy: uniform

- <<: *plain
  epochs: 160
  loss: chps
  hierarchy: frame
  dim: 99
