# The paper's Table 1 at 10 images per class, with the paper's recipe and five seeds.
- &column
  dataset: cifar100
  recipe: paper
  shots: 10
  seed: [0, 1, 2, 3, 4]
  loss: [chps, hps, hbl, ce]
  gamma: [1/K, 0]
  hierarchy: [full, weak, uniform]

# HBL's own schedule has 1,110 epochs, so this one run, which a CPU can afford, is not like for like.
- <<: *column
  seed: 0
  loss: hbl
  hierarchy: weak
  epochs: 200
