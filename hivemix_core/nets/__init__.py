"""The `mlp`, `cnn` and `gru` learners. Only arrays go in and come out.

`sizes.sizes_for` settles a net's shape without torch, `training.train_net` learns its tensors, and
`predicting.net_margins` applies them.
"""
