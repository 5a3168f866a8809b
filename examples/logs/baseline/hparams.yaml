model: lstm
lr: 0.01
batch_size: 32
