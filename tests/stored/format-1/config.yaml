# surefit 0.1.0. To repeat this run: surefit train config.yaml --out NEW_FOLDER
task: toy
model:
  name: tiny
  freeze: []
  dropout_scale: 1.0
  gradient_checkpointing: false
data:
  train: /example/data/train.list
  valid: /example/data/valid.list
  langs: []
  limit: null
  augment: true
  max_skipped: 0.05
  encoding: null
run:
  out: /example/run
  seed: 0
train:
  epochs: null
  steps: 6
  time: null
  patience: null
  average: 2
  ema: 0.9
batch:
  examples: 4
  seconds: null
  tokens: null
  micro: 64.0
optim:
  lr: 0.01
  schedule: linear
  warmup: 0.1
  weight_decay: 0.01
  beta1: 0.9
  beta2: 0.98
  eps: 1.0e-08
  clip: 1.0
eval:
  every: 2
  metric: error
  limit: null
checkpoint:
  every: 5m
  wait_for_space: 30s
hardware:
  device: cpu
  precision: auto
  threads: null
  compile: false
launch:
  procs: null
  join_timeout: 10m
  stall_timeout: 10m
  restarts: 3
toy:
  pause: 0.0
  layer_drop: 0.0
  batch_norm: false
  ballast: 1
