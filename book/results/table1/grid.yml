# The rows and columns of the paper's Table 1, with the quick recipe.
dataset: cifar100
recipe: quick
loss: [chps, hps, hbl, ce]
gamma: [1/K, 0]
hierarchy: [full, weak, uniform]
shots: [10, 15, 20, 25, 30]
seed: [0, 1, 2, 3, 4]
