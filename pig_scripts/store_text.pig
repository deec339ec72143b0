-- Plain rows, for ipm_epoch.pig or bagging.pig to load.
STORE made INTO '$OUTPUT';
