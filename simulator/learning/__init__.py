"""Matrix factorisation: item factors, local training and ranking metrics."""
