# The paper's rows on 50 of CUB's 200 species, with the quick recipe. This is not the paper's Table 2.
dataset: cub50
recipe: quick
loss: [chps, hps, hbl, ce]
gamma: [1/K, 0]
hierarchy: [full, weak, uniform]
shots: [10, 30]
seed: [0, 1, 2]
