"""Pictures and labels on disk, and the batches drawn from them."""
