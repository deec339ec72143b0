"""`hivemix.stack`: from tables of predictions to the arrays of `hivemix_core.stacking`."""
