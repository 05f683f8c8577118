"""The operator's page, served by the controller. It loads nothing from anywhere else."""
