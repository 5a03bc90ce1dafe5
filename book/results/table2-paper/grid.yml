# The paper's Table 2, with the paper's recipe. It needs the full CUB-200-2011 and a GPU.
dataset: cub200
recipe: paper
loss: [chps, hps, hbl, ce]
gamma: [1/K, 0]
hierarchy: [full, weak, uniform]
shots: [10, 15, 20, 25, 30]
seed: [0, 1, 2, 3, 4]
