"""The trainer of each method, and the minibatch loop that several trainers share."""
