"""What workers, runners, the coordinator and clients send one another."""
