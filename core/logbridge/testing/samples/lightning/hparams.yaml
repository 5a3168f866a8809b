lr: 0.001
activation: !!python/name:torch.nn.ReLU ''
