"""Stacking: learning to combine models from their out-of-fold predictions.

Everything here works on arrays. Predictions are `(rows, labels, models)`, and targets are
`(rows, labels)`. `cross_validation.fit_blend` is the way in.
"""
