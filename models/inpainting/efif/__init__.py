"""EFIF (Xu et al. 2021), and CSA (Liu et al. 2019), which is EFIF without its knowledge."""
