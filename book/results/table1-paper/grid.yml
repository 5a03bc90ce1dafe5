# Nine cells of the paper's Table 1, with the paper's recipe and one seed.
- &cell
  dataset: cifar100
  recipe: paper
  shots: 10
  seed: 0
  loss: [chps, ce]
  gamma: [1/K, 0]
  hierarchy: [full, weak, uniform]

- <<: *cell
  loss: hps
  hierarchy: weak

# HBL's own schedule has 1,110 epochs, so this run is not like for like.
- <<: *cell
  loss: hbl
  hierarchy: weak
  epochs: 200
