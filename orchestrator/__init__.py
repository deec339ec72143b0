"""The epoch scheduler, the plans it runs, and the engines that run them."""
