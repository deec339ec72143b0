-- Plain rows, for ipm_epoch.pig to load.
STORE made INTO '$OUTPUT';
