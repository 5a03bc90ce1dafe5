# The probe on groceries and birds, against itself with no tree and two usual heads on the same features.
# The folder grocery is the dataset/ folder of the Grocery Store Dataset, as it is published.
dataset: [grocery, cub50]
recipe: probe
loss: [ridge, logistic, means]
hierarchy: [frame, uniform]
shots: [5, 10]
seed: [0, 1, 2, 3, 4]
